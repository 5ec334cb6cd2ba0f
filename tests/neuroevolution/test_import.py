"""`run_es.py`'s command line, with the originals' files and others in their form."""

import pytest
from helpers import build, make_repository, paddock, read

from paddock.errors import InputError
from paddock.importers.run_es import translate
from paddock.importers.writing import write_experiment
from paddock.planning.targets import plan_experiment
from paddock.report.studies import STUDIES
from paddock.studies.neuroevolution.trials import design_of

TEXT = """\
env:
  name: CartPole-v1
  max_step: None
network: {name: gym_model, num_state: 4, num_action: 2, discrete_action: True, gru: False}
strategy:
  name : simple_genetic
  init_sigma: 2
  sigma_decay: 999e-3
  elite_num: 10
  offspring_num: 120
"""


@pytest.fixture
def imported(tmp_path, monkeypatch):
    monkeypatch.chdir(make_repository(tmp_path))

    def settings_and_remarks(text, *flags):
        (tmp_path / "conf.yaml").write_bytes(text.encode() if isinstance(text, str) else text)
        translation = translate(["--cfg-path", "conf.yaml", *flags])
        write_experiment("Mine", translation, [], overwrite=True)
        remarks = {each.flag: each.told for each in translation.remarks}
        return plan_experiment("Mine", "", STUDIES).settings, remarks

    return settings_and_remarks


@pytest.mark.parametrize(
    ("file", "preset", "corrected"),
    [
        ("cartpole", "ES_paper", []),
        ("lunarlander_openai", "ES_lander_hidden", ["network.num_action"]),
        ("neat_cartpole", "NEAT_paper", []),
    ],
)
def test_the_originals_files_are_the_presets(imported, real_data, file, preset, corrected):
    settings, remarks = imported((real_data / f"simple-es/{file}.yaml").read_bytes())
    changes = "env.hide=[] env.max_episode_steps=500 policy.recurrent=false" * (file == "cartpole")
    ours = plan_experiment(preset, changes, STUDIES).settings
    assert (settings.env, settings.policy) == (ours.env, ours.policy)
    assert settings.strategy == ours.strategy
    assert [key for key, told in remarks.items() if "Corrected" in told] == corrected


def test_flags_and_files_as_people_save_them(imported):
    flags = "--seed=3", "--generation-num", "7", "--eval-ep-num", "2", "--n-workers", "11", "--log"
    clean, remarks = imported(TEXT, *flags)
    assert (clean.seed, clean.evolution.generations, clean.evolution.episodes) == (3, 7, 2)
    assert (clean.strategy.sigma_decay, clean.env.max_episode_steps) == (0.999, None)
    assert imported(TEXT.replace("None", "900"))[0].env.max_episode_steps is None
    assert clean.site.wandb.project == "CartPole-v1" and clean.site.mpi.ranks is None
    assert "site.mpi.ranks=12" in remarks["--n-workers"]
    windows = TEXT.replace("\n", "\r\n")
    for text in (windows.encode("utf-8-sig"), windows.encode("utf-16"), TEXT.replace("None", "~")):
        assert imported(text, *flags)[0] == clean


@pytest.mark.parametrize(
    ("name", "today", "sizes"),
    [
        ("LunarLander-v2", "LunarLander-v3", (8, 4)),
        ("Pendulum-v0", "Pendulum-v1", (3, 1)),
        ("BipedalWalkerHardcore-v2", "BipedalWalkerHardcore-v3", (24, 4)),
        ("CartPoleBulletEnv-v1", "CartPole-v1", (4, 2)),
        ("HalfCheetahBulletEnv-v0", "HalfCheetah-v5", None),
        ("Walker2DBulletEnv-v0", "Walker2d-v5", None),
        ("Hopper-v2", "Hopper-v5", None),
        ("simple_spread", "mpe2.simple_spread_v4:parallel_env", (12, 5)),
        ("multiwalker", "pettingzoo.sisl.multiwalker_v10:parallel_env", (31, 4)),
        ("AndOps", "paddock.studies.neuroevolution.arenas.and_table:AndTable", (2, 1)),
    ],
)
def test_retired_names_become_todays(imported, name, today, sizes):
    settings, remarks = imported(TEXT.replace("CartPole-v1", name))
    assert settings.env.id == today and f"today's {name}" in remarks["env.name"]
    if sizes:
        design = design_of(settings)
        assert (design.inputs, design.outputs) == sizes
        assert ("Corrected from 4" in remarks["network.num_state"]) == (sizes[0] != 4)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("simple_genetic", "simple_genetc", "Did you mean 'simple_genetic'"),
        ("gym_model", "NeatNetwork", "simple_genetic needs gym_model"),
        ("elite_num", "elites_num", r"Did you mean 'strategy\.elite_num'"),
        ("  init_sigma: 2\n", "", r"strategy\.init_sigma is missing"),
        ("init_sigma: 2", "init_sigma: 0,2", r"strategy\.init_sigma: .* '0,2'"),
        ("elite_num: 10", "elite_num: 500", "room for 60 elites"),
        ("CartPole-v1", "CartPol-v1", "Did you mean 'CartPole-v1'"),
        ("CartPole-v1", "waterworld", "module:factory"),
        ("CartPole-v1", "BipedalWalker-v3\n  pomdp: True", r"env\.hide"),
    ],
)
def test_a_bad_file_is_named_with_its_key(imported, tmp_path, old, new, message):
    with pytest.raises(InputError, match=rf"conf\.yaml: .*{message}"):
        imported(TEXT.replace(old, new))
    assert not (tmp_path / "config/experiment/Mine.yaml").exists()


@pytest.mark.soak
@pytest.mark.parametrize("file", ["cartpole", "lunarlander_openai", "neat_cartpole"])
def test_the_originals_files_run(real_data, tmp_path, file):
    flags = "--cfg-path", real_data / f"simple-es/{file}.yaml", "--generation-num", 2
    done = paddock("import", "run_es", "--name", "Mine", *flags, folder=make_repository(tmp_path))
    assert done.returncode == 0, done.stdout
    build(tmp_path, "Mine")
    metrics = read(tmp_path / "results/Mine/metrics.json")
    assert (metrics["generations"], metrics["test_episodes"]) == (2, 100)
