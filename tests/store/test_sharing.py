"""A step runs once, however many experiments, runs or commands need it."""

from pathlib import Path

from helpers import build, jobs_in_plan, metrics_of, started, stored

from paddock.planning.targets import plan_experiment
from paddock.report.studies import STUDIES


def test_two_experiments_and_the_runs_of_a_sweep_share_a_step(lab):
    sweep = "defaults: [Sums]\nsweep: {vary: {factor: [1, 2]}}"
    Path("config/experiment/Factors.yaml").write_text(sweep)
    assert jobs_in_plan(build(lab, "Factors")) == {"scale": 1, "publish": 3}
    assert metrics_of(lab, "Factors")["factor-2/scaled_iqm"] == 2222


def test_a_sweep_of_learners_settings_scores_the_baselines_once(lab):
    sweep = "sweep={seeds:[0,1],vary:{algo.epochs:[1,2]}}"
    kinds = [step.kind for step in plan_experiment("PPO_smoke", sweep, STUDIES).all_steps]
    assert sorted(kinds) == ["baselines", *["evaluate"] * 4, *["train"] * 4]


def test_two_commands_that_need_one_step_at_once_run_it_once(lab):
    for name, factor in (("A", 2), ("B", 3)):
        settings = f"defaults: [Sums]\nseed: 1\nfactor: {factor}"
        Path(f"config/experiment/{name}.yaml").write_text(settings)
    Path("hold").touch()
    with started(lab, "A") as first:
        first.until(lambda: len(list(lab.glob("results/store/add-*/attempts.txt"))) == 2)
        with started(lab, "B", output="second.txt") as second:
            second.until(lambda: "Waiting for pid" in Path("second.txt").read_text())
            Path("hold").unlink()
            assert second.wait(120) == 0, Path("second.txt").read_text()
        assert first.wait(120) == 0, Path("output.txt").read_text()
    assert [(each / "attempts.txt").read_text() for each in stored(lab, "add")] == ["begun\n"] * 2
    assert [metrics_of(lab, name)["scaled"] for name in "AB"] == [2224, 3336]
