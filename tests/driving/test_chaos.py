"""Whatever is killed or frozen, and whenever, PPO_smoke ends in the same digest."""

import contextlib
import itertools
import os
import random
import shutil
import signal
import subprocess
import time
from signal import SIGINT, SIGKILL, SIGSTOP, SIGTERM

import psutil
import pytest
from helpers import (
    build,
    copy_of,
    events,
    is_running,
    make_repository,
    paddock,
    processes_in,
    python,
    samples_done,
    started,
    wait_until,
)

from paddock.store.locks import LOCK_FILE, holder

SAMPLES, SAMPLES_PER_UPDATE, FREEZE_TIMEOUT_S = 32_768, 2048, 4
HEALED = ("simulator", "learner", "evaluator")
FAULTS = [
    ("simulator", SIGKILL),
    ("learner", SIGSTOP),
    ("snakemake", SIGKILL),
    ("simulator", SIGSTOP),
    ("learner", SIGKILL),
    ("supervisor", SIGKILL),
    ("supervisor", SIGSTOP),
    ("snakemake", SIGSTOP),
]
POLITE_OR_LATE = [
    ("terminal", SIGINT),
    ("snakemake", SIGTERM),
    ("supervisor", SIGTERM),
    ("learner", SIGTERM),
    ("evaluator", SIGKILL),
    ("evaluator", SIGSTOP),
]
TRIALS = [
    pytest.param(seed, *fault, id=f"{seed}-{fault[0]}-{fault[1].name}")
    for seed, fault in enumerate(
        [*itertools.islice(itertools.cycle(FAULTS), 32), *POLITE_OR_LATE * 2]
    )
]


def candidates(victim, snakemake, results):
    if victim in ("snakemake", "terminal"):
        return [snakemake.pid]
    if victim == "supervisor":
        return [job.pid for job in psutil.Process(snakemake.pid).children() if job.children()]
    return [each["pid"] for each in events(results, "started") if victim in each["process"]]


def strike(rng, victim, number, snakemake, results):
    """At a random moment of start-up, training or evaluation. Returns the pid that it hit."""
    phases = {
        "start-up": lambda: events(results, "started", "learner"),
        "training": lambda: samples_done(results) >= samples,
        "evaluation": lambda: events(results, "started", "evaluator"),
    }
    choices = ["start-up", *["training"] * 3, *["evaluation"] * (victim not in HEALED)]
    phase = "evaluation" if victim == "evaluator" else rng.choice(choices)
    samples = rng.uniform(1, 0.5 * SAMPLES)
    wait_until(phases[phase])
    # This is chance, and no wait. Importing torch alone outlasts it.
    time.sleep(rng.uniform(0, 0.05 if phase == "training" else 0.8))
    pid = rng.choice(list(filter(is_running, candidates(victim, snakemake, results))))
    (os.killpg if victim == "terminal" else os.kill)(pid, number)
    return pid


def assert_nothing_remains(repository):
    """No process means no listening socket."""
    wait_until(lambda: not processes_in(repository), timeout_s=5)
    assert not any(holder(file.parent) for file in repository.glob(f"results/**/{LOCK_FILE}"))


@contextlib.contextmanager
def namesake():
    command = [*python("import signal; signal.pause()"), "-m", "paddock.envs.worker", "snakemake"]
    with subprocess.Popen(command) as bystander:
        try:
            yield
            assert bystander.poll() is None
        finally:
            bystander.kill()


def test_one_kill_of_each_kind_of_process_changes_no_bit(built, tmp_path):
    """All in one run, which keeps only the routes and baselines of the undisturbed one."""
    results = (repository := copy_of(built, tmp_path)) / "results/PPO_smoke"
    for link in [*results.glob("steps/train-*"), *results.glob("steps/evaluate-*")]:
        shutil.rmtree(link.resolve())
    shutil.rmtree(results)

    def kill(victim, once):
        snakemake.until(once)
        os.kill(list(filter(is_running, candidates(victim, snakemake, results)))[-1], SIGKILL)

    def after_more_training():
        so_far = samples_done(results)
        return lambda: samples_done(results) > so_far

    site = "site.checkpoint_every_s=0"
    with namesake(), started(repository, overrides=site) as snakemake:
        for victim in ("simulator", "learner", "supervisor"):
            kill(victim, after_more_training())
        assert snakemake.wait(60) != 0
        assert_nothing_remains(repository)
    with started(repository, overrides=site) as snakemake:
        kill("snakemake", lambda: len(events(results, "resumed")) == 2)
        assert_nothing_remains(repository)
    with started(repository, overrides=site) as snakemake:
        kill("evaluator", lambda: events(results, "started", "evaluator"))
        assert snakemake.wait(120) == 0
    replaced = [each["process"].partition("-")[0] for each in events(results, "restarted")]
    assert replaced == list(HEALED) and len(events(results, "resumed")) == 3
    assert (results / "done").read_text() == (built[1] / "done").read_text()


@pytest.mark.soak
@pytest.mark.parametrize(("seed", "victim", "number"), TRIALS)
def test_a_fault_changes_no_bit_and_leaves_nothing(built, tmp_path, seed, victim, number):
    rng, results = random.Random(seed), make_repository(tmp_path) / "results/PPO_smoke"
    site = (
        f"site.workers={rng.choice([1, 2, 4])} site.freeze_timeout_s={FREEZE_TIMEOUT_S} "
        f"site.checkpoint_every_s={rng.choice([0, 0.2, 10]) if seed > 2 else 0}"
    )
    with namesake(), started(tmp_path, overrides=site, cores=rng.choice([2, 2, 1])) as snakemake:
        pid = strike(rng, victim, number, snakemake, results)
        saved = [int(path.stem[-9:]) for path in results.glob("steps/*/model_latest_*.pth")]
        survives = victim in HEALED
        if number == SIGSTOP and not survives:
            # Nothing watches the watchers, so a person thaws them or kills them.
            time.sleep(FREEZE_TIMEOUT_S + 1)
            survives = rng.random() < 0.5
            os.kill(pid, signal.SIGCONT if survives else SIGKILL)
        status = snakemake.wait(timeout=120)
        assert_nothing_remains(tmp_path)

    assert (status == 0) == survives, (tmp_path / "output.txt").read_text()
    replaced = [each["replaces"] for each in events(results, "restarted")]
    assert replaced == [pid] * (victim in HEALED)
    if not survives:
        build(tmp_path)
    assert (results / "done").read_text() == (built[1] / "done").read_text()
    # Starting afresh would give the same digest.
    if saved and len(events(results, "ready", "learner")) > 1:
        assert events(results, "resumed")[0]["done"] >= max(saved) * SAMPLES_PER_UPDATE


@pytest.mark.soak
@pytest.mark.parametrize(("cores", "workers"), list(itertools.product([1, 2], [1, 2, 4])))
def test_the_digest_does_not_depend_on_cores_or_workers(built, tmp_path, cores, workers):
    build(make_repository(tmp_path), overrides=f"site.workers={workers}", cores=cores)
    results = tmp_path / "results/PPO_smoke"
    assert sum("simulator" in each["process"] for each in events(results, "started")) == workers
    assert (results / "done").read_text() == (built[1] / "done").read_text()


@pytest.mark.soak
def test_two_experiments_run_side_by_side(built, tmp_path):
    (make_repository(tmp_path) / "config/experiment/Twin.yaml").write_text("defaults: [PPO_smoke]")
    with started(tmp_path, "Twin") as twin:
        build(tmp_path)
        assert twin.wait(timeout=120) == 0
    for name in ("PPO_smoke", "Twin"):
        assert (tmp_path / "results" / name / "done").read_text() == (built[1] / "done").read_text()


@pytest.mark.soak
def test_a_full_disk_stops_the_run_which_later_resumes(built, tmp_path):
    results = make_repository(tmp_path) / "results/PPO_smoke"
    with started(tmp_path, overrides="site.checkpoint_every_s=0") as snakemake:
        wait_until(lambda: samples_done(results) > SAMPLES / 4)
        learner = psutil.Process(events(results, "started", "learner")[0]["pid"])
        learner.rlimit(psutil.RLIMIT_FSIZE, (100_000, 100_000))
        assert snakemake.wait(timeout=120) != 0
        assert_nothing_remains(tmp_path)
    assert "no room on the disk" in (tmp_path / "output.txt").read_text()
    assert "no room on the disk" in paddock("status", folder=tmp_path).stdout
    build(tmp_path)
    assert events(results, "resumed") and not events(results, "restarted")
    assert (results / "done").read_text() == (built[1] / "done").read_text()


@pytest.mark.soak
def test_a_damaged_checkpoint_costs_time_and_no_bits(built, tmp_path):
    results = make_repository(tmp_path) / "results/PPO_smoke"
    with started(tmp_path, overrides="site.checkpoint_every_s=0") as snakemake:
        wait_until(lambda: samples_done(results) > SAMPLES / 4)
        snakemake.kill()
        assert_nothing_remains(tmp_path)
    newest = max(results.glob("steps/train-*/model_latest_*.pth"))
    newest.write_bytes(newest.read_bytes()[:5000])
    assert f"{newest.name} is damaged" in build(tmp_path)
    assert (results / "done").read_text() == (built[1] / "done").read_text()
