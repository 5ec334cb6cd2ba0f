import re
import shutil

import pytest
from helpers import ROOT

from paddock.config.compose import compose
from paddock.config.sweeps import read_sweep
from paddock.driving.settings import DrivingSettings
from paddock.errors import InputError
from paddock.planning.learners import compose_for_learner
from paddock.planning.targets import choices_from
from paddock.studies.gymnasium.settings import GymnasiumSettings
from paddock.studies.imitation.settings import CollectionSettings, ImitationSettings
from paddock.studies.leaderboard.settings import LeaderboardSettings
from paddock.studies.morphology.settings import MorphologySettings
from paddock.studies.neuroevolution.settings import NeuroevolutionSettings
from paddock.studies.pac_bayes.settings import PacBayesSettings
from paddock.studies.programs.settings import ProgramsSettings


@pytest.fixture
def config(tmp_path):
    return shutil.copytree(ROOT / "config", tmp_path / "my config")


def settings(config, name="PPO_000", overrides=""):
    return DrivingSettings.parse(compose(config, name, overrides))


@pytest.mark.parametrize(
    "path", sorted(ROOT.glob("config/experiment/*.yaml")), ids=lambda path: path.stem
)
def test_shipped_experiments_are_valid(config, path):
    composed = compose(config, path.stem)
    read_sweep(composed.pop("sweep", {}))
    if composed["study"] == "programs":
        assert ProgramsSettings.parse(composed).lockstep_groups == {"server", "client", "learner"}
        return
    if composed["study"] == "leaderboard":
        assert LeaderboardSettings.parse(composed).repetitions == 1
        return
    if composed["study"] == "pac_bayes":
        assert PacBayesSettings.parse(composed).certificate.delta == 0.01
        return
    if composed["study"] == "neuroevolution":
        is_neat = NeuroevolutionSettings.parse(composed).strategy.name == "neat"
        assert is_neat == path.stem.startswith("NEAT")
        return
    if composed["study"] in ("collection", "imitation"):
        model = {"collection": CollectionSettings, "imitation": ImitationSettings}[
            composed["study"]
        ]
        assert "CentralRGB" in model.parse(composed).dataset.cameras.names
        return
    models = {"driving": DrivingSettings, "gymnasium": GymnasiumSettings}
    composed["algo"] = compose_for_learner(ROOT / "config", path.stem, "")["algo"]
    parsed = (models | {"morphology": MorphologySettings})[composed["study"]].parse(composed)
    assert parsed.algo.name == {"SAC": "sac", "TD3": "examples.td3:TD3"}.get(path.stem[:3], "ppo")


def test_the_other_learner_comes_with_its_own_settings(config):
    assert settings(config, overrides="algo=sac") == settings(config, "SAC_000")
    assert settings(config, "PPO_smoke", "algo=sac").algo.return_steps > 1


@pytest.mark.parametrize(
    ("overrides", "told"),
    [
        ("algo=sac algo.epochs=2", "'algo.epochs' does not apply to sac"),
        ("algo=sac algo.bufer_size=2", "Did you mean 'algo.buffer_size'"),
        ("algo=sac algo.total_samples=400", "leaves nothing"),
        ("algo.name=td3", "should be ppo, sac or"),
        ("algo.ranks=3", "Setting 'algo.ranks': 3 cannot share 4 chunks"),
        ("algo.network.encoder=mine.py", "'algo.network.encoder': 'mine.py' is not of the form"),
    ],
)
def test_a_learners_mistakes_are_named(config, overrides, told):
    with pytest.raises(InputError, match=told):
        settings(config, overrides=overrides)


def test_overrides_reach_keys_that_no_file_mentions(config):
    typed = "seed=3  algo.value_clip_range=1e-1 training.towns=[1, 10HD] site.towns_folder='/a b'"
    found = settings(config, overrides=typed)
    assert (found.seed, found.algo.value_clip_range) == (3, 0.1)
    assert found.training.towns == ("1", "10HD")
    assert str(found.site.towns_folder) == "/a b"


def test_an_override_chooses_from_a_group(config):
    (config / "site/big.yaml").write_text("workers: 64")
    assert settings(config, "PPO_smoke", "site=big").site.workers == 64


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("algo.learning_rat=1", "'algo.learning_rat'. Did you mean 'algo.learning_rate'?"),
        ("vehicles=3", "Did you mean 'traffic.vehicles'?"),
        ("evaluation.routes.cuont=3", "Did you mean 'evaluation.routes.count'?"),
        ("algo.epochs=0", "'algo.epochs': Input should be greater than 0, but it is 0"),
        ("algo.learning_rate=nan", "finite"),
        ("pool.envs=100", "envs (100) must be a multiple of chunk_size"),
        ("algo.minibatches=100000", "algo.minibatches"),
        ("seed 1", "key=value"),
        ("site=moon", "site/moon"),
        ("training.towns=[Alder", "training.towns=[Alder"),
    ],
)
def test_bad_overrides_are_explained(config, override, message):
    with pytest.raises(InputError, match=re.escape(message)):
        settings(config, overrides=override)


def test_an_unknown_experiment_suggests_a_known_one(config):
    with pytest.raises(InputError, match="Did you mean 'PPO_000'"):
        compose(config, "ppo_000")


@pytest.mark.parametrize("start", ["", "\ufeff", "# @package _global_\r\n"])
def test_an_experiment_file_may_come_from_windows(config, start):
    text = f"{start}defaults: [PPO_000]\r\nalgo:\r\n  learning_rate: 3e-4 # für später\r\n"
    (config / "experiment/Mine.yaml").write_bytes(text.encode())
    assert settings(config, "Mine") == settings(config, overrides="algo.learning_rate=0.0003")


@pytest.mark.parametrize(
    "content",
    [b"algo:\n\tepochs: 2", b"seed: 1\nseed: 2", "# für".encode("cp1252"), b"- a list"],
)
def test_a_broken_experiment_file_is_named(config, content):
    (config / "experiment/Mine.yaml").write_bytes(content)
    with pytest.raises(InputError, match=r"Mine\.yaml"):
        compose(config, "Mine")


def test_a_setting_outside_the_hydra_key_is_not_ignored():
    with pytest.raises(InputError, match='hydra="seed=1"'):
        choices_from({"seed": 1})
