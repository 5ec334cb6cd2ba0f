"""The leaderboard's own code, in the folder that PADDOCK_TEST_LEADERBOARD names."""

import csv
import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest
from carla_helpers import misbehave, port_of, stand_in
from helpers import alone, build, metrics_of, read, started
from leaderboard_helpers import records_of, route_xml, write_experiment

from paddock.driving.result_file import INFRACTIONS

SHORT_ROUTES = ["3", "5", "8", "9"]
AGENTS = {
    "npc": lambda folder: {"file": folder / "leaderboard/leaderboard/autoagents/npc_agent.py"},
    "exported": lambda folder: {"model": "PPO_000"},
}


@pytest.fixture
def leaderboard():
    if not (folder := os.getenv("PADDOCK_TEST_LEADERBOARD")):
        pytest.skip("PADDOCK_TEST_LEADERBOARD does not name a folder with the evaluator")
    return Path(folder).resolve()


def run_their(script, *arguments, leaderboard):
    variables = os.environ | {
        "PYTHONPATH": f"{leaderboard}/leaderboard:{leaderboard}/scenario_runner"
    }
    command = [leaderboard / "venv/bin/python", leaderboard / script, *arguments]
    subprocess.run(command, env=variables, check=True)


def check_their_tools_agree(results, leaderboard, scratch):
    ours, metrics = read(results / "records.json"), read(results / "metrics.json")
    (folder := scratch / "records").mkdir()
    shutil.copy(results / "records.json", folder)
    merged = scratch / "merged.json"
    merge = "leaderboard/scripts/merge_statistics.py", "-f", folder / "records.json", "-e", merged
    run_their(*merge, leaderboard=leaderboard)
    theirs = read(merged)
    assert (theirs["labels"], theirs["entry_status"]) == (ours["labels"], ours["entry_status"])
    values = [list(map(float, each["values"])) for each in (theirs, ours)]
    assert values[0] == pytest.approx(values[1], abs=2e-3)

    ids = {each["route_id"].split("_")[1] for each in ours["_checkpoint"]["records"]}
    routes = "".join(f'<route id="{each}" town="Town01"/>' for each in ids)
    (xml := scratch / "ids.xml").write_text(f"<routes>{routes}</routes>")
    run_their("tools/result_parser.py", "--xml", xml, "--results", folder, leaderboard=leaderboard)
    parsed = dict(each[:2] for each in csv.reader((folder / "results.csv").open()) if len(each) > 1)
    assert float(parsed["Avg. driving score"]) == pytest.approx(metrics["driving_score"], abs=1e-3)
    for key in ("collisions_vehicle", "red_light", "route_dev", "vehicle_blocked"):
        assert float(parsed[INFRACTIONS[key]]) == pytest.approx(metrics[f"{key}_per_km"], abs=1e-3)


def test_their_tools_agree_with_the_embedded_simulators_records(smoke, leaderboard, tmp_path):
    repository = alone(smoke, "PPO_smoke", tmp_path / "smoke")
    check_their_tools_agree(repository / "results/PPO_smoke", leaderboard, tmp_path)


def test_their_tools_agree_with_a_merged_result(repository, leaderboard, tmp_path):
    routes = route_xml("0"), route_xml("1", infraction="red_light"), route_xml("2", ticks=30)
    write_experiment(repository, *routes)
    build(repository, "Mine")
    check_their_tools_agree(repository / "results/Mine", leaderboard, tmp_path)


def driving(repository, but=None):
    """The folder of a route whose evaluator has ticked for a while."""
    for log in repository.glob("results/store/route-*/logs/evaluator.log"):
        folder = log.parents[1]
        is_running = folder != but and not (folder / "result.json").exists()
        if is_running and log.read_text().count("Game time") > 200:
            return folder
    return None


@pytest.mark.soak
@pytest.mark.own_network
@pytest.mark.parametrize("agent", AGENTS)
def test_it_scores_every_route_though_servers_fail(repository, leaderboard, real_data, agent):
    content = {
        "defaults": ["Leaderboard", "_self_"],
        "evaluator": {"folder": leaderboard},
        "agent": AGENTS[agent](leaderboard) | {"gpu": False},
        "routes": {"file": real_data / "routes/lb2_longest6_v2.xml", "ids": SHORT_ROUTES},
        "job": {"cores": 1, "memory_mb": 2000},
        "site": {"carla": stand_in("-mkz", f"-towns={real_data}/towns"), "freeze_timeout_s": 20},
    }
    (repository / "config/experiment/Mine.yaml").write_text(json.dumps(content, default=str))
    with started(repository, "Mine") as snakemake:
        killed = snakemake.until(lambda: driving(repository))
        misbehave(port_of(killed, "carla-0"), "crash")
        frozen = snakemake.until(lambda: driving(repository, but=killed))
        misbehave(port_of(frozen, "carla-0"), "freeze")
        assert snakemake.wait(timeout=3600) == 0, (repository / "output.txt").read_text()
    metrics = metrics_of(repository, "Mine")
    assert (metrics["routes"], metrics["routes_set_aside"], metrics["agent_failures"]) == (4, 0, 0)
    assert metrics["scenarios"] > metrics["scenarios_skipped"] and metrics["route_completion"] > 20
    for folder in (killed, frozen):
        assert read(folder / "record.json")["meta"]["attempts"] > 1
    assert len({each["route_id"] for each in records_of(repository)}) == 4
