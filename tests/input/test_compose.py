"""Composing gives what Hydra gives, whatever was composed before, and leaves Hydra as it was."""

import os

import hydra
import pytest
from hydra.core.global_hydra import GlobalHydra
from hydra.errors import HydraException
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from paddock.config.compose import compose
from paddock.config.overrides import for_hydra, split_overrides
from paddock.errors import InputError

pytestmark = pytest.mark.filterwarnings(r"ignore:\s*The version_base parameter is deprecated")

FILES = {
    "experiment/Mine": """
defaults: [algo: ppo, tuned: '${algo}', optional site: absent, _self_]
seed: 0
label: run-${seed}-${algo.name}
pool: {envs: 4, towns: [a, b], limits: {low: 1}}
twin: ${pool}
text: '\\${seed}'
""",
    "experiment/Broken": "a:\n\tb: 1",
    "algo/ppo": "name: ppo\nepochs: 3",
    "algo/sac": "name: sac\nseed: ${seed}",
    "tuned/ppo": "# @package _global_\nalgo: {rate: 3e-4}",
    "tuned/sac": "# @package algo\nrate: 1e-3",
    "site/big": "workers: 64",
}


@pytest.fixture
def config(tmp_path):
    for name, text in FILES.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / f"{name}.yaml").write_text(text)
    return tmp_path


def by_hydra_alone(config, overrides):
    arguments = [for_hydra(each, {"algo", "site"}) for each in split_overrides(overrides)]
    with hydra.initialize_config_dir(str(config / "experiment"), version_base="1.3"):
        composed = hydra.compose("Mine", [f"hydra.searchpath=['{config}']", *arguments])
    return OmegaConf.to_container(composed, resolve=True, throw_on_missing=True)


@pytest.mark.parametrize(
    "overrides",
    [
        "seed=1 algo.epochs=2 new.deep.key=1e-3 seed=2",
        "algo.rate=0.5 algo=sac seed=3 site=big",
        "pool={envs:8,limits:{high:2}} pool.towns=[c] pool.towns.0=d",
        "pool.limits=null seed={a:[1,{b:2}]} label=x",
        "twin.envs=9 twin={more:1}",
        "copy=${pool.limits} copy.low=${seed} seed=5",
        "a=1 ~a ~pool.envs pool.envs=2 +b=[1] b.0=2",
        "algo.epochs=1 algo={epochs:2} algo.rate=1",
        "a=??? a=1 pool={envs:???} hydra.job.name=x",
    ],
)
def test_the_settings_are_hydras_own(config, overrides):
    for each in (overrides, "seed=7", f"{overrides} seed=8"):
        assert repr(compose(config, "Mine", each)) == repr(by_hydra_alone(config, each))


@pytest.mark.parametrize(
    "overrides",
    [
        "seed=1,2",
        "seed=range(3)",
        "a=1 +a=2",
        "~a",
        "a=???",
        "pool.towns.5=a",
        "pool=[1]",
        "a=${b}",
    ],
)
def test_what_hydra_refuses_is_refused(config, overrides):
    with pytest.raises((HydraException, OmegaConfBaseException, ValueError)):
        by_hydra_alone(config, overrides)
    with pytest.raises(InputError):
        compose(config, "Mine", overrides)


def test_a_sweep_calls_hydra_once_for_each_choice(config, monkeypatch):
    calls, original = [], hydra.compose
    monkeypatch.setattr(
        hydra, "compose", lambda *given, **more: calls.append(given) or original(*given, **more)
    )
    for seed in range(5):
        for algo in ("ppo", "sac"):
            found = compose(config, "Mine", f"algo.rate={seed} algo={algo} seed={seed}")
            assert found.pop("label") == f"run-{seed}-{algo}"
            assert found["pool"]["towns"].pop() == "b"
    assert len(calls) == 2


def test_edited_added_and_removed_files_are_noticed(config):
    assert compose(config, "Mine")["algo"]["epochs"] == 3
    before = (path := config / "algo/ppo.yaml").stat()
    path.write_text(FILES["algo/ppo"].replace("3", "4"))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert compose(config, "Mine")["algo"]["epochs"] == 4
    (config / "site/absent.yaml").write_text("workers: 2")
    assert compose(config, "Mine")["site"] == {"workers": 2}
    path.unlink()
    with pytest.raises(InputError, match=r"(?s)algo/ppo.*Available options.*sac"):
        compose(config, "Mine")


@pytest.mark.skipif(not hydra.__version__.startswith("1.3"), reason="Hydra 1.4 refuses it")
def test_a_choice_by_the_environment_is_noticed(config, monkeypatch):
    (config / "experiment/Mine.yaml").write_text("defaults: [algo: '${oc.env:ALGO}']")
    for algo in ("ppo", "sac"):
        monkeypatch.setenv("ALGO", algo)
        assert compose(config, "Mine", "seed=1")["algo"]["name"] == algo


def test_a_users_own_hydra_is_left_as_it_was(config):
    compose(config, "Mine")
    assert not GlobalHydra.instance().is_initialized()
    with hydra.initialize_config_dir(str(config / "site"), "theirs", version_base=None):
        before = hydra.compose("big", return_hydra_config=True)
        assert compose(config, "Mine", "algo=sac")["algo"]["name"] == "sac"
        with pytest.raises(InputError, match=r"Broken\.yaml"):
            compose(config, "Broken")
        after = hydra.compose("big", return_hydra_config=True)
    assert OmegaConf.to_container(after) == OmegaConf.to_container(before)
    assert {source.schema for source in after.hydra.runtime.config_sources} == {
        "pkg",
        "file",
        "structured",
    }
