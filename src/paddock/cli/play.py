"""`paddock play`: record more drives of a finished experiment."""

from enum import StrEnum
from typing import Annotated

import typer

from paddock.cli.options import Name
from paddock.experiment.errors import InputError
from paddock.experiment.factories import use_kept_modules
from paddock.experiment.manifest import published_step
from paddock.experiment.steps import Step


class Who(StrEnum):
    POLICY = "policy"
    EXPERT = "expert"
    BLIND = "blind"


def play(
    name: Name,
    route: Annotated[
        list[int] | None,
        typer.Option(
            "--route",
            "--episode",
            min=0,
            help="An `index` in records.json; repeatable. Default: 1, 2 and 3.",
        ),
    ] = None,
    driver: Annotated[Who, typer.Option(help="Who drives.")] = Who.POLICY,
    seed: Annotated[
        int | None,
        typer.Option(min=0, help="Of the traffic or episodes. Default: the evaluation's."),
    ] = None,
    seconds: Annotated[
        float, typer.Option(min=1, max=1200, help="Simulated time to film, at most.")
    ] = 120,
) -> None:
    """Record more drives or episodes of a finished experiment, as GIFs in results/NAME/drives/."""
    step = published_step(name, "evaluate")
    use_kept_modules(step.folder)
    if "routes" in step.after:
        _play_drives(step, route, driver, seed, seconds)
    elif driver != Who.POLICY:
        raise InputError(f"{name} has no {driver} driver: that is for the driving study.")
    else:
        _play_episodes(step, route, seed, seconds)


def _play_episodes(step: Step, indices: list[int] | None, seed: int | None, seconds: float) -> None:
    from paddock.gym_tasks.film import film

    for index in indices or (1, 2, 3):
        stem = f"episode{index}" + ("" if seed is None else f"_seed{seed}")
        path = step.experiment_folder / "drives" / f"{stem}.gif"
        print(f"{path}  return {film(step, index, seconds, path, seed):.1f}")


def _play_drives(
    step: Step, route: list[int] | None, driver: Who, seed: int | None, seconds: float
) -> None:
    from paddock.driving.carla.errand import call_with_carla
    from paddock.driving.evaluation import film_drives
    from paddock.driving.trials import carla_of, trials_of

    name, trials = step.experiment_folder.name, trials_of(step, seed)
    # Route 0 is already in drive.gif.
    indices = route or range(len(trials))[1:4] or [0]
    if max(indices) >= len(trials):
        raise InputError(f"{name} has no route {max(indices)}. Choose 0 to {len(trials) - 1}.")
    suffix, folder = "" if seed is None else f"_seed{seed}", step.experiment_folder / "drives"
    films = [(index, str(folder / f"{driver}_route{index}{suffix}.gif")) for index in indices]
    arguments = str(step.folder), driver.value, seed, seconds, films
    if carla_of(step):
        records = call_with_carla(step.site, "paddock.driving.evaluation:film_drives", *arguments)
    else:
        records = film_drives(*arguments)
    for (_, path), record in zip(films, records, strict=True):
        print(f"{path}  driving score {record['scores']['score_composed']:.1f}  {record['status']}")
