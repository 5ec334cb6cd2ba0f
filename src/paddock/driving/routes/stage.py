"""A stage is one town with its routes: what a simulator needs before it can place a car."""

import functools
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from paddock.driving.maps.town import CONFLICT, LANE, POINT, SPAN, Town
from paddock.driving.routes.course import GATE, ROUTE, SCENARIO, WAYPOINT, Course, Script
from paddock.errors import InputError
from paddock.files import read_versioned, save_array, write_versioned

STAGE_FORMAT = 1
_RECORDS = {
    "lanes": LANE,
    "points": POINT,
    "conflicts": CONFLICT,
    "routes": ROUTE,
    "waypoints": WAYPOINT,
    "stop_lines": GATE,
    "entries": GATE,
    "scenarios": SCENARIO,
    "spans": SPAN,
}


@dataclass(frozen=True, eq=False)
class Stage:
    town_name: str
    town: Town
    course: Course
    route_ids: list[str]
    unsupported_scenarios: dict[str, int]
    """By type, those in its route files that do not run."""
    opendrive: Path | None = None
    """The town's file, if the stage is stored."""

    @property
    def scenario_count(self) -> int:
        return len(self.course.scenarios) - len(self.course.routes)

    def count_scenarios(self, scripts: Sequence[Script]) -> int:
        scenarios = self.course.scenarios
        ends = np.append(self.course.routes["first_scenario"][1:], len(scenarios)) - 1
        return int(np.isin(np.delete(scenarios["script"], ends), scripts).sum())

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
        about = {
            "town": self.town_name,
            "route_ids": self.route_ids,
            "unsupported_scenarios": self.unsupported_scenarios,
        }
        write_versioned(folder / "stage" / "about.json", STAGE_FORMAT, about)

    @classmethod
    @functools.cache
    def load(cls, folder: Path) -> Self:
        """Maps the arrays instead of reading them: workers start at once and share the memory."""
        about = read_versioned(folder / "stage" / "about.json", STAGE_FORMAT)

        def array(name: str) -> np.ndarray:
            # Copy-on-write, because numba would compile again for read-only arrays.
            mapped = np.asarray(np.load(folder / "stage" / f"{name}.npy", mmap_mode="c"))
            wanted = _RECORDS.get(name, mapped.dtype)
            if mapped.dtype.descr != wanted.descr:
                raise InputError(f"{folder} was made by another version of paddock. Delete it.")
            return mapped.view(wanted)

        town, course = Town(*map(array, Town._fields)), Course(*map(array, Course._fields))
        routes = about["route_ids"], about["unsupported_scenarios"]
        return cls(about["town"], town, course, *routes, next(folder.glob("town.xodr*"), None))
