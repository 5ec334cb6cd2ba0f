"""A driver and a worker function for the parallel map, whose tasks can fail on purpose."""

import os
import time
from pathlib import Path

import numpy as np
from faulty_envs import FAULTS

from paddock.config.settings import SiteSettings
from paddock.errors import InputError
from paddock.files import write_json
from paddock.runtime import heartbeat
from paddock.runtime.parallel.plan import ParallelMap
from paddock.store.steps import Result, Step

TASKS = 12


def toy_step(folder, site, **settings):
    details = ParallelMap(driver="toy_maps:drive", make_worker="toy_maps:make_worker", tasks=TASKS)
    facts = {"site": SiteSettings.parse(site), "details": details.model_dump(), "cores": 2}
    step = Step.plan(folder / "steps" / "toy", settings, **facts)
    step.save()
    return step


def drive(step, map_tasks):
    heartbeat.report_progress(0)
    answers = map_tasks({"number": n, "row": np.arange(3) + n} for n in range(TASKS))
    write_json(step.folder / "answers.json", [{**a, "row": a["row"].tolist()} for a in answers])
    return Result("")


def make_worker(step):
    if step.settings.get("fault") == "cannot start":
        raise InputError("There is no such robot.")

    def answer(task):
        if task["number"] == 0:
            _misbehave(step.settings.get("fault"), step.folder)
        if task["number"] > 0:
            (step.folder / f"done-{task['number']}").touch()
        return {"row": task["row"] ** 2, "pid": os.getpid()}

    return answer


def _misbehave(fault, folder: Path):
    if fault == "bad input":
        raise InputError("Task 0 names no robot.")
    if fault == "always":
        raise ZeroDivisionError("in task 0")
    if fault == "slow":  # Until the others have done all the rest, and the test lets it go.
        while len(list(folder.glob("done-*"))) < TASKS - 1 or (folder / "hold").exists():
            heartbeat.beat()
            time.sleep(0.05)
    elif fault and not (folder / "struck").exists():
        (folder / "struck").touch()
        FAULTS[fault]()
