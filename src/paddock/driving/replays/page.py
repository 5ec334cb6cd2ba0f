"""Write the viewer with its drives and their roads inside it."""

import base64
import hashlib
import json
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import jinja2
import numpy as np

from paddock.driving.maps.town import Signal, Surface, Town
from paddock.driving.pictures.canvas import SIGNS, SURFACES, directions, places
from paddock.driving.replays.traces import OTHERS_EVERY, REWARD_UNIT, UNITS, Trace
from paddock.driving.task.state import STEP_S
from paddock.driving.trials import Trial
from paddock.files import atomic_write

MOST_ROUTES, MOST_BYTES = 50, 9_500_000
_POINTS_APART = 3
# Roads are kept if they lie in a square of this size that a route crosses, or beside one.
_SQUARE_M = 100.0


class Replay(NamedTuple):
    trial: Trial
    record: dict[str, Any]
    packed_trace: bytes


def packed(value: Trace) -> bytes:
    return zlib.compress(json.dumps(value, separators=(",", ":")).encode(), 9)


def write_replays(replays: Sequence[Replay], of_routes: int, path: Path) -> None:
    """`replays` come the worst first. If they are too large, the last are left out."""
    entries = list(map(_entry, replays))
    towns = {each.trial.stage.town_name: each.trial.stage.town for each in replays}
    roads = {
        name: _text(
            packed(_roads(town, [e.trial for e in replays if e.trial.stage.town_name == name]))
        )
        for name, town in towns.items()
    }
    sizes = sum(map(len, roads.values())) + np.cumsum([len(json.dumps(e)) for e in entries])
    data = {
        "routes": entries[: max(int((sizes < MOST_BYTES).sum()), 1)],
        "towns": roads,
        "of": of_routes,
        "units": UNITS | {"reward": REWARD_UNIT, "step": STEP_S, "others_every": OTHERS_EVERY},
    }
    loader = jinja2.PackageLoader(__package__, ".")
    templates = jinja2.Environment(loader=loader, autoescape=True)
    script = Path(__file__).with_name("viewer.js").read_text()
    digest = _text(hashlib.sha256(script.encode()).digest())
    with atomic_write(path) as file:
        page = templates.get_template("viewer.html").render(data=data, script=script, digest=digest)
        file.write(page.encode())


def _text(content: bytes) -> str:
    return base64.b64encode(content).decode()


def _entry(replay: Replay) -> dict[str, Any]:
    (stage, route, _), record = replay.trial, replay.record
    waypoints = places(stage.course.waypoints_of(route))
    return {
        "index": record["index"],
        "town": stage.town_name,
        "status": record["status"],
        "score": record["scores"]["score_composed"],
        "completion": record["scores"]["score_route"],
        "path": _text(packed({"points": _outline(_thinned(waypoints))})),
        "trace": _text(replay.packed_trace),
    }


def _thinned(points: np.ndarray) -> np.ndarray:
    return np.concatenate([points[:-1:_POINTS_APART], points[-1:]])


def _outline(points: np.ndarray) -> list[float]:
    """As x, y, x, y and so on."""
    return np.column_stack([points.real, points.imag]).astype(float).round(1).ravel().tolist()


def _roads(town: Town, trials: Sequence[Trial]) -> dict[str, Any]:
    def squares(points: np.ndarray) -> np.ndarray:
        return np.floor(points["x"] / _SQUARE_M) + 1j * np.floor(points["y"] / _SQUARE_M)

    crossed = [squares(each.stage.course.waypoints_of(each.route)) for each in trials]
    around = np.add.outer([-1, 0, 1], [-1j, 0, 1j]).ravel()
    wanted = np.add.outer(np.unique(np.concatenate(crossed)), around)
    lanes = np.unique(town.points["lane"][np.isin(squares(town.points), wanted)])
    found: dict[str, Any] = {"surfaces": {colour: [] for colour in SURFACES.values()}}
    found |= {"marked": [], "stop_lines": {}}
    for lane in lanes.tolist():
        points = _thinned(town.points_of(lane))
        if (surface := points["surface"][0]) not in SURFACES:
            continue
        across = 1j * directions(points) * points["half_width_m"]
        left, right = places(points) - across, places(points) + across
        found["surfaces"][SURFACES[surface]].append(_outline(np.concatenate([left, right[::-1]])))
        if surface == Surface.DRIVING and town.lanes["junction"][lane] < 0:
            found["marked"] += [_outline(left), _outline(right)]
        if (signal := town.lanes["signal"][lane]) != Signal.NONE:
            colour = None if signal == Signal.LIGHT else SIGNS[signal]
            found["stop_lines"][lane] = [colour, _outline(np.array([left[0], right[0]]))]
    return found
