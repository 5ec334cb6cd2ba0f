"""People's environments repeat, are restored, and have their mistakes explained."""

import random
import re
from pathlib import Path

import numpy as np
import pytest
from gymnasium.utils.env_checker import data_equivalence
from helpers import make_repository, paddock, read, snakemake
from learning import make_ppo, trained
from pools import SteppedPool

from paddock import Agent, InputError
from paddock.algos.settings import NetworkSettings
from paddock.envs.checks import CUT
from paddock.envs.environments import make_env
from paddock.envs.gymnasium_chunk import gymnasium_chunks
from paddock.envs.settings import EnvSettings, PoolSettings
from paddock.runtime.messages import decode, encode
from paddock.seeds import episode_seed
from paddock.store.steps import Step
from paddock.studies.gymnasium.evaluation import evaluate
from paddock.training.checkpoints import save_checkpoint

ACTIONS = np.random.default_rng(0).integers(2, size=(40, 4))
LIBRARIES = ("numpy", "python", "torch", "space", "other space")


def habit(name, **arguments):
    return EnvSettings(id=f"habits:{name}", arguments=arguments)


def pool_of(env):
    pool = SteppedPool.in_process(gymnasium_chunks(env, PoolSettings(envs=4, chunk_size=2)))
    pool.reset(seed=0)
    return pool


@pytest.mark.parametrize("snapshot_every_s", [0, 1000])
@pytest.mark.parametrize(
    "env",
    [
        *(habit("GlobalDraws", library=each) for each in LIBRARIES),
        *map(
            habit,
            ["OldGenerator", "Curriculum", "Tidy", "Entangled", "HiddenButSaved", "Connected"],
        ),
    ],
    ids=lambda env: f"{env.id}{env.arguments}",
)
def test_it_repeats_and_is_restored_in_new_and_in_used_environments(
    env, snapshot_every_s, monkeypatch, capsys
):
    monkeypatch.setattr("paddock.envs.link._SNAPSHOT_EVERY_S", snapshot_every_s)
    expected = list(map(pool_of(env).step, ACTIONS))
    assert len({step[0].tobytes() for step in expected}) > 8
    first = pool_of(env)
    assert data_equivalence(list(map(first.step, ACTIONS[:21])), expected[:21], exact=True)
    snapshot = decode(encode(first.state()))
    first.step(ACTIONS[0])
    for pool in (pool_of(env), first):
        pool.take_over(snapshot)
        assert data_equivalence(list(map(pool.step, ACTIONS[21:])), expected[21:], exact=True)
    assert "episodes_truncated" not in capsys.readouterr().out


@pytest.mark.parametrize("steps", [21, 24], ids=["in the snapshot", "in the steps since"])
def test_lost_state_that_only_the_reward_shows_is_noticed(steps, monkeypatch, capsys):
    monkeypatch.setattr("paddock.envs.link._SNAPSHOT_EVERY_S", 0)
    list(map((first := pool_of(habit("Hidden"))).step, ACTIONS[:steps]))
    if steps == 24:  # An episode has just begun.
        monkeypatch.setattr("paddock.envs.link._SNAPSHOT_EVERY_S", 1000)
        first.step(ACTIONS[0])
    pool_of(habit("Hidden")).take_over(first.state())
    assert "4 episodes of this process cannot be restored" in capsys.readouterr().out


def test_state_that_has_outgrown_the_limit_is_named(monkeypatch, capsys):
    monkeypatch.setattr("paddock.envs.link._SNAPSHOT_EVERY_S", 0)
    list(map((first := pool_of(habit("Hoarder"))).step, ACTIONS[:20]))
    pool_of(habit("Hoarder")).take_over(first.state())
    assert re.search("not_repeatable.* attribute history, which", capsys.readouterr().out)


def test_pythons_normal_draws_are_those_of_a_generator_left_alone():
    (env := make_env(habit("Gusts"))).reset(seed=3)
    alone = random.Random(3)
    assert [env.step(0)[1] for _ in range(6)] == [alone.gauss(0, 1) for _ in range(6)]


def test_an_observation_that_is_not_finite_names_its_episode():
    with pytest.raises(InputError, match=r"not finite in environment 0 .* step 1 .* seed \d+"):
        pool_of(habit("Wrong", how="nan")).step(ACTIONS[0])


def test_seeds_have_31_bits_and_no_purpose_shares_one():
    purposes = ("training", "validation", "evaluation")
    seeds = [[episode_seed(0, each, index) for index in range(500)] for each in purposes]
    assert 0 <= min(seeds[0]) < max(seeds[0]) < min(seeds[1]) < max(seeds[1]) < min(seeds[2])
    assert max(seeds[2]) < 2**31


@pytest.mark.parametrize("name", ["Wrong", "Wrong-v0"])
@pytest.mark.parametrize(
    ("how", "told"),
    [
        (
            "shape",
            r"declared as Box\(0.0, 1.0, \(3,\), float32\), but it gave float32 of shape \(1,",
        ),
        ("floats", r"declared as Box\(0, 255, \(1,\), uint8\), but it gave float32"),
        ("entry", r"declared to have \['coin'\], but it gave float32"),
        ("four", r"terminated, truncated, info\), but it gave a tuple of 4"),
        ("no info", r"reset must return \(observation, info\), but it gave float32"),
        ("no reward", "the reward must be one number, but it gave None"),
    ],
)
def test_a_mistake_is_explained(name, how, told):
    with pytest.raises(InputError, match=f"In habits:{name}, .*{told}"):
        pool_of(habit(name, how=how)).step(ACTIONS[0])


def test_entries_can_be_picked_and_a_small_image_is_learnt_from():
    with pytest.raises(InputError, match=r"'mission' is a Words.*env.observe=\[image,direction\]"):
        make_env(habit("Mission"))
    with pytest.raises(InputError, match=r"has no 'imag'. Did you mean 'image'"):
        make_env(EnvSettings(id="habits:Mission", observe=["imag"]))
    env = EnvSettings(id="habits:Mission", observe=["image", "direction"])
    agent = trained(make_ppo(env, total_samples=2048, learning_rate=3e-3, discount=0.1))
    images = np.uint8([np.zeros((7, 7, 3)), np.ones((7, 7, 3))])
    assert agent.act({"image": images, "direction": np.eye(4)[[3, 3]]}).tolist() == [0, 1]


def test_an_engine_that_allows_one_instance_names_the_setting_that_helps(tmp_path):
    env = habit("OneEngine", marks=str(tmp_path))
    with pytest.raises(InputError, match=r"already started.*env.own_process=true"):
        pool_of(env)
    pool = pool_of(env.model_copy(update={"own_process": True}))
    steps, expected = (list(map(each.step, ACTIONS)) for each in (pool, pool_of(habit("Match"))))
    pool.close()
    assert data_equivalence(steps, expected, exact=True)
    assert [path.suffix for path in tmp_path.iterdir()] == [".closed"] * 5


def evaluated(folder, name, episodes=8):
    """By a policy that always takes the first action."""
    env = make_env(habit(name))
    agent = Agent(env.observation_space, env.action_space, NetworkSettings())
    agent.head.linear.bias.data[0] = 100
    save_checkpoint(folder / "given_model.pth", {"agent": agent.export()})
    read = {"env": habit(name).plain(), "episodes": episodes, "seed": 0, "encoder": None}
    return evaluate(Step(folder, "evaluate", read, {"model": []}, {"train": []}))


def test_random_actions_know_nothing_of_the_episode(tmp_path):
    """360 tosses have a deviation of 0.16 in the mean return."""
    assert evaluated(tmp_path, "Match", 60).metrics["random_return"] == pytest.approx(3, abs=0.5)


def test_numbers_in_the_last_info_reach_the_records_and_metrics(tmp_path):
    metrics = evaluated(tmp_path, "Reports").metrics
    infos = [each["info"] for each in read(tmp_path / "records.json")["episodes"]]
    won = sum("is_success" in each for each in infos)
    assert 0 < won < 8 and metrics["test_is_success"] == won / 8
    assert (metrics["test_margin"], metrics["test_margin_episodes"]) == (2, won)
    assert (metrics["test_length"], metrics["test_info_length"]) == (6, 2e-4)
    assert set().union(*infos) == {"speed", "is_success", "margin", "info_length", CUT}
    assert make_ppo(habit("Reports")).update()["episode/speed"] == 1


def test_episodes_cut_at_the_default_limit_are_counted(tmp_path, monkeypatch):
    assert evaluated(tmp_path / "whole", "Match").metrics["test_episodes_cut"] == 0
    monkeypatch.setattr("paddock.envs.checks.FALLBACK_STEPS", 4)
    assert evaluated(tmp_path / "cut", "Match").metrics["test_episodes_cut"] == 8


@pytest.mark.parametrize("name", ["Curriculum", "Hidden"])
def test_a_restart_changes_no_score(tmp_path, name, capsys):
    whole = evaluated(tmp_path, name)
    for path in tmp_path.glob("episodes/*[5-7].json"):
        path.unlink()
    assert evaluated(tmp_path, name) == whole and "not_repeatable" not in capsys.readouterr().out


def build_habit(repository, name, more=""):
    Path(repository, "config/experiment/Habit.yaml").write_text(
        f"defaults: [CartPole]\nenv: {{id: 'habits:{name}'}}\nalgo: {{total_samples: 1000}}\n"
        "evaluation: {episodes: 3}"
    )
    return "results/Habit/done", "--config", f"hydra=site.workers=1 {more}"


def test_a_run_that_cannot_repeat_says_so(tmp_path):
    snakemake(tmp_path, *build_habit(make_repository(tmp_path), "Unseeded"))
    manifest = read(tmp_path / "results/Habit/manifest.json")
    assert not manifest["repeatable"] and "unseeded generator" in manifest["not_repeatable"][0]
    assert "It is not repeatable" in (tmp_path / "results/Habit/index.html").read_text()
    assert (
        "unseeded generator"
        in paddock("verify", "Habit", folder=tmp_path).stdout.split("differs:")[1]
    )


def test_every_environment_is_closed(tmp_path):
    (marks := tmp_path / "marks").mkdir()
    repository = make_repository(tmp_path / "lab")
    snakemake(repository, *build_habit(repository, "Closes", f"env.arguments.marks={marks}"))
    assert [path.suffix for path in marks.iterdir()] == [".closed"] * (8 + 3)
    assert read(repository / "results/Habit/manifest.json")["repeatable"]


def test_an_error_that_recurs_stops_the_run_and_can_be_replayed(tmp_path):
    told = snakemake(tmp_path, *build_habit(make_repository(tmp_path), "RareError"), succeeds=False)
    assert told.count("Restarting") == 1
    assert re.search(
        r"environment 0 of habits:RareError, in step 5 of the episode with seed \d+", told
    )
    replayed = paddock("replay", re.search(r"paddock replay (\S+)", told)[1], folder=tmp_path)
    assert replayed.returncode == 1 and "ZeroDivisionError: a rare state" in replayed.stdout
