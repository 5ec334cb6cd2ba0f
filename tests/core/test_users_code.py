"""The user's modules and environments, without a workflow."""

import itertools
import sys
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from learning import make_ppo, make_sac
from pools import SteppedPool

from paddock.config.user_modules import source_files
from paddock.driving.env import DrivingVectorEnv
from paddock.envs.environments import make_env
from paddock.envs.gymnasium_chunk import gymnasium_chunks
from paddock.envs.settings import EnvSettings, PoolSettings
from paddock.errors import InputError

FILES = {
    "lab/task.py": "import numpy, constants\nfrom . import parts\nVALUE = constants.A + parts.B",
    "lab/parts.py": "B = 10",
    "lab/unused.py": "",
    "constants.py": "A = 1",
}


@pytest.fixture
def repository(tmp_path, monkeypatch):
    (tmp_path / "lab").mkdir()
    for name, text in FILES.items():
        (tmp_path / name).write_text(text)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [*sys.path])
    return tmp_path


def test_a_module_counts_with_what_it_imports_from_the_repository(repository):
    found = source_files({"a": "lab.task:VALUE", "b": "carl", "c": None})
    assert found == list(map(Path, ["constants.py", "lab/parts.py", "lab/task.py"]))
    with pytest.raises(InputError, match=r"'task.reward': there is no module lab.tsak"):
        source_files({"task.reward": "lab.tsak:VALUE"})
    (repository / "constants.py").write_text("A = (")
    with pytest.raises(InputError, match=r"constants.py.*line 1"):
        source_files({"a": "lab.task:VALUE"})


@pytest.mark.parametrize("make", [make_ppo, make_sac])
@pytest.mark.parametrize(
    "env_id", ["FrozenLake-v1", "Blackjack-v1", "MountainCarContinuous-v0", "toy_envs:Messy"]
)
def test_either_learner_takes_any_kind_of_space(make, env_id):
    learner = make(env_id)
    before = [each.clone() for each in learner.agent.parameters()]
    assert "loss/value" in learner.update()
    assert all((a != b).any() for a, b in zip(before, learner.agent.parameters(), strict=True))


def test_terms_observations_and_encoders_get_their_arguments():
    def paid(**arguments):
        term = {"name": "toy_envs:speed_of", "arguments": arguments}
        seen = {"name": "toy_envs:speed_of", "arguments": {"weight": 2}}
        env = DrivingVectorEnv(
            task={"reward": term, "reward_terms": {"a": term}, "observation": seen}
        )
        env.reset(seed=0)
        return env.step(np.float32([[0, 1]]))[:2], env.simulator.actors["speed_mps"][0, 0]

    (observations, rewards), speed_mps = paid(weight=3)
    assert speed_mps > 0 and rewards[0] == pytest.approx(6 * speed_mps)
    assert observations["observation"].item() == pytest.approx(2 * speed_mps)
    with pytest.raises(InputError, match=r"'task.reward'.*'wieght'.*task.reward.arguments"):
        paid(wieght=3)
    encoder = {"name": "own_learners:wide_encoder", "arguments": {"width": 7}}
    assert make_ppo("CartPole-v1", network={"encoder": encoder}).agent.actor_inputs == 7


def test_reward_terms_are_summed_and_other_infos_survive_if_they_are_numbers():
    report = make_ppo("toy_envs:Messy").update()
    assert (report["reward/alive"], report["episode/length"], report["episode/won"]) == (5, 5, 1)


def test_the_last_observation_survives_a_reset_that_reuses_its_array():
    pool = SteppedPool.in_process(
        gymnasium_chunks(EnvSettings(id="toy_envs:Thrifty"), PoolSettings(envs=1, chunk_size=1))
    )
    pool.reset(seed=0)
    observations, *_, infos = pool.step([0])
    assert (observations.item(), infos["final_obs"][0].item()) == (0, 1)


def test_every_environment_gets_a_time_limit():
    def ending(**settings):
        (env := make_env(EnvSettings(**settings))).reset(seed=0)
        steps = ((number, env.step(np.zeros(1, np.float32))) for number in itertools.count(1))
        return next((n, each[4].get("cut_at_default_limit")) for n, each in steps if each[3])

    assert ending(id="Pendulum-v1") == (gym.spec("Pendulum-v1").max_episode_steps, None)
    assert ending(id="Pendulum-v1", max_episode_steps=900) == (900, None)
    assert ending(id="toy_envs:wrapped_pendulum") == (200, None)
    assert ending(id="toy_envs:wrapped_pendulum", max_episode_steps=900) == (900, None)
    assert ending(id="gymnasium.envs.classic_control:PendulumEnv") == (10_000, 1)


@pytest.mark.parametrize(
    ("settings", "told"),
    [
        ({"id": "CartPol-v1"}, "Did you mean: `CartPole`"),
        ({"id": "CartPole-v1", "arguments": {"colour": 1}}, "colour"),
        ({"id": "toy_envs:Counter"}, "env.arguments.*time_limit"),
        ({"id": "toy_envs:Countr"}, "no attribute 'Countr'"),
        ({"id": "toy_envs:pendulum", "arguments": {"normalised": True}}, "algo.normalise_rewards"),
        ({"id": "os:getcwd"}, "must make a gymnasium.Env"),
    ],
)
def test_a_bad_environment_is_bad_input(settings, told):
    with pytest.raises(InputError, match=told):
        make_env(EnvSettings(**settings))
