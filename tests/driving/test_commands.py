"""Living with runs: changed settings, checkpoints of other runs, and the `paddock` commands."""

import json
import shutil
from types import SimpleNamespace

import pytest
import torch
from helpers import (
    build,
    copy_of,
    events,
    paddock,
    processes_in,
    read,
    report,
    run,
    samples_done,
    snakemake_command,
    started,
    wait_until,
)

from paddock.training.checkpoints import load_checkpoint


@pytest.fixture(scope="module")
def stopped(built, tmp_path_factory):
    """A long run, into which a second writer bursts, and which `paddock stop` then ends."""
    repository = copy_of(built, tmp_path_factory.mktemp("stopped"))
    results, seen = repository / "results/PPO_smoke", SimpleNamespace(repository=repository)
    longer = "algo.total_samples=100000000 site.checkpoint_every_s=1000"
    with started(repository, overrides=longer) as snakemake:
        wait_until(lambda: samples_done(results) > 32_768)
        seen.second_writer = run(snakemake_command(overrides="seed=5"), repository)
        seen.cleaning = report("clean", "--delete", "PPO_smoke", folder=repository)
        samples = samples_done(results)
        wait_until(lambda: samples_done(results) > samples)
        seen.status = report("status", "PPO_smoke", folder=repository)
        seen.stop = paddock("stop", "PPO_smoke", folder=repository)
        seen.left_over = processes_in(repository)
        seen.pid = snakemake.pid
    [seen.training] = (each for each in seen.status["steps"] if each["state"] == "running")
    seen.folder = results / "steps" / seen.training["step"]
    return seen


def test_a_second_writer_is_refused_and_harms_nothing(stopped):
    assert stopped.second_writer.returncode != 0
    assert f"Another run (pid {stopped.pid} " in stopped.second_writer.stdout
    assert stopped.cleaning["running"] == ["PPO_smoke"] and not stopped.cleaning["steps"]
    assert not stopped.status["restarts"]
    assert len(list(stopped.folder.parent.glob("train-*"))) == 2


def test_status_shows_a_run_in_progress(stopped):
    assert stopped.status["state"] == "running" and stopped.status["runner"]["pid"] == stopped.pid
    progress = stopped.training["progress"]
    left_s = (progress["total"] - progress["done"]) / progress["rate_per_s"]
    assert progress["total"] >= 1e8 and stopped.training["left_s"] == pytest.approx(left_s, abs=1)
    afterwards = paddock("status", folder=stopped.repository).stdout
    assert "PPO_smoke: stopped" in afterwards and "interrupted" in afterwards


def test_stop_saves_the_latest_update_and_leaves_nothing(stopped):
    assert stopped.stop.returncode == 0 and not stopped.left_over
    [checkpoint] = stopped.folder.glob("model_latest_*.pth")
    saved = load_checkpoint(checkpoint)["samples"]
    assert saved >= read(stopped.folder / "progress.json")["done"]


def test_going_back_finds_the_earlier_work_and_clean_deletes_the_rest(built, stopped, tmp_path):
    repository = shutil.copytree(stopped.repository, tmp_path / "copy", symlinks=True)
    results = repository / "results/PPO_smoke"
    assert "algo.total_samples 32768 -> 100000000" in (repository / "output.txt").read_text()
    assert not report("clean", folder=repository)["steps"]
    before = events(results)
    build(repository)
    assert events(results) == before
    assert (results / "done").read_text() == (built[1] / "done").read_text()

    abandoned = repository / "results/store" / stopped.folder.name
    listed = {each["folder"]: each for each in report("clean", folder=repository)["steps"]}
    size_bytes = sum(path.stat().st_size for path in abandoned.rglob("*") if path.is_file())
    assert listed[str(abandoned.relative_to(repository))]["bytes"] == size_bytes
    paddock("clean", "--delete", folder=repository)
    assert not abandoned.exists()
    assert "Nothing to be done" in build(repository)


@pytest.mark.soak
def test_a_kept_checkpoint_is_evaluated_without_training(stopped, tmp_path):
    repository = shutil.copytree(stopped.repository, tmp_path / "copy", symlinks=True)
    [checkpoint] = stopped.folder.glob("model_latest_*.pth")
    (repository / "config/experiment/Look.yaml").write_text("defaults: [PPO_smoke]")
    build(repository, "Look", f"evaluation.model={checkpoint} traffic.walkers=0")
    assert read(repository / "results/Look/metrics.json")["routes"] == 4
    assert not events(repository / "results/Look", process="learner")


@pytest.mark.soak
def test_init_from_trains_on_from_another_run(built, tmp_path):
    repository = copy_of(built, tmp_path)
    (repository / "config/experiment/On.yaml").write_text("defaults: [PPO_smoke]")
    build(repository, "On", "init_from=PPO_smoke seed=3 algo.learning_rate=1e-6")
    source, tuned = (
        load_checkpoint(repository / "results" / name / "model_final.pth")["agent"]["weights"]
        for name in ("PPO_smoke", "On")
    )
    torch.testing.assert_close(tuned, source, atol=1e-3, rtol=0)
    assert not all(map(torch.equal, tuned.values(), source.values()))
    assert paddock("verify", "On", folder=repository).returncode == 0


@pytest.mark.soak
def test_verify_rebuilds_from_the_manifest_and_finds_the_step_that_differs(
    built, tmp_path, monkeypatch
):
    """The manifest claims another seed, which must give another digest."""
    repository = copy_of(built, tmp_path)
    shutil.rmtree(repository / "config")
    manifest = read(path := repository / "results/PPO_smoke/manifest.json")
    manifest["settings"]["seed"] = 1
    path.write_text(json.dumps(manifest))
    monkeypatch.setenv("MKL_CBWR", "COMPATIBLE")
    result = paddock("verify", "PPO_smoke", "--scratch", tmp_path / "scratch", folder=repository)
    rebuilt = read(tmp_path / "scratch/results/PPO_smoke/manifest.json")
    assert result.returncode == 1 and rebuilt["digest"] != manifest["digest"]
    verdict = result.stdout.partition("PPO_smoke differs")[2]
    assert "train-" in verdict and "baselines-" not in verdict
    assert "hardware.MKL_CBWR None -> COMPATIBLE" in verdict


@pytest.mark.soak
def test_verify_confirms_an_untouched_result(built):
    result = paddock("verify", "PPO_smoke", "--cores=1", folder=built[0])
    assert result.returncode == 0 and "PPO_smoke is verified" in result.stdout


@pytest.mark.parametrize("command", ["status", "stop", "clean", "verify"])
def test_an_unknown_experiment_is_named(built, command):
    result = paddock(command, "PPO_smok", folder=built[0])
    assert result.returncode == 1 and "Did you mean 'PPO_smoke'" in result.stdout
