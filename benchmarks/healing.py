"""What failures and long runs cost, measured from outside on PPO_000's real training job."""

import contextlib
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import median

import numpy as np
import psutil
from common import CORES, Figure, plan_driving, with_workers

from paddock.algos.training import Training
from paddock.runtime.job import PARENT_VARIABLE
from paddock.runtime.progress import read_progress
from paddock.store.events import Event, read_events
from paddock.store.steps import Step
from paddock.training.checkpointer import Checkpointer
from paddock.training.ranks import Ranks

_KILL_EVERY_S, _AFTERMATH_S, _POLL_S = 20.0, 5.0, 0.02
_LONGER = 10


class _Job:
    def __init__(self, step: Step, process: subprocess.Popen) -> None:
        self.step, self._process = step, process

    def goes_on_for(self, duration_s: float) -> bool:
        """Waits that long, or until the last update is done."""
        time.sleep(duration_s)
        if self._process.poll():
            sys.exit(self.step.error_file.read_text())
        progress = read_progress(self.step.folder)
        return progress is None or progress.done != progress.total

    def events(self, *kinds: str, of: str = "") -> list[Event]:
        found = read_events(self.step.experiment_folder / "events.jsonl")
        return [each for each in found if each["event"] in kinds and of in each["process"]]

    def memory_mb(self) -> float:
        """Proportional set size, which counts shared pages once."""
        job = psutil.Process(self._process.pid)
        family = [job, *job.children(recursive=True)]
        return sum(each.memory_full_info().pss for each in family) / 2**20


@contextlib.contextmanager
def _training(overrides: str = "") -> Iterator[_Job]:
    """From the moment that the learner is ready."""
    with tempfile.TemporaryDirectory() as folder:
        step, _ = plan_driving(Path(folder), overrides)
        step.save()
        step.experiment_folder.mkdir(parents=True, exist_ok=True)
        command = [sys.executable, "-m", "paddock.runtime.job", "workflow/scripts/train.py"]
        command += [f"--log={step.folder}/job.log", f"--cores={CORES}"]
        variables = {**os.environ, PARENT_VARIABLE: str(os.getpid())}
        with subprocess.Popen(command, stderr=subprocess.DEVNULL, env=variables) as process:
            job = _Job(step, process)
            while job.goes_on_for(0.1) and not job.events("ready", of="learner"):
                pass
            yield job


def kills() -> Iterator[Figure]:
    """Both rates are of one run, since a shared machine's speed drifts by more than kills cost."""
    killed_at: list[float] = []
    ended_at: dict[int, float] = {}
    with _training() as job:
        [started], [ready] = (job.events(kind, of="simulator-0") for kind in ("started", "ready"))
        # Half a period first, so that the run's length neither spares nor adds a kill on average.
        due = time.time() + _KILL_EVERY_S / 2
        while job.goes_on_for(_POLL_S):
            if progress := read_progress(job.step.folder):
                ended_at.setdefault(progress.done, time.time())
            if time.time() > due:
                victim, due = f"simulator-{len(killed_at) % CORES}", due + _KILL_EVERY_S
                killed_at.append(time.time())
                psutil.Process(job.events("started", "restarted", of=victim)[-1]["pid"]).kill()
        assert not job.events("restarted", of="learner")
        # A kill after the last rollout is never recovered from.
        recoveries = zip(killed_at, job.events("stepping_again"), strict=False)
        slowest_s = max(again["time"] - kill for kill, again in recoveries)

    times = np.array(list(ended_at.values()))
    samples, durations_s = np.diff(list(ended_at)), np.diff(times)
    kills = np.array(killed_at)[:, None]
    is_calm = ((times[1:] < kills) | (times[:-1] > kills + _AFTERMATH_S)).all(axis=0)
    calm_rate = samples[is_calm].sum() / durations_s[is_calm].sum()

    unit = f"seconds from a kill to the next step, the worst of {len(killed_at)}"
    yield Figure("recovery", unit, slowest_s, "a first start", ready["time"] - started["time"])
    unit = f"samples per second with a worker killed every {_KILL_EVERY_S:g} s"
    calm = f"its updates that no kill came within {_AFTERMATH_S:g} s before"
    yield Figure("disturbed PPO_000", unit, samples.sum() / durations_s.sum(), calm, calm_rate)


def saving() -> Iterator[Figure]:
    """Copying the state after every update, and writing it as often as by default."""
    with tempfile.TemporaryDirectory() as folder:
        train, settings = plan_driving(Path(folder))
        with with_workers(train, settings, ranks := Ranks()) as runner:
            training = Training(runner)
            checkpointer = Checkpointer(training, Path(folder), settings.site, ranks)
            spent_s, start_s = 0.0, time.perf_counter()
            while not training.is_finished():
                training.advance()
                before_s = time.perf_counter()
                checkpointer.keep_up()
                spent_s += time.perf_counter() - before_s
    yield Figure("saving", "seconds", spent_s, "all of PPO_000", time.perf_counter() - start_s)


def memory() -> Iterator[Figure]:
    with tempfile.TemporaryDirectory() as folder:
        usual = plan_driving(Path(folder))[1].algo.total_samples
    readings_mb = []
    with _training(f"algo.total_samples={_LONGER * usual}") as job:
        while job.goes_on_for(2):
            readings_mb.append(job.memory_mb())
    share = len(readings_mb) // _LONGER
    first_mb, last_mb = median(readings_mb[:share]), median(readings_mb[-share:])
    unit = f"MB in the last tenth of a run {_LONGER} times as long as PPO_000"
    yield Figure("memory", unit, last_mb, "the first tenth", first_mb)
