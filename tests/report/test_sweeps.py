"""Sweeps, of the study that docs/adding-a-study.md adds."""

import csv
import itertools
import re
import time
from pathlib import Path

import pytest
from helpers import (
    add_the_tutorials_study,
    build,
    jobs_in_plan,
    make_repository,
    paddock,
    read,
    run,
    snakemake_command,
)
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from paddock.config.sweeps import label_of, read_sweep, runs_of
from paddock.errors import InputError
from paddock.planning.preparing import Preparer
from paddock.planning.targets import Choices, plan_experiment, plan_target
from paddock.report.closing import causes_of_failure, publish_the_unfinished
from paddock.report.studies import STUDIES

SWEEP = """
defaults: [Gains]
gains: [0.0]
site: {restarts: 0}
sweep:
  seeds: [0]
  vary: {episodes: [3, 0]}
"""


@pytest.fixture
def repository(tmp_path, monkeypatch):
    add_the_tutorials_study(make_repository(tmp_path))
    monkeypatch.chdir(tmp_path)
    return tmp_path


def rows_of(path):
    return list(csv.DictReader(path.read_text().splitlines()))


def test_a_failed_run_is_shown_and_a_new_seed_runs_alone(repository):
    """With no episodes, the study's mean fails."""
    results = repository / "results/Sweep"
    Path("config/experiment/Sweep.yaml").write_text(SWEEP)

    failed = run(snakemake_command("Sweep", cores=1), repository)
    assert failed.returncode == 1 and "Sweep is not done" in failed.stdout
    assert (
        not (results / "done").exists() and "failed at trial" in paddock("status", "Sweep").stdout
    )
    good, bad = rows_of(results / "tables/comparison.csv")
    assert (good["Failed runs"], bad["Failed runs"], bad["best_return"]) == ("0", "1", "-inf")
    assert "requires at least one data point" in (results / "index.html").read_text()

    output = build(repository, "Sweep", "sweep.vary.episodes=[3] sweep.seeds=[0,1]")
    assert jobs_in_plan(output) == {"trial": 1, "choice": 1, "publish": 2}
    runs = [repository / f"results/Sweep@episodes-3@seed-{seed}" for seed in (0, 1)]
    low, high = sorted(read(each / "metrics.json")["best_return"] for each in runs)
    reach = stats.t.ppf(0.975, 1) * (high - low) / 2
    assert low < high and read(results / "metrics.json") == {
        "episodes-3/best_return_iqm": pytest.approx((low + high) / 2),
        "episodes-3/best_return_low": pytest.approx((low + high) / 2 - reach),
        "episodes-3/best_return_high": pytest.approx((low + high) / 2 + reach),
        "runs": 2,
        "runs_failed": 0,
        "runs_unfinished": 0,
    }
    assert (results / "done").exists() and (results / "comparison.pdf").exists()
    assert "episodes-0" not in (results / "index.html").read_text()
    assert re.search(r"The best gain&#39;s return is \d", (runs[0] / "index.html").read_text())


def test_a_run_that_has_not_ended_is_no_failure(repository):
    plan = plan_experiment("Gains", "sweep.seeds=[0,1]", STUDIES)
    (preparer := Preparer(print)).prepare("Gains", plan)
    (failing := plan.members["Gains@seed-0"].own[0]).error_file.write_text("It broke.")
    assert causes_of_failure(preparer, since=0) == {failing.folder: "It broke."}
    assert not causes_of_failure(preparer, since=time.time() + 1)

    assert not publish_the_unfinished(each.build for each in preparer.targets.values())
    results = repository / "results/Gains"
    assert read(results / "metrics.json") == {"runs": 2, "runs_failed": 1, "runs_unfinished": 1}
    causes = [row["Why it has no score"] for row in rows_of(results / "tables/runs.csv")]
    assert causes == ["trial failed: It broke.", "It has not run to its end."]
    assert "inf" not in (results / "tables/comparison.csv").read_text()


def test_a_given_file_is_neither_swept_by_seed_nor_taken_while_it_changes(repository):
    (model := Path("results/CartPole/model_final.pth")).parent.mkdir(parents=True)
    model.write_text("of other settings")
    Path("config/experiment/Again.yaml").write_text(
        f"defaults: [CartPole]\nevaluation: {{model: {model}}}"
    )
    with pytest.raises(InputError, match="would be the same"):
        plan_experiment("Again", "sweep.seeds=[0,1]", STUDIES)
    Path("config/suite/chain.yaml").write_text("[Again, CartPole]")
    with pytest.raises(InputError, match="build results/CartPole/done first"):
        Preparer(print).prepare("paper", plan_target("paper", Choices(suite="chain"), STUDIES))


@pytest.mark.soak
def test_a_sweep_of_learners_resumes_and_is_verified(repository):
    overrides = "algo.total_samples=4000 evaluation.episodes=5 sweep.seeds=[0,1]"
    build(repository, "CartPole_sweep@algo.learning_rate-0.001@seed-1", overrides)
    assert jobs_in_plan(build(repository, "CartPole_sweep", overrides))["train"] == 3
    assert (repository / "results/CartPole_sweep/curves.pdf").exists()
    assert "is verified" in paddock("verify", "CartPole_sweep").stdout


def test_runs_get_their_values_and_keep_their_names(repository):
    def plans(vary):
        overrides = f"sweep={{seeds:[4],vary:{{{vary}}}}}"
        return plan_experiment("CartPole", overrides, STUDIES).members

    found = plans("algo:[ppo,sac],env:{max_episode_steps:[50]}")
    name = "CartPole@algo-sac@env.max_episode_steps-50@seed-4"
    settings = found[name].settings
    assert (settings.algo.name, settings.env.max_episode_steps, settings.seed) == ("sac", 50, 4)
    plain = plan_experiment("CartPole", "algo=sac env.max_episode_steps=50 seed=4", STUDIES)
    assert [each.folder.name for each in found[name].own] == [e.folder.name for e in plain.own]
    assert list(plans("env:{max_episode_steps:[50]},algo:[sac]")) == [name]


plain_values = (
    st.none() | st.booleans() | st.text("a1./ é@-", max_size=30) | st.floats(allow_nan=False)
)


@given(st.lists(plain_values | st.lists(st.integers(), max_size=3), min_size=1, max_size=6))
def test_distinct_values_give_distinct_names_that_a_shell_leaves_alone(values):
    values = list({label_of(each): each for each in values}.values())
    names = [each.name for each in runs_of("S", read_sweep({"vary": {"k": values}}), 0)]
    assert len(set(names)) == len(values)
    assert all(re.fullmatch(r"S@k-[\w.+-]*@seed-0", name, re.ASCII) for name in names)


@pytest.mark.parametrize(
    ("name", "overrides", "told"),
    [
        ("CartPole", "sweep.seed=[1]", "Did you mean 'seed|Did you mean 'sweep.seeds'"),
        ("CartPole", "sweep.seeds=3", "must be a list"),
        ("CartPole", "sweep.seeds=[1,1]", "listed twice"),
        ("CartPole", "sweep.vary.algo.epochs=[2,2]", "listed twice"),
        ("CartPole", "sweep.vary.algo.epochs=2", "must be a list"),
        ("CartPole", "sweep.vary.algo.epoch=[2]", "In run .*Did you mean 'algo.epochs'"),
        ("CartPole", "sweep.vary.algo.lr=[0.1]", "Did you mean 'algo.learning_rate'"),
        ("CartPole", "sweep.vary.site.workers=[1,2]", "cannot be varied"),
        ("CartPole", f"sweep.seeds={list(range(501))}", "The limit is 500"),
        ("CartPole_sweep", "seed=7", "would have no effect"),
        ("CartPole_sweep@algo.learning_rate-0.001@seed-7", "", "has no run"),
        ("CartPole@seed-0", "", "has no `sweep`"),
        ("COLLECT_smoke", "sweep.seeds=[0]", "'sweep.metric' is missing"),
    ],
    ids=itertools.count(),
)
def test_a_bad_sweep_is_refused_before_anything_runs(repository, name, overrides, told):
    with pytest.raises(InputError, match=told):
        plan_experiment(name, overrides, STUDIES)
