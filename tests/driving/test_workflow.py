"""Real Snakemake, in a scratch repository. One build is shared; other runs stop early."""

import re

import pytest
from helpers import (
    build,
    events,
    is_running,
    make_repository,
    paddock,
    read,
    run,
    snakemake_command,
)
from PIL import Image
from xodr import road, write_town


def test_one_command_trains_evaluates_and_cleans_up(built):
    _, results, output = built
    metrics, manifest = read(results / "metrics.json"), read(results / "manifest.json")
    for prefix in ("", "expert_", "blind_"):
        records = read(results / f"{prefix}records.json")["_checkpoint"]["records"]
        scores = [record["scores"]["score_composed"] for record in records]
        assert len(scores) == 4
        assert metrics[f"{prefix}driving_score"] == pytest.approx(sum(scores) / 4)
        assert f">{metrics[f'{prefix}driving_score']:.1f}<" in (results / "index.html").read_text()
    assert all(isinstance(value, int | float) for value in metrics.values())
    assert manifest["digest"] == (results / "done").read_text().strip()
    assert manifest["settings"]["training"]["towns"] == ["Alder"]
    assert "torch" in manifest["packages"]
    assert Image.open(results / "drive.gif").n_frames > 10
    assert Image.open(results / "learning_curve.png").width > 500
    assert re.search(r"PPO_smoke train: .*/s .* left", output)

    [training] = results.glob("steps/train-*")
    assert list(training.glob("model_latest_*.pth")) and list(training.glob("tensorboard/events.*"))
    ready = events(results, "ready")
    assert {"simulator-0", "learner", "evaluator"} <= {event["process"] for event in ready}
    for event in ready:
        assert (results / "steps" / event["step"] / "logs" / f"{event['process']}.log").exists()
        assert not is_running(event["pid"])


@pytest.mark.soak
def test_play_films_the_drive_that_was_scored(built):
    repository, results, _ = built
    result = paddock(
        "play", "PPO_smoke", "--driver=expert", "--route=2", "--seconds=2", folder=repository
    )
    record = read(results / "expert_records.json")["_checkpoint"]["records"][2]
    assert f"driving score {record['scores']['score_composed']:.1f}" in result.stdout
    assert Image.open(results / "films/expert_route2.gif").n_frames == 7
    policy = paddock("play", "PPO_smoke", "--route=1", "--seconds=1", folder=repository)
    record = read(results / "records.json")["_checkpoint"]["records"][1]
    assert f"{record['scores']['score_composed']:.1f}  {record['status']}" in policy.stdout
    misspelt = paddock("play", "PPO_smok", folder=repository)
    assert misspelt.returncode == 1 and "Did you mean 'PPO_smoke'" in misspelt.stdout


@pytest.mark.parametrize(
    ("name", "overrides", "told"),
    [
        ("PPO_smoke", "algo.epoch=1", "Did you mean 'algo.epochs'"),
        ("PPO_smoke", "evaluation.towns=[Hazle]", "Did you mean 'Hazel'"),
        ("PPO_smok", "", "Did you mean 'PPO_smoke'"),
        ("PPO_smoke", "evaluation.routes.file='cut.xml'", "cut.xml is truncated"),
        ("PPO_smoke", "site.towns_folder=. evaluation.towns=[Mine]", "Mine.xodr is truncated"),
    ],
)
def test_bad_input_stops_the_run_before_training(tmp_path, name, overrides, told):
    repository = make_repository(tmp_path)
    (repository / "cut.xml").write_text('<routes><route id="0"')
    town = write_town(repository, road())
    town.write_text(town.read_text()[:-30])
    result = run(snakemake_command(name, overrides), repository)
    assert result.returncode != 0
    assert told in result.stdout and "Traceback" not in result.stdout
    assert not list(repository.glob("results/*/events.jsonl"))


@pytest.mark.soak
def test_ppo_000_drives_in_a_town_it_never_saw(tmp_path):
    build(make_repository(tmp_path), "PPO_000")
    metrics = read(tmp_path / "results/PPO_000/metrics.json")
    assert metrics["routes"] >= 50 and metrics["route_length_m"] >= 500
    assert metrics["driving_score"] >= 70 and metrics["route_completion"] >= 85
    assert metrics["expert_driving_score"] >= 90 and metrics["blind_driving_score"] <= 40
