"""The steps that fetch a town and make its routes. They lie outside any one experiment."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from paddock.config.keying import for_step
from paddock.config.settings import SiteSettings
from paddock.driving.maps.catalogue import find_town, town_key
from paddock.driving.maps.downloads import LONGEST6_TOWNS, plan_download, plan_longest6
from paddock.driving.routes.files import carl_files, scenario_types_in, towns_in_file
from paddock.driving.settings import RouteSettings, SimulatorName
from paddock.errors import InputError, suggestion
from paddock.store.plans import Kind
from paddock.store.steps import RESULTS, Step

ROUTES: Kind[Any] = Kind(
    "routes", ("town", "route_file"), ("stage/routes.npy", "stage/waypoints.npy")
)
_NOT_RANDOM = {"file", "folder", "benchmark", "exclude_scenarios"}


def plan_routes(
    key: str,
    towns: Iterable[str] | None,
    routes: RouteSettings,
    site: SiteSettings,
    default_towns: Iterable[str] = (),
    *,
    simulator: SimulatorName | None = None,
    is_test: bool = False,
) -> tuple[list[Step], list[Step]]:
    """The downloads, and one step per town. `key` is the setting that holds `towns`.

    `simulator` is the one that is to run their scenarios. In a test it must be able to run all.
    """
    source = routes.file or routes.folder or routes.benchmark
    published = [plan_longest6(site)] if source == "longest6_v2" else []
    given: dict[str, list[Path]] = {}
    if routes.file:
        given = {town: [routes.file] for town in towns_in_file(routes.file)}
    elif routes.folder:
        given = carl_files(routes.folder)
    elif published:
        given = {town: [] for town in LONGEST6_TOWNS}
    _require_real_exclusions(key, routes, {path for paths in given.values() for path in paths})
    given_by_key: dict[str, list[Path]] = {}
    for town, paths in given.items():
        given_by_key[town_key(town)] = sorted({*given_by_key.get(town_key(town), []), *paths})

    downloads, steps = [*published], []
    for town in {town_key(each): each for each in towns or given or default_towns}.values():
        try:
            name, town_files, fetching = _source_of(town, site)
        except InputError as error:
            named_by = f"{source} (see {key})" if given and not towns else f"Setting '{key}'"
            raise InputError(f"{named_by}: {error}") from None
        files = {"town": town_files}
        wanted: dict[str, Any] = {"town": name, **_scenario_settings(routes, simulator, is_test)}
        if source is None:
            wanted["random"] = for_step(routes, exclude=_NOT_RANDOM)
        elif town_key(name) not in given_by_key:
            raise InputError(
                f"{source} has no route in {name}, only in {', '.join(given)}. Change {key}."
            )
        elif not published:
            files["sparse_routes" if routes.file else "dense_routes"] = given_by_key[town_key(name)]
        after = {
            role: some for role, some in [("town", fetching), ("route_file", published)] if some
        }
        facts = ROUTES.fields(wanted, after, None) | {"site": site}
        steps.append(
            Step.plan(RESULTS / "routes" / name, wanted, files=files, after=after, **facts)
        )
        downloads += fetching
    return downloads, steps


def _require_real_exclusions(key: str, routes: RouteSettings, files: Iterable[Path]) -> None:
    """A misspelt type would be published as excluded, though it ran."""
    if not routes.exclude_scenarios:
        return
    from paddock.driving.routes.scenarios.catalogue import TYPES  # SciPy is slow to load.

    if unknown := set(routes.exclude_scenarios) - set(TYPES):
        known = set(TYPES).union(*map(scenario_types_in, files))
        for name in sorted(unknown - known):
            raise InputError(
                f"Setting '{key.removesuffix('towns')}routes.exclude_scenarios': neither paddock "
                f"nor the routes have the type '{name}'. {suggestion(name, known)}"
            )


def _scenario_settings(
    routes: RouteSettings, simulator: SimulatorName | None, is_test: bool
) -> dict[str, Any]:
    """Only those that can matter, so that the same routes are made once for all their uses."""
    is_given = bool(routes.file or routes.folder or routes.benchmark)
    if not (is_given or routes.scenario_every_m or routes.per_scenario_type):
        return {}
    in_carla = simulator == "carla"
    settings = {
        "exclude_scenarios": sorted(set(routes.exclude_scenarios)),
        "in_carla": in_carla,
        "must_run_all": is_test and simulator is not None and (is_given or in_carla),
    }
    return {key: value for key, value in settings.items() if value}


def _source_of(town: str, site: SiteSettings) -> tuple[str, list[Path], list[Step]]:
    """Its proper name, with its file or its download unless it is built in."""
    install = site.carla.folder if site.carla.folder and site.carla.folder.is_dir() else None
    folder = site.towns_folder or install
    try:
        name, file = find_town(town, folder)
    except InputError:
        is_misnamed = folder is not None and not folder.is_dir()
        if is_misnamed or not (download := plan_download(town, site)):
            raise
        return download.settings["town"], [], [download]
    return name, [file] if file else [], []
