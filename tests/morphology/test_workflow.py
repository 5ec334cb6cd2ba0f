"""The study through Snakemake."""

import contextlib
import csv
import os
import random
import shutil
import signal
import subprocess

import mujoco
import pytest
from helpers import (
    BIN,
    alone,
    build,
    digest_in,
    events,
    make_repository,
    paddock,
    read,
    run,
    started,
    stored,
    wait_until,
)
from PIL import Image

from paddock.algos.agent import Agent
from paddock.runtime.progress import read_progress

NAME = "EVO_smoke"
soak = pytest.mark.soak


@pytest.fixture
def repository(tmp_path, monkeypatch):
    monkeypatch.setenv("MUJOCO_GL", "disable")
    monkeypatch.delenv("DISPLAY", raising=False)
    return make_repository(tmp_path / "my repository")


def test_an_evolution_leaves_the_originals_folders_and_its_pictures(smoke, tmp_path):
    results = (repository := alone(smoke, NAME, tmp_path)) / "results" / NAME
    ids = ["000-000", "000-001", "000-002", "000-003", "001-000", "001-001", "002-000", "002-001"]
    for folder in ("xml", "unimal_init", "images", "models", "rewards", "metadata"):
        assert sorted(path.stem for path in (results / folder).iterdir()) == ids
    child = read(results / "metadata/001-001.json")
    assert child["lineage"] == f"{child['parent']}/001-001" and child["parent"] in ids[:4]
    model = mujoco.MjModel.from_xml_path(str(results / "xml/001-001.xml"))
    assert Agent.load(results / "models/001-001.pt").action_space.shape == (model.nu,)

    metrics, records = read(results / "metrics.json"), read(results / "records.json")
    [again], champion = records["retrained"]["best"], records["champion"]
    fitness = {each: read(results / f"metadata/{each}.json")["fitness"] for each in ids}
    assert champion == again["id"] == max(fitness, key=fitness.get)
    assert metrics["champion_fitness"] == again["fitness"] != fitness[champion]
    rows = list(csv.DictReader((results / "bodies.csv").read_text().splitlines()))
    assert [row["id"] for row in rows] == ids
    assert metrics["founder_stable_percent"] == 25 * sum(int(row["stable"]) for row in rows[:4])
    assert metrics["transfer_escape_fitness"] == records["transfer"]["escape"][0]["fitness"]
    assert read(results / "generation_1.json")["best_fitness"] == max(map(fitness.get, ids[4:6]))
    for name in ("fitness", "lineage", "gallery", "baldwin", "mechanics"):
        assert len(Image.open(results / f"{name}.png").getcolors(10**6)) > 50
    for name in ("champion.gif", f"videos/{champion}_escape.gif"):
        assert Image.open(results / name).n_frames > 3

    filmed = paddock("play", NAME, "--body", "001-001", folder=repository).stdout
    assert f"001-001_episode1.gif  fitness {child['episode_fitness'][1]:.1f}" in filmed
    assert "go from 000-000" in paddock("play", NAME, "--body", "7", folder=repository).stdout


def test_the_champion_is_chosen_by_retraining_and_scored_on_another(smoke, tmp_path):
    results = (repository := alone(smoke, NAME, tmp_path)) / "results" / NAME
    build(repository, NAME, "retraining.best=2 transfer.tasks=[]")
    fitness = {path.stem: read(path)["fitness"] for path in results.glob("metadata/*")}
    records = read(results / "records.json")
    again = {each["id"]: each["fitness"] for each in records["retrained"]["best"]}
    [scored], champion = records["retrained"]["champion"], records["champion"]
    assert list(again) == sorted(fitness, key=fitness.get, reverse=True)[:2]
    assert champion == scored["id"] == max(again, key=again.get)
    assert read(results / "metrics.json")["champion_fitness"] == scored["fitness"]
    assert scored["fitness"] not in (again[champion], fitness[champion])


def test_a_killed_lifetime_changes_no_bit(repository):
    overrides = "evolution.founders=2 algo.total_samples=6144 site.checkpoint_every_s=0"
    target = f"results/{NAME}/generation_0.json"
    command = [BIN / "snakemake", "--cores", "1", target, "--config", f"hydra={overrides}"]
    assert run(command, repository).returncode == 0
    [step] = (each for each in stored(repository, "lifetimes") if (each / "result.json").exists())
    digest = read(step / "result.json")["digest"]
    shutil.rmtree(step)
    with subprocess.Popen(command, cwd=repository) as snakemake:
        wait_until(lambda: list(step.glob("*/model_latest_*.pth")))
        os.kill(events(step, "ready")[0]["pid"], signal.SIGKILL)
        assert snakemake.wait(300) == 0
    assert events(step, "resumed") and read(step / "result.json")["digest"] == digest


@soak
def test_one_digest_on_any_cores_in_stages_and_with_lifetimes_killed(repository, tmp_path):
    build(calm := make_repository(tmp_path / "calm"), NAME, cores=1)
    results, rng, killed = repository / "results" / NAME, random.Random(0), {}
    target = f"results/{NAME}/generation_0.json"
    assert run([BIN / "snakemake", "--cores", "2", target], repository).returncode == 0
    assert len(events(results, "started")) == 2
    assert "000-00" in paddock("play", NAME, "--seconds", 1, folder=repository).stdout
    founders = {path: path.stat().st_mtime_ns for path in results.glob("steps/*/metadata/*")}

    def kill_each_once():
        for event in events(results, "ready", "lifetimes")[2:]:
            progress = read_progress(results / "steps" / event["step"])
            due = killed.setdefault(event["step"], rng.uniform(0.1, 0.7))
            if due and progress and progress.done > due * progress.total:
                killed[event["step"]] = None
                with contextlib.suppress(ProcessLookupError):
                    os.kill(event["pid"], signal.SIGKILL)
        return (results / "done").exists()

    with started(repository, NAME, "site.checkpoint_every_s=0") as snakemake:
        snakemake.until(kill_each_once)
        assert snakemake.wait(60) == 0
    assert len(events(results, "restarted")) >= 4 and events(results, "resumed")
    assert digest_in(repository, NAME) == digest_in(calm, NAME)

    further = [f"results/{NAME}/generation_3.json", "--config", "hydra=evolution.generations=3"]
    assert run([BIN / "snakemake", "--cores", "2", *further], repository).returncode == 0
    assert not (results / "done").exists()
    build(repository, NAME, "evolution.generations=3")
    assert len(list(results.glob("metadata/*"))) == 10
    assert founders == {path: path.stat().st_mtime_ns for path in founders}
    build(repository, NAME)
    assert len(list(results.glob("metadata/*"))) == 8
    assert digest_in(repository, NAME) == digest_in(calm, NAME)


@soak
def test_failed_bodies_stop_no_run_in_the_hardest_world(repository):
    results = repository / "results" / NAME
    gears = "bodies.gears=[150,150,150,150,150,150,150,1e13] bodies.founder_limbs=[2,4]"
    output = build(repository, NAME, f"world=MVT evolution.founders=6 {gears}")
    failed = {path.stem for path in results.glob("error_metadata/*")}
    assert 0 < len(failed) == read(results / "metrics.json")["bodies_failed"]
    assert "has failed. MuJoCo warned" in output
    assert not failed & {read(path)["parent"] for path in results.glob("unimal_init/*")}
    assert not (repository / "MUJOCO_LOG.TXT").exists()


@soak
def test_a_late_generation_of_a_long_chain_is_a_target(repository):
    command = [BIN / "snakemake", "-n", f"results/{NAME}/generation_400.json"]
    result = run([*command, "--config", "hydra=evolution.generations=400"], repository)
    assert result.returncode == 0, result.stdout[-3000:]
