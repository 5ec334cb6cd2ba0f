"""`paddock list`, `compare`, `status` and `bundle`, how a command ends, and its forecast."""

import os
import signal
import stat
import zipfile
from dataclasses import replace
from pathlib import Path

import pytest
from helpers import (
    alone,
    build,
    edit,
    jobs_in_plan,
    make_lab,
    paddock,
    placed,
    read,
    report,
    run,
    snakemake_command,
    started,
)
from invented_runs import write_experiment

import paddock as library
from paddock.errors import InputError
from paddock.files import write_json
from paddock.planning.rates import MeasuredRates
from paddock.report.bundle import Bundle
from paddock.report.differences import draw_curves
from paddock.report.members import finished_member
from paddock.report.status import read_statuses
from paddock.report.status_text import format_overview, format_status
from paddock.report.studies import STUDIES
from paddock.store.builds import experiment_folders, note_as_latest
from paddock.store.steps import Result


@pytest.fixture
def lab(tmp_path, monkeypatch):
    monkeypatch.chdir(folder := make_lab(tmp_path / "lab"))
    monkeypatch.syspath_prepend(folder)
    return folder


def unpacked(archive, folder):
    with zipfile.ZipFile(archive) as opened:
        for each in opened.infolist():
            assert stat.S_ISREG(each.external_attr >> 16) and ".." not in each.filename
            assert each.filename.startswith(f"{archive.stem}/")
        opened.extractall(folder)
    return folder / archive.stem


def test_two_results_are_listed_compared_and_one_verifies_from_its_bundle(lab, tmp_path):
    Path("secret.txt").write_text("It is not used.")
    Path("config/site/local.yaml").write_text("slurm: {account: my-own-account}")
    build(lab, "Sums")
    edit(Path("bonus.txt"), Path("bonus.txt").read_text(), "5")
    write_experiment("Twice", "defaults: [Sums]")
    build(lab, "Twice", "factor=2")

    old, new = report("list", folder=lab)["experiments"]
    assert (old["state"], new["state"], new["metric"]) == ("stale", "done", "scaled")
    assert new["score"] == read(lab / "results/Twice/metrics.json")["scaled"] != old["score"]
    found = report("compare", "Sums", "Twice", folder=lab)
    assert found["settings"] == {"factor": [1, 2]} and list(found["code"]) == ["bonus.txt"]
    assert found["metrics"]["scaled"] == [old["score"], new["score"]]

    with pytest.raises(InputError, match=r"bonus\.txt changed after Sums ran"):
        Bundle(finished_member("Sums"))
    told = report("bundle", "Twice", "--output", tmp_path / "Twice.zip", folder=lab)
    assert {"bonus.txt", "sums.py", "lib/hundreds.py"} <= set(told["included"])
    copy = unpacked(tmp_path / "Twice.zip", tmp_path / "elsewhere")
    lab.rename(tmp_path / "gone")
    files = [each for each in copy.rglob("*") if each.is_file()]
    assert not any(b"my-own-account" in each.read_bytes() for each in files)
    assert not (copy / "secret.txt").exists()
    assert "is verified" in paddock("verify", "Twice", folder=copy).stdout


def test_a_bundles_policy_is_scored_again_without_training(smoke, tmp_path, monkeypatch):
    monkeypatch.chdir(alone(smoke, "PPO_smoke", tmp_path / "own"))
    Bundle(member := finished_member("PPO_smoke")).write(tmp_path / "PPO_smoke.zip")
    assert draw_curves(member, member, tmp_path) == [tmp_path / "PPO_smoke_training.png"]
    copy = unpacked(tmp_path / "PPO_smoke.zip", tmp_path / "elsewhere")
    assert library.Agent.load(copy / "results/PPO_smoke/model_final.pth")
    planned = run([*snakemake_command(overrides="evaluation.seed=1"), "-n"], copy).stdout
    assert jobs_in_plan(planned) == {"evaluate": 1, "baselines": 1, "publish": 1}


def test_every_metric_of_the_smoke_suite_is_one_that_its_study_knows(smoke):
    for path in smoke[0].glob("results/*_smoke/manifest.json"):
        if known := STUDIES[read(path)["settings"]["study"]].metrics:
            for name in read(path.with_name("metrics.json")):
                known.require("sweep.metric", name)


def test_the_status_of_many_runs_fits_a_screen(lab):
    target = placed("CartPole", f"sweep.seeds={list(range(40))}".replace(" ", ""))
    for each in target.members:
        note_as_latest(each.build)
        each.plan.own[0].save()
        each.plan.own[0].error_file.write_text("It broke.\n" + "| A line of its log.\n" * 40)
    statuses = read_statuses(experiment_folders())
    texts = [*map(format_status, statuses[:2]), format_overview(statuses)]
    assert all(len(each.splitlines()) <= 24 for each in texts)
    assert "Runs: 40 failed" in texts[0] and "It broke." in texts[1] and "(32)" in texts[2]


def test_ctrl_c_ends_with_how_to_resume_and_a_failure_with_its_cause(lab):
    Path("hold").touch()
    with started(lab, "Sums", "divisor=0") as snakemake:
        snakemake.until(lambda: list(lab.glob("results/store/add-*/attempts.txt")))
        os.killpg(snakemake.pid, signal.SIGINT)
        assert snakemake.wait(timeout=60) != 0
    told = Path("output.txt").read_text()
    command = "snakemake --cores 2 results/Sums/done --config hydra=divisor=0"
    resume = f"Stopped. To resume, repeat the command: {command}"
    assert told.rstrip().endswith(resume) and "Error" not in told, told
    Path("hold").unlink()
    told = run(snakemake_command("Sums", "divisor=0"), lab).stdout
    assert (
        "ZeroDivisionError" in told.rstrip().splitlines()[-1]
        and "WorkflowError" not in told
        and "CalledProcessError" not in told
    )


def test_a_forecast_learns_from_the_most_similar_earlier_step(lab):
    def training(overrides):
        return placed("CartPole", overrides).plan.own[0]

    def ran(overrides, factor):
        step = training(overrides)
        minutes = replace(step.needs, correction=factor).expected_core_minutes
        write_json(step.folder / "cost.json", {"format": 1, "shifts": [[0, 30 * minutes, 2]]})
        step.finish(Result("digest"))

    def correction(overrides):
        return MeasuredRates().applied_to(training(overrides)).needs.correction

    assert correction("seed=5") == 1
    ran("seed=1", 4)
    ran("seed=1 algo.epochs=50", 12)
    assert correction("seed=5 algo.total_samples=900000") == pytest.approx(4, rel=0.02)
    assert correction("algo.epochs=50") == pytest.approx(12, rel=0.02)
    assert correction("algo=sac") == correction("env.id=Acrobot-v1") == 1
    slower = MeasuredRates().applied_to(training("seed=5")).needs
    assert slower.time_limit_min > training("seed=5").needs.time_limit_min
