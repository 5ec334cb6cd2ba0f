"""Route files: leaderboard 1.0 and 2.0 in, CaRL's `route_<Town>_<NN>.xml.gz` in and out."""

import gzip
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement, tostring

import numpy as np

from paddock.driving.maps.catalogue import town_key
from paddock.driving.maps.town import Command, positions, record
from paddock.driving.maps.xml_files import number, read_children, text
from paddock.driving.routes.scenarios.elements import read_scenario
from paddock.errors import InputError
from paddock.files import atomic_write

# In CARLA's frame. Sparse routes have no command (0), and may have no yaw (NaN).
POSITION = record(x="f8", y="f8", z="f8", yaw_deg="f8", command="i1")
# CaRL's positions are a metre apart, but jump a lane's width at a lane change.
_MAX_DENSE_STEP_M = 10.0
_CARL_FILE = re.compile(r"route_(.+)_\d+\.xml\.gz")


@dataclass(frozen=True)
class Route:
    id: str
    town: str
    positions: np.ndarray
    weathers: tuple[dict[str, str], ...] = ()
    scenarios: tuple[Element, ...] = ()
    """As they are in the file, so that those which paddock does not run are carried through."""

    @property
    def is_dense(self) -> bool:
        complete = np.isfinite(self.positions["z"] + self.positions["yaw_deg"]).all()
        close = np.diff(self.distances_m()).max() < _MAX_DENSE_STEP_M
        return bool(complete and close and self.positions["command"].all())

    def distances_m(self) -> np.ndarray:
        steps = np.linalg.norm(np.diff(positions(self.positions)[:, :2], axis=0), axis=1)
        return np.append(0, steps.cumsum())


def read_routes(path: Path, town: str | None = None) -> Iterator[Route]:
    """With a `town`, the routes of others are passed over, whatever is wrong with them."""

    def read(route: Element) -> Route | None:
        is_wanted = (name := _town_of(route)) and town_key(name) == town_key(town or name)
        return _read_route(route) if is_wanted else None

    return filter(None, read_children(path, "routes", read))


def towns_in_file(path: Path) -> list[str]:
    """Each once, however it is written."""
    towns: dict[str, str] = {}
    for name in filter(None, read_children(path, "routes", _town_of)):
        towns.setdefault(town_key(name), name)
    if not towns:
        raise InputError(f"{path} holds no <route>.")
    return list(towns.values())


def scenario_types_in(path: Path) -> set[str]:
    def types_of(route: Element) -> set[str]:
        return {each.get("type", "") for each in route.iterfind("scenarios/scenario")}

    return set[str]().union(*read_children(path, "routes", types_of))


def _town_of(element: Element) -> str | None:
    return text(element, "town") if element.tag == "route" else None


def _read_route(route: Element) -> Route:
    points = route.findall("waypoint") or route.findall("waypoints/position")
    if len(points) < 2:
        raise ValueError("it needs at least two <waypoint> or <waypoints>/<position> elements.")
    rows = [
        (
            number(point, "x"),
            number(point, "y"),
            number(point, "z", np.nan),
            number(point, "yaw", np.nan),
            _command(point),
        )
        for point in points
    ]
    scenarios = tuple(route.iterfind("scenarios/scenario"))
    for scenario in scenarios:
        read_scenario(scenario)  # Here, a mistake is reported with its file and route.
    return Route(
        id=text(route, "id"),
        town=text(route, "town"),
        positions=np.array(rows, POSITION),
        weathers=tuple(weather.attrib for weather in route.iter("weather")),
        scenarios=scenarios,
    )


def _command(point: Element) -> int:
    if "command" not in point.attrib:
        return 0
    # CARLA's RoadOption also has VOID, which is -1.
    command = number(point, "command")
    return int(command) if min(Command) <= command <= max(Command) else Command.FOLLOW


def carl_file_name(town: str, index: int) -> str:
    return f"route_{town}_{index:02d}.xml.gz"


def carl_files(folder: Path) -> dict[str, list[Path]]:
    """The route files in a folder, by town."""
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder of route files.")
    by_town = defaultdict(list)
    for path in sorted(folder.iterdir()):
        if named := _CARL_FILE.fullmatch(path.name):
            by_town[named[1]].append(path)
    if not by_town:
        raise InputError(f"{folder} holds no file named like {carl_file_name('Town01', 0)}.")
    return dict(by_town)


def write_routes(path: Path, routes: Iterable[Route]) -> None:
    # With no name and no time in its header, the same routes give the same bytes.
    with atomic_write(path) as raw, gzip.GzipFile("", "wb", 6, raw, mtime=0) as file:
        file.write(b'<?xml version="1.0" encoding="UTF-8"?>\n<routes>\n')
        for route in routes:
            file.write(tostring(_element(route), encoding="unicode").encode() + b"\n")
        file.write(b"</routes>\n")


def _element(route: Route) -> Element:
    element = Element(
        "route", id=route.id, town=route.town, length=f"{route.distances_m()[-1]:.1f}"
    )
    weathers = SubElement(element, "weathers")
    for weather in route.weathers:
        SubElement(weathers, "weather", {"route_percentage": "0", **weather})
    waypoints = SubElement(element, "waypoints")
    climb = np.gradient(route.positions["z"]) / np.maximum(np.gradient(route.distances_m()), 0.01)
    pitches_deg = np.degrees(np.arctan(climb)).tolist()
    for (x, y, z, yaw_deg, command), pitch_deg in zip(
        route.positions.tolist(), pitches_deg, strict=True
    ):
        pose = {"x": x, "y": y, "z": z, "pitch": pitch_deg, "yaw": yaw_deg, "roll": 0}
        written = {key: f"{value:z.1f}" for key, value in pose.items()}
        SubElement(waypoints, "position", written, command=str(command)).tail = "\n"
    SubElement(element, "scenarios").extend(route.scenarios)
    return element
