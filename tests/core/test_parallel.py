"""The parallel map, on real workers and real MPI ranks."""

import time
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest
from helpers import events, family_of, read, wait_until
from toy_maps import TASKS, toy_step

from paddock.config.settings import SiteSettings
from paddock.errors import InputError
from paddock.runtime.parallel.job import work_in_parallel
from paddock.runtime.parallel.plan import parallel_needs
from paddock.runtime.process import ProcessFailed

WORKERS, RANKS = {"workers": 2}, {"mpi": {"ranks": 3}}
SQUARES = [[n**2, (n + 1) ** 2, (n + 2) ** 2] for n in range(TASKS)]
both = pytest.mark.parametrize("site", [WORKERS, RANKS], ids=["workers", "ranks"])


def answers_of(step):
    answers = read(step.folder / "answers.json")
    assert [each["row"] for each in answers] == SQUARES
    return answers


def test_one_worker_is_the_driver_itself(tmp_path):
    work_in_parallel(step := toy_step(tmp_path, {"workers": 1}))
    [lead] = events(tmp_path, "started")
    assert {each["pid"] for each in answers_of(step)} == {lead["pid"]}


@both
def test_a_slow_task_holds_up_no_other_and_the_idle_do_not_spin(tmp_path, site):
    step = toy_step(tmp_path, {**site, "freeze_timeout_s": 1}, fault="slow")
    (step.folder / "hold").touch()
    with ThreadPoolExecutor() as threads:
        job = threads.submit(work_in_parallel, step)
        try:
            wait_until(lambda: len(list(step.folder.glob("done-*"))) == TASKS - 1)
            started = events(tmp_path, "started")
            family = [psutil.Process(pid) for each in started for pid in family_of(each["pid"])]
            before_s, start_s = [sum(each.cpu_times()[:2]) for each in family], time.monotonic()
            wait_until(lambda: time.monotonic() > start_s + 1.5)  # Longer than a freeze.
            used_s = [sum(e.cpu_times()[:2]) - s for e, s in zip(family, before_s, strict=True)]
        finally:
            (step.folder / "hold").unlink()
        job.result()
    assert max(used_s) < 0.3
    slow, *rest = (each["pid"] for each in answers_of(step))
    assert slow not in rest and not events(tmp_path, "failed")


@both
@pytest.mark.parametrize(
    "fault",
    [
        "abort",
        "deadlock",
        *(pytest.param(each, marks=pytest.mark.soak) for each in ("exit", "exception", "suspend")),
    ],
)
def test_a_worker_or_rank_that_fails_costs_no_answer(tmp_path, site, fault):
    # A worker that hangs in its very first task is held to the limit for starting.
    limits = {"freeze_timeout_s": 1, "startup_timeout_s": 20}
    work_in_parallel(step := toy_step(tmp_path, site | limits, fault=fault))
    answers_of(step)
    assert (step.folder / "struck").exists()
    if site is RANKS:
        assert [each["process"] for each in events(tmp_path, "restarted")] == ["ranks"]
        log = (step.folder / "logs/ranks.log").read_text()
        assert ("was frozen for 1 s" in log) == (fault in ("deadlock", "suspend"))
    else:
        assert not events(tmp_path, "failed", "lead")


@both
@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ("always", r"(?s)toy_maps\.py.*ZeroDivisionError: in task 0"),
        ("cannot start", "cannot go on. There is no such robot."),
        pytest.param("bad input", "cannot go on. Task 0 names no robot.", marks=pytest.mark.soak),
    ],
)
def test_an_exception_in_a_task_ends_the_job_with_its_cause(tmp_path, site, fault, cause):
    with pytest.raises(ProcessFailed, match=cause):
        work_in_parallel(toy_step(tmp_path, {**site, "restarts": 0}, fault=fault))


def test_a_launcher_of_another_mpi_is_found_out(tmp_path, monkeypatch):
    (alien := tmp_path / "mpiexec").write_text('#!/bin/sh\nshift 2\nexec "$@"\n')
    alien.chmod(0o755)
    monkeypatch.setattr("paddock.runtime.parallel.job.find_mpiexec", lambda: str(alien))
    with pytest.raises(ProcessFailed, match="3 ranks were started, but MPI sees 1"):
        work_in_parallel(toy_step(tmp_path, RANKS))


def test_local_workers_need_no_mpi(monkeypatch):
    monkeypatch.setattr("importlib.util.find_spec", lambda name: None)
    assert parallel_needs(SiteSettings(workers=4), tasks=3, cpu_minutes=1).cores == 3
    with pytest.raises(InputError, match=r"site\.mpi\.ranks.*pip install mpi4py"):
        parallel_needs(SiteSettings.parse(RANKS), tasks=3, cpu_minutes=1)
