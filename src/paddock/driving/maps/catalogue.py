"""Find a town by name or number: built in, in the user's folder, or in a CARLA install."""

import re
from pathlib import Path

from paddock.driving.maps.layouts import BUILTIN_TOWNS
from paddock.errors import InputError, suggestion

_CARLA_MAPS = "CarlaUE[45]/Content/Carla/Maps"
# The large towns keep their OpenDRIVE file in a folder of their own.
_PLACES = ("", f"{_CARLA_MAPS}/OpenDrive/", f"{_CARLA_MAPS}/*/OpenDrive/")
_EXTENSION = re.compile(r"\.xodr(\.gz)?$", re.IGNORECASE)
_NUMBERED = re.compile(r"(?:town)?0*(\d+)(?:hd)?", re.IGNORECASE)


def town_name(path: Path) -> str:
    return _EXTENSION.sub("", path.name)


def town_key(name: str) -> str:
    """Equal for all the ways to write one town: 1, 01 and Town01; 10, 10HD and Town10HD.

    CARLA's layered towns, such as Town10HD_Opt, have the roads of their namesakes.
    """
    plain = name.strip().casefold().removesuffix("_opt")
    return numbered[1] if (numbered := _NUMBERED.fullmatch(plain)) else plain


def find_town(name: str, folder: Path | None) -> tuple[str, Path | None]:
    """The town's proper name, and its file unless it is built in. The user's towns come first."""
    if folder is not None and not folder.is_dir():
        raise InputError(f"Setting 'site.towns_folder': {folder} is not a folder.")
    files = [
        path
        for place in _PLACES
        for path in (sorted(folder.glob(f"{place}*")) if folder else [])
        if _EXTENSION.search(path.name)
    ]
    towns = [*((town_name(path), path) for path in files), *((n, None) for n in BUILTIN_TOWNS)]
    matches = [town for town in towns if town_key(town[0]) == town_key(name)]
    if matches:
        return next((town for town in matches if town[0] == name), matches[0])
    where = (
        f"It is neither built in nor in {folder}."
        if folder
        else "For CARLA's towns or your own, set site.towns_folder."
    )
    raise InputError(f"Unknown town '{name}'. {suggestion(name, dict(towns))} {where}")
