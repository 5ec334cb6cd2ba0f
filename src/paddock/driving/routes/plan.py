"""The steps that fetch a town and make its routes. They lie outside any one experiment."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from paddock.config.keying import for_step
from paddock.config.settings import SiteSettings
from paddock.driving.maps.catalogue import find_town, town_key
from paddock.driving.maps.downloads import plan_download
from paddock.driving.routes.files import carl_files, towns_in_file
from paddock.driving.settings import RouteSettings
from paddock.errors import InputError
from paddock.store.plans import Kind
from paddock.store.steps import RESULTS, Step

ROUTES: Kind[Any] = Kind("routes", ("town",), ("stage/routes.npy", "stage/waypoints.npy"))


def plan_routes(
    key: str,
    towns: Iterable[str] | None,
    routes: RouteSettings,
    site: SiteSettings,
    default_towns: Iterable[str] = (),
) -> tuple[list[Step], list[Step]]:
    """The downloads, and one step per town. `key` is the setting that holds `towns`."""
    source = routes.file or routes.folder
    given: dict[str, list[Path]] = {}
    if routes.file:
        given = {town: [routes.file] for town in towns_in_file(routes.file)}
    elif routes.folder:
        given = carl_files(routes.folder)
    given_by_key: dict[str, list[Path]] = {}
    for town, paths in given.items():
        given_by_key[town_key(town)] = sorted({*given_by_key.get(town_key(town), []), *paths})

    downloads, steps = [], []
    for town in {town_key(each): each for each in towns or given or default_towns}.values():
        try:
            name, town_files, fetching = _source_of(town, site)
        except InputError as error:
            named_by = f"{source} (see {key})" if given and not towns else f"Setting '{key}'"
            raise InputError(f"{named_by}: {error}") from None
        files = {"town": town_files}
        wanted: dict[str, Any] = {"town": name}
        if source is None:
            wanted["random"] = for_step(routes, exclude={"file", "folder"})
        elif town_key(name) in given_by_key:
            files["sparse_routes" if routes.file else "dense_routes"] = given_by_key[town_key(name)]
        else:
            raise InputError(
                f"{source} has no route in {name}, only in {', '.join(given)}. Change {key}."
            )
        after = {"town": fetching} if fetching else {}
        facts = ROUTES.fields(wanted, after, None) | {"site": site}
        steps.append(
            Step.plan(RESULTS / "routes" / name, wanted, files=files, after=after, **facts)
        )
        downloads += fetching
    return downloads, steps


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
