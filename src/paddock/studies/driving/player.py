"""`paddock play`: film drives on the evaluation's routes."""

from typing import Any

from paddock.config.factories import resolve
from paddock.driving.carla.one_off_client import call_with_carla
from paddock.driving.trials import trials_of
from paddock.store.steps import Step
from paddock.studies.playing import Films, Request


def play(request: Request) -> Films:
    request.refuse_body()
    step = request.open_step("evaluate")
    indices = request.chosen(len(trials_of(step)), "route")
    paths = [request.path(f"{request.driver}_route{index}") for index in indices]
    films = list(zip(indices, map(str, paths), strict=True))
    arguments = str(step.folder), request.driver, request.seed, request.duration_s, films
    records = call_with_simulator(
        step, "paddock.studies.driving.evaluation:record_drives", *arguments
    )
    for path, record in zip(paths, records, strict=True):
        yield path, f"driving score {record['scores']['score_composed']:.1f}  {record['status']}"


def call_with_simulator(step: Step, function: str, *arguments: Any) -> Any:
    """With a server, if the step had one."""
    if "carla" in step.settings:
        return call_with_carla(step.site, function, *arguments)
    return resolve(function)(*arguments)
