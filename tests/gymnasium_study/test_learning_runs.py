"""Whole runs of either learner, on one rank or several, disturbed and not."""

import os
import random
from pathlib import Path
from signal import SIGKILL, SIGSTOP
from unittest import mock

import pytest
import wandb
from helpers import (
    build,
    events,
    make_repository,
    paddock,
    processes_in,
    read,
    samples_done,
    started,
    wait_until,
)
from learning import make_ppo
from PIL import Image

from paddock.algos.training import Training
from paddock.config.settings import SiteSettings, WandbSettings
from paddock.store.steps import Step
from paddock.training.logger import open_logger

SMALL_SAC = (
    "algo=sac algo.total_samples=2000 algo.rollout_steps=50 algo.warm_up_samples=100 "
    "algo.gradient_steps_per_sample=0.25 algo.buffer_size=400 algo.network.hidden_sizes=[32] "
    "pool.envs=2 evaluation.episodes=2"
)
RUNS = {
    "SAC-ranks": ("Pendulum", f"{SMALL_SAC} algo.ranks=per_simulator"),
    "SAC": ("SAC_smoke", ""),
    "PPO-ranks": ("PPO_smoke", "algo.ranks=2 algo.normalise_rewards=true"),
    "PPO-views": (
        "PPO_smoke",
        "task.observation=birds_eye task.birds_eye={size_px:36,behind_px:6} task.reward=roach "
        "training.routes.scenario_every_m=100",
    ),
}
FAULTS = [("rank", SIGKILL), ("rank", SIGSTOP), ("simulator", SIGKILL), ("snakemake", SIGKILL)]
TRIALS = [(run, *fault) for run in RUNS for fault in FAULTS]


@pytest.fixture(scope="module")
def undisturbed(tmp_path_factory):
    repositories = {}

    def repository_of(run):
        if run not in repositories:
            repositories[run] = make_repository(tmp_path_factory.mktemp(run))
            build(repositories[run], *RUNS[run])
        return repositories[run]

    return repository_of


@pytest.mark.parametrize(("run", "victim", "number"), TRIALS)
@pytest.mark.soak
def test_killing_a_rank_or_sac_changes_no_bit(undisturbed, tmp_path, run, victim, number):
    (name, overrides), rng = RUNS[run], random.Random(f"{run} {victim} {number}")
    calm, results = (
        undisturbed(run) / "results" / name,
        make_repository(tmp_path) / "results" / name,
    )
    moment = rng.uniform(0.2, 0.5) * read(calm / "metrics.json")["training_samples"]
    site = "site.checkpoint_every_s=0 site.freeze_timeout_s=4 site.workers=4"
    with started(tmp_path, name, f"{overrides} {site}") as snakemake:
        wait_until(lambda: samples_done(results) > moment, timeout_s=180)
        pids = {
            "rank": rng.choice(events(results, "placed"))["pid"],
            "simulator": events(results, "started", "simulator-1")[0]["pid"],
            "snakemake": snakemake.pid,
        }
        os.kill(pids[victim], number)
        status = snakemake.wait(timeout=180)
        wait_until(lambda: not processes_in(tmp_path), timeout_s=5)
    if victim == "snakemake":
        build(tmp_path, name, overrides)
    else:
        assert status == 0, (tmp_path / "output.txt").read_text()
        replaced = [each["process"] for each in events(results, "restarted")]
        assert replaced == ["learner" if victim == "rank" else "simulator-1"]
    assert bool(events(results, "resumed")) == (victim != "simulator")
    assert (results / "done").read_text() == (calm / "done").read_text()


@pytest.mark.soak
def test_play_films_the_episode_that_was_scored(undisturbed):
    repository = undisturbed("SAC-ranks")
    told = paddock("play", "Pendulum", "--episode=1", "--seconds=1", folder=repository).stdout
    record = read(repository / "results/Pendulum/records.json")["episodes"][1]
    assert f"return {record['return']:.1f}" in told
    assert Image.open(repository / "results/Pendulum/films/episode1.gif").n_frames > 5
    for option, told in [
        ("--episode=999", "no episode 999"),
        ("--driver=blind", "no blind driver"),
    ]:
        assert (
            f"Pendulum has {told}" in paddock("play", "Pendulum", option, folder=repository).stdout
        )


def test_weights_and_biases_gets_every_update_offline(tmp_path, monkeypatch):
    for name in ("CONFIG", "CACHE", "DATA"):
        monkeypatch.setenv(f"WANDB_{name}_DIR", str(tmp_path))
    monkeypatch.setenv("WANDB_ERROR_REPORTING", "false")
    site = SiteSettings.parse({"wandb": {"project": "lab", "mode": "offline"}})
    folder = tmp_path / "store/train-0"
    Step(folder, "train", {}, {}, {}, experiment_folder=tmp_path / "Mine").save()
    Training(make_ppo("CartPole-v1", total_samples=768)).run(folder, site, {"colour": "mauve"})
    wandb.teardown()
    [log] = folder.glob("wandb/offline-run-*/run-Mine-train-0.wandb")
    assert log.read_bytes().count(b"loss/value") >= 3 and b"mauve" in log.read_bytes()


def test_a_deleted_run_of_weights_and_biases_is_replaced_once(tmp_path, monkeypatch):
    tried = []

    def start(id, **_):
        tried.append(id)
        if id == "Mine-train-0":
            raise wandb.errors.CommError(f"run {id} was previously created and deleted")
        return mock.create_autospec(wandb.Run, instance=True)

    monkeypatch.setattr(wandb, "init", start)
    Step(folder := tmp_path / "train-0", "train", {}, {}, {}, experiment_folder=Path("Mine")).save()
    for _ in range(2):
        with open_logger(folder, 0, WandbSettings(project="lab"), {}, "samples") as log:
            log({"loss": 1}, 1)
    assert len(tried) == 3 and tried[1] == tried[2] != tried[0]


@pytest.mark.soak
@pytest.mark.parametrize(
    ("name", "overrides", "samples", "least"),
    [
        ("Pendulum", "algo=sac", 20_000, -200),
        ("Pendulum", "", 100_000, -200),
        ("TD3_Pendulum", "", 20_000, -200),
        ("CartPole_memory", "", 61_000, 475),
        ("CartPole", "", 100_000, 495),
        ("Hopper", "", 1_000_000, 2000),
    ],
)
def test_outside_yardsticks(tmp_path, name, overrides, samples, least):
    make_repository(tmp_path, with_td3=True)
    returns = []
    for seed in (4, 5, 6) if (name, overrides) == ("Pendulum", "") else (1, 2, 3):
        build(tmp_path, name, f"{overrides} seed={seed} evaluation.seed=1")
        metrics = read(tmp_path / "results" / name / "metrics.json")
        assert metrics["training_samples"] <= samples
        returns.append(metrics["test_return"])
    assert sum(returns) / 3 >= least
