"""docs/own-algorithm.md as it is written, with validation and longer runs."""

import os
import re
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import gymnasium as gym
import numpy as np
import onnxruntime
import pytest
from helpers import (
    BIN,
    build,
    contents_of,
    edit,
    events,
    make_repository,
    metrics_of,
    read,
    samples_done,
    started,
    stored,
    write_files_of,
)
from learning import digest_of, make_runner
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from typer.testing import CliRunner

from paddock import Agent, InputError
from paddock.cli.main import app
from paddock.config.factories import resolve_main
from paddock.planning.placing import place
from paddock.planning.scratch import copy_to_scratch, next_step
from paddock.planning.targets import plan_experiment
from paddock.report.studies import STUDIES
from paddock.seeds import episode_seed
from paddock.store.revisions import Revisions
from paddock.training.checkpoints import hash_weights, load_checkpoint
from paddock.training.history import read_history

SMALL_TD3 = (
    "algo.batch_size=16 algo.critic_width=16 algo.network.hidden_sizes=[16] algo.rollout_steps=50 "
    "algo.warm_up_samples=100 evaluation.episodes=1"
)
SHORT_DRIVE = "algo.total_samples=4096 evaluation.routes.count=2 evaluation.routes.length_m=60"


@pytest.fixture
def repository(tmp_path, monkeypatch):
    write_files_of("own-algorithm.md", make_repository(folder := tmp_path / "lab", with_td3=True))
    monkeypatch.chdir(folder)
    monkeypatch.setattr(sys, "path", [*sys.path])
    yield folder
    for name in ("planners", "dqn", "kl_penalty"):
        sys.modules.pop(name, None)


def plan_of(name, overrides=""):
    return plan_experiment(name, overrides, STUDIES)


def run_here(name, overrides="", kind="evaluate"):
    """The steps up to one of that kind, by their kinds. It runs them as `paddock debug` does."""
    target = place(name, plan_of(name, overrides), overrides, Revisions())
    steps = copy_to_scratch(target, next_step(target, kind), Path(tempfile.mkdtemp(dir="..")))
    for step in steps:
        if result := resolve_main(f"workflow/scripts/{step.kind}.py")(step):
            step.finish(result)
    return {step.kind: step for step in steps}


def test_kills_validation_and_a_raised_total_change_no_bit(repository, monkeypatch):
    results, name = repository / "results/TD3_Pendulum", "TD3_Pendulum"
    watched = f"{SMALL_TD3} evaluation.every_samples=400 evaluation.validation_episodes=2"
    short = f"{watched} algo.total_samples=1000 site.checkpoint_every_s=0"
    with started(repository, name, short) as snakemake:
        snakemake.until(lambda: samples_done(results) >= 200)
        for victim in ("validator", "simulator-0", "learner"):
            os.kill(events(results, "started", victim)[0]["pid"], signal.SIGKILL)
        assert snakemake.wait(timeout=300) == 0, (repository / "output.txt").read_text()
    assert [row["samples"] for row in read_history(results, "validation.csv")] == [400, 800, 1000]

    assert "train continues" in build(repository, name, f"{watched} algo.total_samples=1300")
    assert events(results, "resumed")[-1]["done"] == 1000
    [train, _] = plan_of(name, f"{SMALL_TD3} algo.total_samples=1300").own
    algo = {key: value for key, value in train.settings["algo"].items() if key != "ranks"}
    unbroken = digest_of(make_runner("Pendulum-v1", 1, **algo))
    assert hash_weights(Agent.load(results / "model_final.pth").state_dict()) == unbroken
    assert [row["samples"] for row in read_history(results)] == list(range(50, 1301, 50))

    scores = {row["samples"]: row["return"] for row in read_history(results, "validation.csv")}
    assert list(scores) == [400, 800, 1200, 1300]
    best = max(scores, key=scores.get)
    assert load_checkpoint(results / "model_best.pth")["samples"] == best
    agent, env, total = Agent.load(results / "model_best.pth"), gym.make("Pendulum-v1"), 0
    for index in range(2):
        observation, _ = env.reset(seed=episode_seed(0, "validation", index))
        for _ in range(200):
            observation, reward, *_ = env.step(agent.act(observation))
            total += reward
    assert total / 2 == pytest.approx(metrics_of(repository, name)["best_validation"], abs=1e-3)
    [longer] = (e for e in stored(repository, "train") if (e / "continues.txt").exists())
    board = EventAccumulator(str(longer / "tensorboard")).Reload()
    assert {each.step for each in board.Scalars("validation/return")} >= set(scores)
    assert "validation episodes" in (results / "index.html").read_text()

    # It would pin the modules of this process for good.
    monkeypatch.setattr("paddock.cli.export.use_modules_of", lambda _: None)
    words = ["export", name, "--format=onnx", "--model=best", "--output=a b/p.onnx"]
    told = CliRunner().invoke(app, words, catch_exceptions=False).stdout
    assert told.split("\n") == ["a b/p.onnx", "a b/p.json", ""]
    session = onnxruntime.InferenceSession("a b/p.onnx")
    [[action]] = session.run(None, {"observation": observation[None]})
    np.testing.assert_allclose(action, agent.act(observation), atol=1e-5)


def test_a_sweep_of_a_changed_loss_trains_once_for_both_densities(repository):
    runs = plan_of("Penalty").members
    steps = {
        kind: {s.folder: s for e in runs.values() for s in e.own if s.kind == kind}
        for kind in ("train", "evaluate", "baselines")
    }
    assert (len(runs), *map(len, steps.values())) == (12, 6, 12, 2)
    assert {each.settings["algo"].get("beta") for each in steps["train"].values()} == {None, 3}
    assert {each.settings["traffic"]["vehicles"] for each in steps["train"].values()} == {30}
    assert {each.settings["traffic"]["vehicles"] for each in steps["evaluate"].values()} == {10, 60}
    assert plan_of("PPO_smoke").own[0].folder in steps["train"]
    with pytest.raises(InputError, match=r"algo\.betta"):
        plan_of("Penalty", "algo.betta=1")


def test_a_name_alone_brings_the_settings_of_its_kind_of_learner(repository):
    def algo_of(name, overrides):
        return plan_of(name, overrides).settings.algo

    assert algo_of("PPO_000", "algo.name=sac") == algo_of("SAC_000", "")
    assert algo_of("SAC_000", "algo.name=kl_penalty:KLPenalty").learning_rate == 3e-3
    assert algo_of("PPO_000", "algo.name=dqn:DQN").learning_rate == 1e-3
    Path("config/algo/dqn.yaml").write_text("name: dqn:DQN\nepsilon: 0.5")
    assert algo_of("Pendulum", "algo=dqn").epsilon == 0.5
    edit(Path("dqn.py"), "width: int = 128", "width = 128")
    del sys.modules["dqn"]
    with pytest.raises(InputError, match=r"dqn.py fails in line \d+.*annotat"):
        plan_of("DQN")


def test_a_recurrent_subclass_drives_and_is_validated_on_routes_of_its_own(repository):
    overrides = (
        f"{SHORT_DRIVE} algo.name=kl_penalty:KLPenalty algo.network.recurrent=gru "
        "training.routes.length_m=60 "
        "evaluation.every_samples=4096 evaluation.validation_routes.count=2 evaluation.film_s=1"
    )
    steps = run_here("PPO_smoke", overrides)
    train = steps["train"]
    assert read_history(train.folder)[-1]["loss/kl_penalty"] > 0
    [row] = read_history(train.folder, "validation.csv")
    assert row["driving_score"] <= row["route_completion"] <= 100
    [routes] = train.earlier("validation_routes")
    assert routes.settings["town"] == "Alder" and routes.settings["random"]["length_m"] == 60
    assert "validation_curve.png" in steps["evaluate"].result().files
    for same, whose in [
        ("seed=0", "training"),
        ("seed=1 evaluation.validation_towns=[Hazel]", "the test"),
    ]:
        with pytest.raises(InputError, match=f"those of {whose}"):
            plan_of("PPO_smoke", f"{overrides} evaluation.validation_routes.{same}")


def test_td3_trains_in_driving_and_in_morphology(repository):
    td3 = (
        "algo.name=examples.td3:TD3 algo.rollout_steps=8 algo.warm_up_samples=32 algo.batch_size=16"
    )
    train = run_here("PPO_smoke", f"{SHORT_DRIVE} {td3} algo.total_samples=512", "train")["train"]
    assert "loss/policy" in read_history(train.folder)[-1]
    of_ppo = "~algo.minibatches ~algo.epochs ~algo.entropy_weight"
    lives = run_here("EVO_smoke", f"{td3} {of_ppo} algo.total_samples=128", "lifetimes")[
        "lifetimes"
    ]
    assert [Agent.load(each).algo for each in lives.folder.glob("models/*")] == ["own", "own"]


def test_planners_are_scored_with_their_arguments(repository):
    def metrics(name, overrides=""):
        return run_here(name, overrides)["evaluate"].result().metrics

    assert metrics("Lean")["test_return"] == 500
    stiff = "evaluation.model={name:planners:lean,arguments:{gain:0}}"
    assert metrics("Lean", stiff)["test_return"] < 100
    empty = "evaluation.traffic={vehicles:0,walkers:0} evaluation.film_s=1"
    run = "Pursuit@evaluation.model.arguments.look_ahead_m-4"
    assert metrics(f"{run}@seed-0", empty)["route_completion"] == 100
    with pytest.raises(InputError, match=r"unexpected keyword argument 'gian'"):
        metrics("Lean", stiff.replace("gain", "gian"))


FOREIGN = """
import random
def cards(observation_space, action_space):
    assert len(observation_space) == 3
    return lambda hand: int(hand[0] < 17) if random.random() < 0.9 else action_space.sample()
def greedy():
    return lambda observation, action_mask: action_mask.nonzero()[0][-1]
def wrong():
    return lambda observation: 0.5
"""


def test_a_foreign_policy_gets_the_environments_own_observations_and_masks(repository, capsys):
    Path("planners.py").write_text(FOREIGN)
    cards = "env.id=Blackjack-v1 evaluation.model=planners:cards evaluation.episodes=30"
    first, second = (run_here("Lean", cards)["evaluate"].result() for _ in range(2))
    assert first.digest == second.digest and "not_repeatable" not in capsys.readouterr().out
    found = run_here("Lean", "env.id=toy_envs:Menu evaluation.model=planners:greedy")
    metrics = found["evaluate"].result().metrics
    assert metrics["test_return"] > metrics["random_return"]
    with pytest.raises(InputError, match=r"must give an action of Discrete\(2\), but gave 0.5"):
        run_here("Lean", "evaluation.model=planners:wrong")


def test_debug_stops_at_a_breakpoint_shows_a_profile_and_leaves_nothing(repository):
    edit(
        Path("dqn.py"), "        self.target.load", "        breakpoint()\n        self.target.load"
    )
    before = contents_of(repository / "results")
    done = subprocess.run(
        [
            BIN / "paddock",
            "debug",
            "DQN",
            "--profile",
            "--seconds=600",
            "--hydra=algo.total_samples=128",
        ],
        input="p self.samples * 1000\nc\n",
        capture_output=True,
        text=True,
    )
    assert "(Pdb) 128000" in done.stdout and "training_samples: 128" in done.stdout, done.stderr
    assert re.search(r"% +[\d.]+ +1  update  dqn.py:\d+", done.stdout)
    assert contents_of(repository / "results") == before


@pytest.mark.soak
def test_the_pages_experiments_run_to_their_end(repository):
    for name in ("Penalty", "DQN", "Pursuit"):
        build(repository, name)
    assert metrics_of(repository, "Penalty")["runs"] == 12
    assert (
        metrics_of(repository, "DQN")["test_return"]
        > 3 * metrics_of(repository, "DQN")["random_return"]
    )
    assert read(repository / "results/Pursuit/manifest.json")["repeatable"]
