"""`paddock play`: record more drives of a finished experiment."""

from enum import StrEnum
from typing import Annotated, Any

import typer

from paddock.cli.options import Name
from paddock.experiment.errors import InputError
from paddock.experiment.factories import resolve
from paddock.experiment.manifest import published_step, require_manifest
from paddock.experiment.runs import latest_run
from paddock.experiment.steps import RESULTS, Step
from paddock.experiment.user_modules import use_kept_modules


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
            help="A place in records.json, from 0; repeatable. Default: 1, 2 and 3.",
        ),
    ] = None,
    driver: Annotated[Who, typer.Option(help="Who drives.")] = Who.POLICY,
    body: Annotated[
        str | None, typer.Option(help="Of an evolution: a body's id. Default: the champion.")
    ] = None,
    seed: Annotated[
        int | None,
        typer.Option(min=0, help="Of the traffic or episodes. Default: the evaluation's."),
    ] = None,
    seconds: Annotated[
        float, typer.Option(min=1, max=1200, help="Simulated time to film, at most.")
    ] = 120,
) -> None:
    """Record more drives or episodes of a finished experiment, as GIFs in results/NAME/drives/."""
    run = latest_run(RESULTS / name)  # An evolution has bodies to show long before it is done.
    is_evolution = run is not None and run.settings["study"] == "morphology"
    study = "morphology" if is_evolution else require_manifest(name)["settings"]["study"]
    if body and study != "morphology":
        raise InputError(f"{name} has no bodies: --body is for an evolution.")
    if driver != Who.POLICY and study in ("gymnasium", "morphology", "neuroevolution", "pac_bayes"):
        raise InputError(f"{name} has no {driver} driver: that is for the driving study.")
    if run and is_evolution:
        _play_body(run, body, route, seed, seconds)
        return
    if study == "imitation":
        _play_suite(name, route, driver, seed, seconds)
        return
    if study == "pac_bayes":
        _play_rollouts(published_step(name, "verdict"), route, seed)
        return
    step = published_step(name, "evaluate")
    use_kept_modules(step.folder)
    if "routes" in step.after:
        _play_drives(step, route, driver, seed, seconds)
    else:
        _play_episodes(step, route, seed, seconds)


def _play_episodes(step: Step, indices: list[int] | None, seed: int | None, seconds: float) -> None:
    if "evolve" in step.after:
        from paddock.neuroevolution.evaluation import film
    else:
        from paddock.gym_tasks.film import film

    for index in indices or (1, 2, 3):
        stem = f"episode{index}" + ("" if seed is None else f"_seed{seed}")
        path = step.experiment_folder / "drives" / f"{stem}.gif"
        print(f"{path}  return {film(step, index, seconds, path, seed):.1f}")


def _play_rollouts(step: Step, indices: list[int] | None, seed: int | None) -> None:
    from paddock.pac_bayes.certificate import film

    use_kept_modules(step.folder)
    first = step.settings["seeds"]["first_seed"] if seed is None else seed
    for index in indices or ((1, 2, 3) if seed is None else (0,)):
        path = step.experiment_folder / "drives" / f"seed{first + index}.gif"
        if (filmed := film(step, first + index, path)) is None:
            raise InputError(f"To be filmed, {step.settings['robot']['name']} needs a `film`.")
        print("{}  policy {}, cost {:.3f}".format(path, *filmed))


def _play_body(
    run: Step, body: str | None, indices: list[int] | None, seed: int | None, seconds: float
) -> None:
    from paddock.morphology.films import film, find_body

    lifetimes, body = find_body(run, body)
    use_kept_modules(lifetimes.folder)
    episodes = lifetimes.settings["lifetime"]["evaluation_episodes"]
    if indices and max(indices) >= episodes:
        raise InputError(f"There is no episode {max(indices)}. Choose 0 to {episodes - 1}.")
    for index in indices or range(episodes)[1:4] or [0]:
        stem = f"{body}_episode{index}" + ("" if seed is None else f"_seed{seed}")
        path = lifetimes.experiment_folder / "drives" / f"{stem}.gif"
        print(f"{path}  fitness {film(lifetimes, body, path, seconds, index, seed):.1f}")


def _play_drives(
    step: Step, route: list[int] | None, driver: Who, seed: int | None, seconds: float
) -> None:
    from paddock.driving.trials import trials_of

    films = _films(step, route, len(trials_of(step)), driver, seed)
    arguments = str(step.folder), driver.value, seed, seconds, films
    records = _call(step, "paddock.driving.evaluation:film_drives", *arguments)
    for (_, path), record in zip(films, records, strict=True):
        print(f"{path}  driving score {record['scores']['score_composed']:.1f}  {record['status']}")


def _play_suite(
    name: str, route: list[int] | None, driver: Who, seed: int | None, seconds: float
) -> None:
    from paddock.imitation.comparison import suite_of
    from paddock.imitation.nocrash import trials_of

    step = suite_of(published_step(name, "compare"), driver.value)
    films = _films(step, route, len(trials_of(step)), driver, seed)
    arguments = str(step.folder), seed, seconds, films
    records = _call(step, "paddock.imitation.film:film_drives", *arguments)
    for (_, path), record in zip(films, records, strict=True):
        print(f"{path}  {record['outcome']} after {record['passed_m']} m")


def _films(
    step: Step, route: list[int] | None, routes: int, driver: Who, seed: int | None
) -> list[tuple[int, str]]:
    indices = route or range(routes)[1:4] or [0]  # Route 0 is already in drive.gif.
    if max(indices) >= routes:
        name = step.experiment_folder.name
        raise InputError(f"{name} has no route {max(indices)}. Choose 0 to {routes - 1}.")
    suffix, folder = "" if seed is None else f"_seed{seed}", step.experiment_folder / "drives"
    return [(index, str(folder / f"{driver}_route{index}{suffix}.gif")) for index in indices]


def _call(step: Step, function: str, *arguments: Any) -> Any:
    """With a server, if the step had one."""
    from paddock.driving.carla.errand import call_with_carla

    if "carla" in step.settings:
        return call_with_carla(step.site, function, *arguments)
    return resolve(function)(*arguments)
