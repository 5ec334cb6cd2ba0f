"""What a leaderboard experiment refuses, and what it runs again."""

import re
import shutil
import subprocess
import sys

import pytest
from helpers import build, edit, jobs_in_plan, metrics_of, placed, snakemake
from leaderboard_helpers import FAKE, records_of, route_xml, write_experiment, write_routes
from scipy import stats

from paddock.errors import InputError, PaddockError
from paddock.files import write_versioned
from paddock.studies.leaderboard import launcher
from paddock.studies.leaderboard.attempts import blank_record
from paddock.studies.leaderboard.merging import merge


def routes_to_run(repository):
    return jobs_in_plan(snakemake(repository, "--dry-run", "results/Mine/done")).get("route", 0)


def test_new_routes_run_alone_and_new_weights_or_code_rerun_all(repository):
    agent = shutil.copy(FAKE / "faulty_agent.py", repository)
    write_experiment(repository, route_xml("0"), agent={"file": agent}, repetitions=2, seed=3)
    build(repository, "Mine")
    ids = [each["route_id"] for each in records_of(repository)]
    assert ids == ["RouteScenario_0_rep0", "RouteScenario_0_rep1"]
    logs = "".join(
        e.read_text() for e in repository.glob("results/Mine/steps/*/logs/evaluator.log")
    )
    assert sorted(re.findall(r"manager_seed=(\d+)", logs)) == ["3000", "3001"]
    assert metrics_of(repository, "Mine")["driving_score"] == 100
    assert routes_to_run(repository) == 0

    write_routes(repository, route_xml("1"), route_xml("0").replace("><", ">\r\n  <"))
    assert routes_to_run(repository) == 2
    edit(weights := repository.parent / "weights", "0.9", "0.8")
    assert routes_to_run(repository) == 4
    edit(weights, "0.8", "0.9")
    (newer := weights.with_name("weights_2")).write_text("0.7")
    assert routes_to_run(repository) == 4
    newer.unlink()
    edit(repository / "faulty_agent.py", "0.1 *", "0.2 *")
    assert routes_to_run(repository) == 4


@pytest.mark.parametrize(
    ("routes", "overrides", "told"),
    [
        (["0"], "evaluator.scenario_runner=leaderboard", "would skip every scenario"),
        (["0"], "evaluator.folder=.", "There is no .*leaderboard_evaluator.py"),
        (["0"], "evaluator.python=null", "no program .*venv/bin/python"),
        (["0"], "agent.model=PPO_smoke", "either file or model"),
        (["0"], "agent.file=null agent.model=CartPole_sweep", "no model of its own"),
        (["0"], "agent.file=agent.v2.py", "up to its first dot"),
        (["0"], "routes.ids=[0,7]", "has no route 7"),
        (["0", "0"], "", "several routes with the id 0"),
        ([], "", "holds no <route>"),
    ],
)
def test_bad_settings_are_refused_before_anything_starts(repository, routes, overrides, told):
    write_experiment(repository, *map(route_xml, routes))
    (repository / "agent.v2.py").touch()
    with pytest.raises(InputError, match=told):
        placed("Mine", overrides)


def test_rendering_and_carlas_release_are_in_a_routes_key(repository):
    write_experiment(repository, route_xml("0"))
    for name in ("CarlaUE4.sh", "VERSION"):
        (repository / name).write_text("0.9.15")
    variants = "", "agent.gpu=false", "site.carla.folder=."
    assert len({placed("Mine", each).plan.own[0].folder for each in variants}) == 3


def merged(repository, scores, status="Completed", skipped=()):
    """`scores` are by route, and then by repetition."""
    write_experiment(repository, route_xml("0"), route_xml("1"), repetitions=3)
    *routes, last = placed("Mine").plan.own
    for step, score in zip(routes, scores, strict=True):
        record = blank_record(status) | {"sensors": ["carla_imu"], "scenarios_skipped": skipped}
        record["error"] = "KeyError"
        record["route_id"] = "RouteScenario_{route}_rep{repetition}".format(**step.settings)
        record["scores"]["score_composed"], record["scenario_types"] = score, ["Accident"]
        write_versioned(step.folder / "record.json", 1, record)
    return merge(last).metrics


def test_the_interval_is_over_the_repetitions_means(repository):
    metrics = merged(repository, [10, 20, 60, 50, 70, 80])
    expected = stats.ttest_1samp([30, 45, 70], 0).confidence_interval()
    assert [metrics[f"driving_score_{end}"] for end in ("low", "high")] == pytest.approx(expected)


def test_no_score_is_given_if_nothing_ran_or_every_scenario_was_skipped(repository):
    for status in ("Failed - Simulation crashed", "Failed - Agent couldn't be set up"):
        with pytest.raises(PaddockError, match=r"No route ran.*KeyError"):
            merged(repository, [0] * 6, status)
    with pytest.raises(PaddockError, match="skipped every scenario"):
        merged(repository, [100] * 6, skipped=["Accident_1"])


def test_a_fork_keeps_to_its_ports_and_starts_no_server(tmp_path):
    (script := tmp_path / "fork.py").write_text(
        "import subprocess\n"
        "def find_free_port(port): return port + 1\n"
        "class LeaderboardEvaluator:\n"
        "    def find_free_port(self): return 2000\n"
        "    def start(self): return subprocess.Popen('exit 3', shell=True).wait()\n"
    )
    fork = launcher.load_evaluator(str(script), 20_003)
    evaluator = fork.LeaderboardEvaluator()
    assert (fork.find_free_port(20_000), evaluator.find_free_port()) == (20_000, 20_003)
    assert evaluator.start() == 0


def test_the_launcher_needs_only_the_standard_library():
    command = [
        sys.executable,
        "-I",
        "-S",
        "-c",
        f"import runpy; runpy.run_path({launcher.__file__!r})",
    ]
    assert subprocess.run(command).returncode == 0
