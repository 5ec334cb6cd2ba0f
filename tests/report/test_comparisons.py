"""What a sweep says of its runs, whose scores are invented here."""

import csv
from pathlib import Path

import pytest
from helpers import make_repository, read, require_latex_to_compile
from invented_runs import finish, of_test, write_experiment
from scipy import stats

from paddock.errors import InputError
from paddock.planning.targets import plan_experiment
from paddock.report.studies import STUDIES
from paddock.report.sweep import Comparison
from paddock.report.sweep_plots import normalised_scores

NOISE = [0.0, 1.0, 3.0]
PAPER = """
defaults: [CartPole]
sweep:
  seeds: [0, 1, 2]
  arms:
    Plain:
    "Ours, λ & 50%": {algo: {epochs: 30}}
    Slightly: {algo.epochs: 11}
  vary:
    env.max_episode_steps: [100, 200]
  baseline: Plain
  metrics: [{name: test_length, lower_is_better: true}]
  labels: {env.max_episode_steps: Horizon, test_return: Return}
"""


@pytest.fixture(autouse=True)
def repository(tmp_path, monkeypatch):
    monkeypatch.chdir(make_repository(tmp_path))


def by_epochs(step, settings):
    score = settings.algo.epochs + NOISE[settings.seed] + (settings.env.max_episode_steps or 0)
    return of_test(step, [score] * 4) if step.kind == "evaluate" else {}


def rows_of(path):
    return list(csv.DictReader(Path(path).read_text().splitlines()))


def test_arms_are_compared_with_the_baseline_on_each_task_in_tables_that_compile():
    write_experiment("Paper", PAPER)
    section = finish("Paper", by_epochs)
    scores, by_task, differences, _ = section.presentation.tables
    assert list(scores.columns) == ["Method", "Horizon 100", "Horizon 200"]
    assert [row[0] for row in scores.rows] == ["Plain", "Ours, λ & 50%", "Slightly"]
    assert scores.bold == {(1, 1), (1, 2)} and by_task.bold == {(1, 2), (1, 3), (4, 2), (4, 3)}
    assert section.presentation.headline == (
        "With 3 seeds, only Ours, λ & 50% is significantly better than Plain on 2 of 2 tasks."
    )

    p = stats.ttest_ind([30 + each for each in NOISE], [10 + each for each in NOISE]).pvalue
    rows = rows_of("results/Paper/tables/comparison.csv")
    assert [row["env.max_episode_steps"] for row in rows] == ["100", "200"] * 3
    assert float(rows[2]["p"]) == pytest.approx(4 * p) and rows[0]["p"] == ""
    metrics = read(Path("results/Paper/metrics.json"))
    slightly = "Slightly@env.max_episode_steps-100/test_return"
    assert metrics[f"{slightly}_difference"] == 1 and metrics[f"{slightly}_p"] > 0.5
    assert metrics[f"{slightly}_improvement"] == pytest.approx(6.5 / 9)
    assert len(differences.rows) == 4 and Path("results/Paper/profiles.pdf").exists()
    plain, ours, _ = normalised_scores(Comparison(section.member)).values()
    assert plain * 23 == pytest.approx(NOISE * 2) and ours.max() == 1

    tables = sorted(Path("results/Paper/tables").glob("*.tex"))
    assert r"\label{tab:Paper-comparison}" in tables[0].read_text()
    require_latex_to_compile(tables)


def test_a_run_without_a_finite_score_counts_as_the_worst():
    def sometimes(step, settings):
        metrics = by_epochs(step, settings)
        return metrics | ({"test_luck": 1.0 + settings.seed} if metrics and settings.seed else {})

    shown = finish("CartPole", sometimes, "sweep={seeds:[0,1,2],metric:test_luck}").presentation
    assert shown.failures.failed == 1 and shown.headline.startswith("Too many runs have failed")
    with pytest.raises(InputError, match="no run has a finite 'test_other'"):
        finish("CartPole", sometimes, "sweep={seeds:[0,1,2],metric:test_other}")


def test_a_harder_test_is_never_ranked():
    overrides = "sweep={seeds:[0,1],vary:{env.max_episode_steps:[100,200]}}"
    shown = finish("CartPole", by_epochs, overrides).presentation
    assert "ranges from 110.5 for Env max episode steps 100 to 210.5" in shown.headline
    assert len(shown.tables[0].rows) == 1 and not shown.tables[0].bold


@pytest.mark.parametrize(
    ("vary", "tasks"),
    [
        ("evaluation.towns:[[Maple],[Hazel]],algo.epochs:[1,2]", ["evaluation.towns"]),
        ("evaluation.model:[final,best]", []),
        ("traffic.vehicles:[5,9]", ["traffic.vehicles"]),
        ("traffic.vehicles:[5,9]}} evaluation.traffic={vehicles:7} sweep={vary:{", []),
    ],
)
def test_the_keys_that_change_a_driving_test_are_known(vary, tasks):
    plan = plan_experiment("PPO_smoke", f"sweep={{vary:{{{vary}}}}}", STUDIES)
    assert list(plan.settings.task_keys) == tasks


def test_the_leader_is_chosen_on_some_episodes_and_reported_on_others():
    def lucky(step, settings):
        returns = {1: [90, 20], 2: [10, 15]}[settings.algo.epochs]
        noisy = [each + NOISE[settings.seed] for each in returns]
        return of_test(step, noisy * 2) if step.kind == "evaluate" else {}

    shown = finish("CartPole", lucky, "sweep={seeds:[0,1,2],vary:{algo.epochs:[1,2]}}").presentation
    assert shown.headline == (
        "Epochs 1 leads Epochs 2 in test return, with 21.33 (17.54 to 25.13) on the half of the "
        "episodes that did not choose it, a lead that with 3 seeds is significant (p = 0.016)."
    )


@pytest.mark.parametrize(
    "baseline",
    [
        "1e-4",
        "0.0001",
        "{algo.learning_rate:1e-4}",
        "{algo:{learning_rate:1e-4}}",
        "algo.learning_rate-0.0001",
        "'algo.learning_rate=0.0001'",
    ],
)
def test_a_baseline_is_found_however_it_is_named(baseline):
    assert plan_experiment("CartPole_sweep", f"sweep.baseline={baseline}", STUDIES).members


def test_an_interpolation_among_the_values_is_resolved_for_each_run():
    write_experiment("Pre", "defaults: [CartPole]\nsweep: {seeds: [0, 1]}")
    write_experiment(
        "Tune",
        """
        defaults: [CartPole]
        seed: 0
        sweep:
          seeds: [0, 1]
          arms: {Later: {evaluation.seed: 0, algo.epochs: "1${seed}"}}
          tasks: []
          vary: {init_from: [null, "Pre@seed-${seed}"]}
        """,
    )
    runs = plan_experiment("Tune", "", STUDIES).members.values()
    found = [(str(each.settings.init_from), each.settings.algo.epochs) for each in runs]
    assert found == [("None", 10), ("None", 11), ("Pre@seed-0", 10), ("Pre@seed-1", 11)]


@pytest.mark.parametrize(
    ("name", "overrides", "told"),
    [
        ("CartPole_sweep", "sweep.baseline=0.5", "no arm is 0.5"),
        ("CartPole_sweep", "sweep.vary.algo.epochs=[1,2] sweep.baseline=0.001", "fits 2 arms"),
        ("CartPole", "sweep={seeds:[0,1],baseline:x}", "needs two arms"),
        ("CartPole_sweep", "sweep.metric=test_retrun", "Did you mean 'test_return'"),
        ("CartPole_sweep", "sweep.metrics=[reward]", "'sweep.metrics'.* no metric 'reward'"),
        ("PPO_smoke", "sweep={seeds:[0],metric:red_lights_per_km}", "'red_light_per_km'"),
        ("CartPole_sweep", "sweep.arms={A:{algo.learning_rate:1}}", "both the arm A and `vary`"),
        ("CartPole", "sweep.arms={A:{evaluation.seed:1},B:{}}", "changes the test"),
        ("CartPole", "sweep.arms={A:{env.id:Acrobot-v1},B:{}}", "changes the test"),
        ("CartPole_sweep", "sweep.tasks=[env.id]", "`vary` has not"),
    ],
)
def test_a_bad_comparison_is_refused_before_anything_runs(name, overrides, told):
    with pytest.raises(InputError, match=told):
        plan_experiment(name, overrides, STUDIES)
