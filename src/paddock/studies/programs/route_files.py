"""Give each rank a route file of its own."""

from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path

from paddock.driving.maps.catalogue import town_key
from paddock.driving.routes.files import carl_file_name, carl_files
from paddock.driving.routes.plan import plan_routes
from paddock.driving.settings import RouteSettings
from paddock.errors import InputError
from paddock.store.steps import Step
from paddock.studies.programs.settings import ProgramsSettings


def plan_route_files(settings: ProgramsSettings, ranks: int) -> tuple[list[Path], list[Step]]:
    """By rank, and the steps that make them unless they are the user's."""
    routes = settings.routes
    if not ranks:
        return [], []
    if not routes.towns:
        raise InputError("Setting 'routes.towns' is empty, but a command names {route_file}.")
    towns = [routes.towns[rank % len(routes.towns)] for rank in range(ranks)]
    if routes.folder:
        by_town = {town_key(town): files for town, files in carl_files(routes.folder).items()}
        return _deal(towns, by_town, routes.folder), []
    each = 1 if routes.file else max(Counter(map(town_key, towns)).values())
    wanted = RouteSettings(**routes.model_dump(exclude={"towns", "files"}), files=each)
    downloads, steps = plan_routes("routes.towns", towns, wanted, settings.site)
    made = {
        town_key(name := step.settings["town"]): [
            step.folder / carl_file_name(name, index) for index in range(each)
        ]
        for step in steps
    }
    return _deal(towns, made, routes.file), [*downloads, *steps]


def _deal(
    towns: Sequence[str], by_town: Mapping[str, Sequence[Path]], source: Path | None
) -> list[Path]:
    keys = list(map(town_key, towns))
    for town, key in zip(towns, keys, strict=True):
        if (has := len(by_town.get(key, ()))) < keys.count(key):
            raise InputError(
                f"{source} has {has} route files of town {town}, but {keys.count(key)} ranks need "
                "one each. Add files, or change routes.towns."
            )
    left = {key: iter(files) for key, files in by_town.items()}
    return [next(left[key]) for key in keys]
