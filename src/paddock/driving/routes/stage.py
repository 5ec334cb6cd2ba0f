"""A stage is one town with its routes: what a simulator needs before it can place a car."""

import dataclasses
import functools
import zlib
from pathlib import Path

import numpy as np

from paddock.driving.maps.town import APPROACH, CHORD, CONFLICT, LANE, ORIGIN, POINT, SPAN, Town
from paddock.driving.routes.course import GATE, ROUTE, SCENARIO, SCRIPTED, TRACK, WAYPOINT, Course
from paddock.errors import InputError
from paddock.files import read_json, read_versioned, save_array, write_versioned

STAGE_FORMAT = 2
_RECORDS = {
    "lanes": LANE,
    "points": POINT,
    "conflicts": CONFLICT,
    "spans": SPAN,
    "origins": ORIGIN,
    "chords": CHORD,
    "approaches": APPROACH,
    "routes": ROUTE,
    "waypoints": WAYPOINT,
    "stop_lines": GATE,
    "entries": GATE,
    "scenarios": SCENARIO,
    "scripted": SCRIPTED,
    "tracks": TRACK,
}
_ABOUT = ("route_ids", "scenario_types", "left_out", "most_running", "most_actors")


@dataclasses.dataclass(frozen=True, eq=False)
class Stage:
    town_name: str
    town: Town
    course: Course
    route_ids: list[str]
    scenario_types: list[str]
    """A scenario's `type` is its place in this list."""
    left_out: dict[str, dict[str, int]]
    """The scenarios that are `skipped`, `unsupported` or `excluded`, counted by type and reason."""
    most_running: int
    """The most scenarios that are set up at once, and the most actors that those have."""
    most_actors: int
    opendrive: Path | None = None
    """The town's file, if the stage is stored."""

    @property
    def scenario_count(self) -> int:
        return len(self.course.scenarios) - len(self.course.routes)

    def types_along(self, route: int) -> list[str]:
        return [self.scenario_types[each] for each in self.course.scenarios_of(route)["type"]]

    @functools.cached_property
    def fingerprint(self) -> int:
        """Equal for stages in which the same indices are valid."""
        tables = self.town.lanes, self.course.routes
        columns = [table[name].tobytes() for table in tables for name in table.dtype.names or ()]
        return zlib.crc32(b"".join(columns))

    def route_name(self, route: int) -> str:
        """Tells a route from all others, though two files may give theirs the same id."""
        name = self.route_ids[route]
        namesakes = self.route_ids[:route].count(name)
        return f"route {name}{f' (number {namesakes + 1})' * bool(namesakes)} of {self.town_name}"

    def save(self, folder: Path) -> None:
        for name, array in (self.town._asdict() | self.course._asdict()).items():
            save_array(folder / "stage" / f"{name}.npy", array)
        about = {"town": self.town_name, **{key: getattr(self, key) for key in _ABOUT}}
        write_versioned(folder / "stage" / "about.json", STAGE_FORMAT, about)

    @classmethod
    @functools.cache
    def load(cls, folder: Path) -> "Stage":
        """Maps the arrays instead of reading them: workers start at once and share the memory."""
        opendrive = next(folder.glob("town.xodr*"), None)
        if (about := read_json(folder / "stage" / "about.json")).get("format") == 1:
            from paddock.driving.routes.sources import rebuilt  # It builds on this module.

            return dataclasses.replace(rebuilt(folder, about["town"]), opendrive=opendrive)
        about = read_versioned(folder / "stage" / "about.json", STAGE_FORMAT)

        def array(name: str) -> np.ndarray:
            # Copy-on-write, because numba would compile again for read-only arrays.
            mapped = np.asarray(np.load(folder / "stage" / f"{name}.npy", mmap_mode="c"))
            wanted = _RECORDS.get(name, mapped.dtype)
            if mapped.dtype.descr != wanted.descr:
                raise InputError(f"{folder} was made by another version of paddock. Delete it.")
            return mapped.view(wanted)

        town, course = Town(*map(array, Town._fields)), Course(*map(array, Course._fields))
        return cls(
            about["town"], town, course, **{key: about[key] for key in _ABOUT}, opendrive=opendrive
        )
