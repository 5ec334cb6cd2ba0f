"""`snakemake --profile slurm`, on a real SLURM."""

import json
import os
import re
import signal
from pathlib import Path

import psutil
import pytest
from carl_checkout import ROUTES, calls, make_checkout
from helpers import (
    build,
    digest_in,
    edit,
    events,
    is_running,
    make_lab,
    make_repository,
    metrics_of,
    paddock,
    processes_in,
    run,
    samples_done,
    snakemake_command,
    started,
    wait_until,
)
from private_cluster import output_of, require

from paddock.training.checkpoints import load_checkpoint

pytestmark = [pytest.mark.cluster, pytest.mark.usefixtures("slurm")]
SLURM = {"cores": None}
RANKS = "algo.ranks=2"
TWO_NODES = f"{RANKS} site.nodes=2 site.checkpoint_every_s=0"
MODULES = Path("/usr/share/modules")


def jobs_in(repository, rule=""):
    """All that SLURM was given, as its own records have them."""
    lines = output_of("scontrol", "show", "jobs", "--oneliner").splitlines()
    jobs = [dict(re.findall(r"(\S+?)=(.*?)(?= +\S+=|$)", line.strip())) for line in lines]
    own = [job for job in jobs if job.get("WorkDir") == str(repository)]
    return [job for job in own if job["Comment"].startswith(f"rule_{rule}")]


def finish(snakemake, repository, timeout_s=600):
    assert snakemake.wait(timeout_s) == 0, (repository / "output.txt").read_text()
    wait_until(lambda: not processes_in(repository), timeout_s=15)


def variables_of(snakemake, results, kind, process):
    [event, *_] = snakemake.until(lambda: events(results, kind, process))
    return psutil.Process(event["pid"]).environ()


def test_the_same_digest_with_a_sites_modules_and_folders(local_digest, tmp_path, monkeypatch):
    require("modulecmd")
    repository = make_repository(tmp_path / "my repository")
    results = repository / "results/PPO_smoke"
    (tmp_path / "modules").mkdir()
    (tmp_path / "modules/colour").write_text("#%Module\nsetenv COLOUR mauve\n")
    monkeypatch.setenv("MODULESHOME", str(MODULES))
    monkeypatch.setenv("MODULEPATH", str(tmp_path / "modules"))
    site = (
        f"site.modules=[colour] site.results_folder='{tmp_path}/big `disk`' "
        f"site.datasets_folder={tmp_path}/data site.scratch_folder='{tmp_path}/$SLURM_JOB_ID'"
    )
    with started(repository, overrides=site, **SLURM) as snakemake:
        inherited = variables_of(snakemake, results, "ready", "simulator-0")
        finish(snakemake, repository)

    assert digest_in(repository) == local_digest()
    assert (tmp_path / "big `disk`/PPO_smoke/model_final.pth").exists()
    assert len(list(tmp_path.glob("data/routes/*/result.json"))) == 2
    assert len(jobs_in(repository)) == 3  # Routes and publishing stay on the login node.
    [job] = jobs_in(repository, "train")
    assert (inherited["COLOUR"], inherited["TMPDIR"]) == ("mauve", f"{tmp_path}/{job['JobId']}")
    # It could use four cores for over ten minutes, which is more than the partition has.
    assert (job["NumCPUs"], job["TimeLimit"], job["Partition"]) == ("3", "00:09:00", "main")
    assert "TresPerNode" not in job and job["MinMemoryNode"].endswith("M")
    assert (
        "Nothing to be done" in run(snakemake_command(overrides=site, **SLURM), repository).stdout
    )


def test_jobs_outlive_snakemake_and_are_not_doubled(local_digest, tmp_path):
    """The training has two GPUs as well."""
    results = make_repository(tmp_path) / "results/PPO_smoke"
    site = f"{RANKS} site.slurm.gpu_partition=graphics"
    output_of("scontrol", "update", "PartitionName=main", "State=DOWN")
    with started(tmp_path, overrides=site, **SLURM) as snakemake:
        snakemake.until(lambda: len(jobs_in(tmp_path)) == 2)
        os.killpg(snakemake.pid, signal.SIGHUP)
        snakemake.wait(10)
    [rank, *_] = wait_until(lambda: events(results, "placed"), timeout_s=300)
    inherited = psutil.Process(rank["pid"]).environ()
    wait_until(lambda: jobs_in(tmp_path, "train")[0]["JobState"] == "COMPLETED", timeout_s=300)
    status = json.loads(paddock("status", "PPO_smoke", "--json", folder=tmp_path).stdout)
    states = {step["step"].partition("-")[0]: step["state"] for step in status["steps"]}
    assert (status["state"], states["train"], states["baselines"]) == (
        "running",
        "finished",
        "queued",
    )

    with started(tmp_path, overrides=site, **SLURM) as snakemake:
        snakemake.until(lambda: "Waiting for SLURM job" in (tmp_path / "output.txt").read_text())
        output_of("scontrol", "update", "PartitionName=main", "State=UP")
        finish(snakemake, tmp_path)
    assert digest_in(tmp_path) == local_digest(RANKS)
    assert sorted(job["Partition"] for job in jobs_in(tmp_path)) == ["graphics", "main", "main"]
    assert len(inherited["CUDA_VISIBLE_DEVICES"].split(",")) == 2
    assert len(events(results, "started", "learner")) == 1


def test_one_command_pretrains_tunes_and_evaluates(tmp_path):
    with started(make_lab(tmp_path), "Scored", **SLURM) as snakemake:
        finish(snakemake, tmp_path)
    assert [len(jobs_in(tmp_path, rule)) for rule in ("train", "evaluate")] == [2, 3]
    for name in ("Pay", "Tuned", "Scored"):
        assert metrics_of(tmp_path, name)["test_return"] == pytest.approx(1111, abs=0.1)
    edit(tmp_path / "lib/hundreds.py", "100", "200")
    assert (
        "as lib/hundreds.py has changed"
        in run([*snakemake_command("Scored"), "-n"], tmp_path).stdout
    )


def test_a_search_finds_the_winner_that_it_finds_on_one_machine(tmp_path):
    here, there = make_lab(tmp_path / "here"), make_lab(tmp_path / "there")
    build(here, "Peak")
    with started(there, "Peak", **SLURM) as snakemake:
        finish(snakemake, there)
    assert len(jobs_in(there, "height")) == 5 and digest_in(there, "Peak") == digest_in(
        here, "Peak"
    )
    assert len({(each / "results/Peak/best.yaml").read_text() for each in (here, there)}) == 1


def test_stop_cancels_the_jobs_which_save_first(tmp_path):
    results = make_repository(tmp_path) / "results/PPO_smoke"
    endless = "algo.total_samples=100000000 site.checkpoint_every_s=1000"
    with started(tmp_path, overrides=endless, **SLURM) as snakemake:
        snakemake.until(lambda: samples_done(results))
        assert paddock("stop", "PPO_smoke", folder=tmp_path).returncode == 0
        assert snakemake.wait(1) != 0
    assert jobs_in(tmp_path, "train")[0]["JobState"] == "CANCELLED"
    wait_until(lambda: not processes_in(tmp_path), timeout_s=5)
    [checkpoint] = results.glob("steps/train-*/model_latest_*.pth")
    assert load_checkpoint(checkpoint)["samples"] >= samples_done(results)


def test_a_deadlocked_snakemake_ends_with_its_batch_script(tmp_path):
    results = make_repository(tmp_path) / "results/CartPole"
    with started(tmp_path, "CartPole", "algo.total_samples=100000000", **SLURM) as snakemake:
        snakemake.until(lambda: events(results, "started"))
        [waiting] = [e for e in processes_in(tmp_path) if "slurm-jobstep" in e.info["cmdline"]]
        script, slurmstepd, *_ = waiting.parents()
        waiting.suspend()
        slurmstepd.suspend()  # As if it had lost sight of the job's processes.
        try:
            script.terminate()
            wait_until(lambda: not is_running(waiting.pid), timeout_s=5)
        finally:
            slurmstepd.resume()


def test_a_job_that_fails_is_not_retried_and_its_cause_is_shown(tmp_path):
    result = run(
        snakemake_command("CartPole", "env.id=Absent-v0", **SLURM), make_repository(tmp_path)
    )
    assert result.returncode != 0 and "cannot make Absent-v0" in result.stdout
    assert [(job["JobState"], job["Restarts"]) for job in jobs_in(tmp_path)] == [("FAILED", "0")]


def test_a_job_that_slurm_kills_is_reported_with_its_log(tmp_path):
    results = make_repository(tmp_path) / "results/CartPole"
    with started(tmp_path, "CartPole", **SLURM) as snakemake:
        snakemake.until(lambda: events(results, "started"))
        [job] = jobs_in(tmp_path)
        output_of("scancel", "--signal=KILL", "--full", job["JobId"])
        assert snakemake.wait(120) != 0
    told = rf"SLURM job {job['JobId']} ended as (CANCELLED|FAILED). Its log is"
    assert re.search(told, (tmp_path / "output.txt").read_text())


@pytest.mark.parametrize(
    ("site", "told"),
    [
        ("site.slurm.partition=mian", "Did you mean 'main'"),
        ("algo.ranks=4 site.nodes=4", "partition main has only 2"),
    ],
)
def test_what_cannot_be_submitted_is_refused_at_once(tmp_path, site, told):
    result = run(snakemake_command(overrides=site, **SLURM), make_repository(tmp_path))
    assert result.returncode != 0 and told in result.stdout and not jobs_in(tmp_path)


def test_doctor_shows_what_each_job_would_ask_for(tmp_path):
    site = "site.slurm.gpu_partition=graphics site.nodes=2"
    result = paddock("doctor", "PPO_paper", "--hydra", site, folder=make_repository(tmp_path))
    assert result.returncode == 1 and "Its nodes have 16000 MB" in result.stdout
    assert re.search(r"train asks graphics for 2 x \(3 cores, \d+ MB, gpu:4\)", result.stdout)


def processes_of_node(repository, name):
    found = processes_in(repository)
    return [each for each in found if each.environ().get("SLURMD_NODENAME") == name]


@pytest.mark.parametrize(
    ("victim", "number"),
    [
        ("node", signal.SIGKILL),
        ("node-0/learner", signal.SIGKILL),
        *(
            pytest.param(*fault, marks=pytest.mark.soak)
            for fault in [
                ("node", signal.SIGSTOP),
                ("node-1/learner", signal.SIGSTOP),
                ("node-1/simulator-0", signal.SIGKILL),
                ("node-0", signal.SIGKILL),
            ]
        ),
    ],
)
def test_two_nodes_recover_together(local_digest, tmp_path, victim, number):
    results = make_repository(tmp_path) / "results/PPO_smoke"
    site = f"{TWO_NODES} site.slurm.gpu_partition=graphics site.freeze_timeout_s=10"
    site += " site.scratch_folder='$SLURM_TMPDIR'"
    with started(tmp_path, overrides=site, **SLURM) as snakemake:
        second = variables_of(snakemake, results, "placed", "node-1/learner")
        first = variables_of(snakemake, results, "placed", "node-0/learner")
        snakemake.until(lambda: samples_done(results) > 6000)
        if victim == "node":
            victims = processes_of_node(tmp_path, second["SLURMD_NODENAME"])
        else:
            kind = "placed" if "learner" in victim else "started"
            victims = [psutil.Process(events(results, kind, victim)[0]["pid"])]
        for each in victims:
            each.send_signal(number)
        finish(snakemake, tmp_path)

    assert digest_in(tmp_path) == local_digest(RANKS)
    assert {first["SLURMD_NODENAME"], second["SLURMD_NODENAME"]} == {"n1", "n2"}
    assert [Path(each["TMPDIR"]).name for each in (first, second)] == [
        each["SLURMD_NODENAME"] for each in (first, second)
    ]
    assert [len(each["CUDA_VISIBLE_DEVICES"].split(",")) for each in (first, second)] == [1, 1]
    [job] = jobs_in(tmp_path, "train")
    assert (job["NumNodes"], job["Restarts"]) == ("2", "0")
    assert len(events(results, "resumed")) == (0 if "simulator" in victim else 2)


@pytest.mark.soak
def test_a_job_requeues_itself_before_its_time_limit(local_digest, tmp_path):
    results = make_repository(tmp_path) / "results/PPO_smoke"
    longer = "algo.total_samples=500000"
    site = f"{longer} {RANKS} site.nodes=2 site.slurm.partition=brief"
    with started(tmp_path, overrides=site, **SLURM) as snakemake:
        finish(snakemake, tmp_path, timeout_s=1800)
    [job] = jobs_in(tmp_path, "train")
    requeues = [each for each in events(results, "requeued") if "train" in each["step"]]
    assert int(job["Restarts"]) == len(requeues) > 0 and events(results, "resumed")
    assert not events(results, "restarted")
    assert digest_in(tmp_path) == local_digest(f"{RANKS} {longer}")


@pytest.mark.soak
def test_slurms_own_requeue_resumes_the_run(local_digest, tmp_path):
    results = make_repository(tmp_path) / "results/PPO_smoke"
    with started(tmp_path, **SLURM) as snakemake:
        snakemake.until(lambda: samples_done(results))
        node = jobs_in(tmp_path, "train")[0]["NodeList"]
        output_of("scontrol", "update", f"NodeName={node}", "State=DOWN", "Reason=lost")
        output_of("scontrol", "update", f"NodeName={node}", "State=RESUME")
        finish(snakemake, tmp_path)
    assert [job["Restarts"] for job in jobs_in(tmp_path, "train")] == ["1"]
    assert digest_in(tmp_path) == local_digest()


@pytest.mark.soak
def test_a_job_without_progress_is_not_requeued(tmp_path):
    (make_repository(tmp_path) / "stuck.py").write_text("import signal\nmake = signal.pause\n")
    overrides = "env.id=stuck:make site.slurm.partition=brief"
    result = run(snakemake_command("CartPole", overrides, **SLURM), tmp_path)
    assert result.returncode != 0 and "time limit without progress" in result.stdout
    assert [job["Restarts"] for job in jobs_in(tmp_path)] == ["0"]


def test_a_carl_checkout_runs_on_two_nodes_and_restarts_on_both(tmp_path):
    checkout, carla = make_checkout(make_repository(tmp_path))
    small = " ".join(f"groups.{each}.memory_mb=100" for each in ("server", "client", "learner"))
    overrides = (
        f"paths.checkout='{checkout}' paths.carla='{carla}' routes.folder='{checkout / ROUTES}' "
        f"values.ranks=1 values.envs_per_rank=1 site.device=cpu site.nodes=2 {small}"
    )
    with started(tmp_path, "CaRL_ppo", overrides, **SLURM) as snakemake:
        snakemake.until(lambda: len(calls(tmp_path)) == 6)
        os.kill(calls(tmp_path, "Carla")[0]["pid"], signal.SIGKILL)
        snakemake.until(lambda: len(calls(tmp_path)) == 12)
        (tmp_path / "finish").touch()
        finish(snakemake, tmp_path)
    [job] = jobs_in(tmp_path, "programs")
    assert (job["NumNodes"], job["Restarts"]) == ("2", "0")
    skips = [each["words"][8] for each in calls(tmp_path, "leaderboard")]
    assert sorted(skips) == ["False", "False", "False", "True"]
