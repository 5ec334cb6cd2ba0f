"""Every way in which the evaluator can end, through Snakemake and the fake evaluator."""

import csv
import subprocess
from types import SimpleNamespace

import pytest
from helpers import build, metrics_of, processes_in, read, run, snakemake_command
from leaderboard_helpers import FAKE, records_of, route_xml, write_experiment

from paddock.config.settings import SiteSettings
from paddock.studies.leaderboard.attempts import Attempts

COUNTS, IS_RETRIED = range(1, 2), range(2, 4)
CRASHED = "Failed - Simulation crashed"
# By the route's id: what is special about it, its status, and the attempts that it takes.
ROWS = {
    "kills": ({"scenarios": ["SignalizedJunctionLeftTurn"]}, "Perfect", COUNTS),
    "no_sensors": ({"infraction": "collisions_vehicle"}, "Completed", COUNTS),
    "blocked": ({}, "Failed - Agent got blocked", COUNTS),
    "deviates": ({}, "Failed - Agent deviated from the route", COUNTS),
    "late": ({"ticks": 30}, "Failed - Agent timed out", COUNTS),
    "setup_raises": ({}, "Failed - Agent couldn't be set up", COUNTS),
    "step_raises": ({}, "Failed - Agent crashed", COUNTS),
    "step_hangs": ({}, "Failed - Agent crashed", COUNTS),
    "deadlocks": ({}, "Failed - Agent crashed", COUNTS),
    "saves_slowly": ({}, "Perfect", COUNTS),
    "mislabelled": ({"mislabels": 1}, "Failed - Agent crashed", COUNTS),
    "forbidden_sensor": ({}, "Failed - Agent's sensors were invalid", COUNTS),
    **dict.fromkeys(
        ["SIGINT", "SIGTERM", "gpu_is_full", "server_dies", "server_freezes", "tick_hangs"],
        ({}, "Perfect", IS_RETRIED),
    ),
    "scenario_raises": ({"scenarios": ["ControlLoss"]}, CRASHED, [3]),
    "unknown_town": ({"town": "Town99"}, CRASHED, [3]),
}


def test_only_the_machinerys_failures_are_retried_and_every_route_counts(repository):
    with subprocess.Popen(["sleep", "600"]) as bystander:
        try:
            write_experiment(
                repository,
                *(route_xml(name, **row[0]) for name, row in ROWS.items()),
                site={"freeze_timeout_s": 4, "restarts": 2, "stop_timeout_s": 0.5},
                variables={"BYSTANDER": bystander.pid},
                evaluator={"timeout_s": 8},
            )
            told = build(repository, "Mine")
            assert bystander.poll() is None
        finally:
            bystander.kill()
    records = dict(zip(ROWS, records_of(repository), strict=True))
    assert {name: each["status"] for name, each in records.items()} == {
        name: row[1] for name, row in ROWS.items()
    }
    assert [name for name, e in records.items() if e["meta"]["attempts"] not in ROWS[name][2]] == []
    results, metrics = repository / "results/Mine", metrics_of(repository, "Mine")
    restarts = " ".join(read(results / "manifest.json")["restarts"])
    assert "hung in a tick" in restarts

    scores = [each["scores"]["score_composed"] for each in records.values()]
    assert scores[-2:] == [0, 0] and scores[:2] == [100, 60]
    assert metrics["driving_score"] == pytest.approx(sum(scores) / 20, abs=1e-5)
    assert metrics["success_rate"] == pytest.approx(100 * 8 / 20)
    assert metrics["success_rate_overtaking"] == pytest.approx(100 * 7 / 18)
    counts = "routes", "routes_set_aside", "agent_failures", "scenarios", "scenarios_skipped"
    assert list(map(metrics.get, counts)) == [20, 2, 5, 17, 1]
    assert read(results / "records.json")["entry_status"] == "Rejected"
    assert len(list(csv.DictReader((results / "tables/routes.csv").open()))) == 20
    assert "2 of 20 drives were set aside" in " ".join(told.split())
    assert told.partition("--forcerun")[2].count("/outputs/result.json") == 7
    assert "KeyError: 'weights'" in told and "not found" in records["unknown_town"]["error"]
    assert "Simulation crashed' (" in records["scenario_raises"]["error"]
    saved = {read(e / "record.json")["route_id"]: e for e in results.glob("steps/route-*")}
    assert (saved["RouteScenario_SIGINT_rep0"] / "output.1/steps.txt").exists()
    assert len((saved["RouteScenario_late_rep0"] / "output/steps.txt").read_text().split()) == 30
    assert not processes_in(FAKE) and not processes_in(FAKE.parent / "carla_stand_in")


def test_a_slow_agent_is_left_alone_only_while_its_server_answers(tmp_path):
    for answers in (True, False):
        server = SimpleNamespace(answers=lambda answers=answers: answers)
        attempts = Attempts(tmp_path, tmp_path / "output", server, SiteSettings(), timeout_s=300)
        assert bool(attempts.ailment("agent 1", silent_s=100)) != answers


@pytest.mark.parametrize(
    ("settings", "told"),
    [
        ({"site": {"carla": {"folder": ".", "script": "agent.txt"}}}, "carla-0 exited"),
        ({"agent": {"file": "broken.py"}}, "cannot be imported. ModuleNotFoundError"),
    ],
    ids=["no server", "no agent"],
)
def test_a_broken_set_up_gives_no_score_and_stores_none(repository, settings, told):
    (repository / "broken.py").write_text("import no_such_package")
    settings["site"] = {"restarts": 1, **settings.get("site", {})}
    write_experiment(repository, route_xml("0"), **settings)
    result = run(snakemake_command("Mine"), repository)
    assert result.returncode != 0 and told in result.stdout
    assert not list(repository.glob("results/store/route-*/result.json"))
