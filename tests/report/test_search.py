"""Searches: their choices on invented curves, and a real one under Snakemake."""

import math
import os
import shutil
from pathlib import Path

import optuna
import pytest
from helpers import (
    build,
    jobs_in_plan,
    make_lab,
    metrics_of,
    paddock,
    processes_in,
    read,
    run,
    started,
    wait_until,
)
from helpers import snakemake_command as command
from invented_runs import finish, of_test, validated
from learning import make_ppo

from paddock.algos.training import Training
from paddock.algos.validation import Validator
from paddock.config.settings import SiteSettings
from paddock.errors import InputError
from paddock.planning.forecast import forecast
from paddock.planning.targets import plan_experiment
from paddock.report.studies import STUDIES
from paddock.store.steps import Step
from paddock.training.checkpoints import hash_weights

SEARCH = "Pendulum_search"


@pytest.fixture(autouse=True)
def repository(tmp_path, monkeypatch):
    monkeypatch.chdir(make_lab(tmp_path))
    monkeypatch.syspath_prepend(tmp_path)
    return tmp_path


def quality(settings):
    """Only the learning rate matters, and 0.003 is best."""
    return -100 * abs(math.log10(settings.algo.learning_rate / 0.003))


def invent(step, settings):
    if step.kind == "evaluate":
        return of_test(step, [quality(settings) - settings.seed] * 2)
    if "validation" not in step.settings:
        return {}
    return validated(step, lambda share: quality(settings) - 50 * (1 - share))


def trials_of(overrides=""):
    return plan_experiment(SEARCH, overrides, STUDIES).settings.trials


def test_a_search_prunes_as_optuna_would_and_goes_on_with_more_trials(repository):
    assert "expect roughly" in forecast(SEARCH, plan_experiment(SEARCH, "", STUDIES), cores=2)
    finish(SEARCH, invent, "sweep.search.trials=7", waves=2)
    first_seven = trials_of("sweep.search.trials=7")
    section = finish(SEARCH, invent, twenty := "sweep.search.trials=20")
    trials = trials_of(twenty)
    assert trials[:7] == first_seven and len(trials) == 20
    assert len(list(repository.glob("results/store/train-*"))) == 20 + 3

    for trial in trials[5:]:
        pruner = optuna.pruners.PercentilePruner(25, n_startup_trials=3, n_warmup_steps=20_000)
        study = optuna.create_study(direction="maximize", pruner=pruner)
        complete = [each for each in trials[: trial.number // 5 * 5] if each.state == "complete"]
        for each in sorted(complete, key=lambda each: -each.score)[:5]:
            values = dict(each.curve)
            study.add_trial(optuna.create_trial(value=each.score, intermediate_values=values))
        asked, verdicts = study.ask(), []
        for samples, score in trial.curve:
            asked.report(score, samples)
            verdicts.append(asked.should_prune())
        assert verdicts == [False] * (len(verdicts) - 1) + [trial.state == "pruned"]

    metrics, winner = metrics_of(repository, SEARCH), max(trials, key=lambda each: each.score)
    used = sum(each.samples for each in trials)
    assert metrics["share_of_samples_saved"] == round(1 - used / 2_000_000, 3) > 0
    assert metrics["best_trial"] == winner.number and winner.score > -20
    assert metrics["test_return_iqm"] == pytest.approx(winner.score - 2)
    assert section.presentation.tables[1].rows[0][0] == "algo.learning_rate"
    assert {type(each.values["algo.epochs"]) for each in trials} == {int}

    runs = plan_experiment(SEARCH, twenty, STUDIES).members
    of_trial, of_winner = runs[f"{SEARCH}@trial-000"].settings, runs[f"{SEARCH}@seed-1"].settings
    assert of_trial.evaluation.seed != of_winner.evaluation.seed == 0
    shutil.copy(f"results/{SEARCH}/best.yaml", "config/experiment/Best.yaml")
    best = plan_experiment("Best", "seed=1", STUDIES)
    assert best.settings == of_winner and of_winner.evaluation.stop_below is None


def test_the_sampler_and_its_seed_choose_the_trials():
    def rates(overrides):
        return [each.values["algo.learning_rate"] for each in trials_of(overrides)]

    assert rates("") == rates("site.workers=1") != rates("sweep.search.seed=1")
    assert len(set(rates("sweep.search.sampler=random"))) == 5
    # The setting's type decides, and not that of the bounds.
    found = trials_of("sweep.search.space={algo.entropy_weight:{low:0,high:1}}")
    assert all(0 < each.values["algo.entropy_weight"] < 1 for each in found)


def test_a_search_for_the_best_model_is_pruned_too():
    runs = plan_experiment(SEARCH, "evaluation.model=best", STUDIES).members.values()
    assert all(each.settings.evaluation.stop_below == () for each in runs)


def test_values_that_do_not_go_together_cost_only_their_trial():
    states = {
        e.state for e in trials_of("sweep.search.space={pool.envs:[8,7]} sweep.search.wave=8")
    }
    assert states == {"unfinished", "invalid"}


@pytest.mark.parametrize(
    ("overrides", "told"),
    [
        ("sweep.search.space={algo.epoch:{low:1,high:3}}", "Did you mean 'algo.epochs'"),
        ("sweep.search.space={algo.minibatches:{low:1.5,high:3}}", "whole numbers"),
        ("sweep.search.space={algo.clip_range:{low:0,high:1,log:true}}", "above 0"),
        ("sweep.search.space={algo.clip_range:{low:1,high:1}}", "a greater high"),
        ("sweep.search.space={env.max_episode_steps:{low:1,high:9}}", "changes the test"),
        ("sweep.search.space={evaluation.validation_episodes:[1,9]}", "changes the test"),
        ("sweep.search.space={algo.max_kl:{low:0,high:1}}", "write 0.0 and 1.0"),
        ("sweep.seeds=[0,1]", "retrained with others"),
        ("sweep.vary.algo.minibatches=[1,2]", "a search has no vary"),
        ("sweep.search.trials=401", "400"),
        ("algo.discount=0.9", "would have no effect"),
    ],
)
def test_a_bad_search_is_refused_before_anything_runs(overrides, told):
    with pytest.raises(InputError, match=told):
        plan_experiment(SEARCH, overrides, STUDIES)


class Scripted(Validator):
    def __init__(self, scores, stop_below):
        rule = {"every_samples": 256, "stop_below": stop_below}
        super().__init__(Step(Path(), "train", {"validation": rule}, {}, {}), None)
        self._scores = iter(scores)

    def __call__(self, agent):
        return {"return": next(self._scores)}


def test_a_training_ends_once_its_best_score_is_below_the_limit_and_stays_ended(tmp_path):
    def train(scores):
        runner = make_ppo("CartPole-v1", total_samples=2560, epochs=1)
        training = Training(runner, validator=Scripted(scores, [None, 5, 6, 99]))
        return training.run(tmp_path, SiteSettings(), None)

    result = train([5.0, 1.0, 2.0])
    assert (result.metrics["training_samples"], result.metrics["stopped_early"]) == (768, 1)
    assert train([]) == result


def test_a_trial_that_diverges_ends_with_its_best_model(tmp_path):
    runner = make_ppo("CartPole-v1", total_samples=2560, epochs=1)
    training = Training(runner, validator=Scripted([5.0, 5.0], []))
    training.advance()
    best = hash_weights(runner.agent.state_dict())
    next(runner.agent.critic.parameters()).data.fill_(math.nan)
    result = training.run(tmp_path, SiteSettings(), None)
    assert result.metrics["diverged"] == 1 and result.digest == best


def test_snakemake_finds_the_same_winner_after_a_kill_and_a_failure(repository):
    results = repository / "results/Peak"
    Path("hold").touch()
    with started(repository, "Peak") as snakemake:
        snakemake.until(lambda: "held" in Path("output.txt").read_text())
        assert "Peak@trial-003" in paddock("status", "Peak").stdout
    wait_until(lambda: [each.pid for each in processes_in(repository)] == [os.getpid()])
    Path("hold").rename("fail")
    failed = run(command("Peak"), repository)
    assert failed.returncode == 1 and "give_up=[2,3]" in failed.stdout
    assert (
        failed.stdout.rstrip().endswith("It was told to fail.") and not (results / "done").exists()
    )
    Path("fail").unlink()
    assert jobs_in_plan(build(repository, "Peak", cores=1))["height"] == 2
    real = read(results / "manifest.json")["settings"]["trials"]
    assert "Nothing to be done" in build(repository, "Peak")

    shutil.rmtree("results")
    import peak

    unbroken = finish("Peak", lambda step, _: {"height": peak.height_at(step.settings)})
    assert unbroken.member.settings["trials"] == real and len(real) == 4
