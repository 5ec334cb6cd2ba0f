"""What stands still in a town: roads and their marks, lights, signs, and invented buildings."""

import functools

import numpy as np
from scipy.spatial import KDTree

from paddock.driving.cameras.faces import Finish, box, faces, joined, placed
from paddock.driving.cameras.rig import Label
from paddock.driving.maps.town import MAX_SPAN_M, Mark, Signal, Surface, Town, positions
from paddock.driving.task.state import Light
from paddock.seeds import stream

RANGE_M = 110.0
_CELL_M = 24.0
# By `Surface`. Where two overlap, the one that is lifted more shows.
_SURFACE_COLOURS = np.array([(92, 92, 96), (104, 104, 106), (120, 118, 112), (176, 170, 160)])
_SURFACE_LIFTS_M = np.array([0.0, -0.01, -0.02, -0.03])
_MARK_LIFT_M, _MARK_HALF_WIDTH_M, _DASH_M = 0.02, 0.08, 3.0
_WHITE, _STEEL, _BLACK = (240, 240, 235), (130, 132, 135), (18, 18, 20)
# A light hangs over its lane, far enough past the line to be seen from there. Its lamps are
# several times a real one's size, so that they fill a pixel of a reduced image.
_LIGHT_PAST_LINE_M, _LIGHT_HEIGHT_M, _LAMP_M = 11.0, 3.5, 0.9
_LAMPS = {Light.RED: (255, 25, 20), Light.YELLOW: (255, 200, 20), Light.GREEN: (20, 255, 90)}
_SIGN_COLOURS = {Signal.STOP: (215, 25, 30), Signal.YIELD: (245, 215, 60)}
_PLOT_M, _SET_BACK_M = 14.0, 7.0
_WALLS = np.array([(190, 170, 140), (160, 110, 90), (200, 200, 195), (130, 140, 155)])


class Scenery:
    def __init__(self, town: Town, name: str, signals: bool) -> None:
        parts = [*_roads(town), _buildings(town, name), *(_signals(town) if signals else [])]
        self._faces = joined(*parts)
        self._tree = KDTree(self._faces["corners"][:, :, :2].mean(axis=1))
        self._around_cell = functools.lru_cache(maxsize=128)(self._search)

    def around(self, x: float, y: float) -> np.ndarray:
        """The faces within `RANGE_M`, and some more."""
        return self._around_cell(round(x / _CELL_M), round(y / _CELL_M))

    def _search(self, column: int, row: int) -> np.ndarray:
        centre = column * _CELL_M, row * _CELL_M
        found = self._tree.query_ball_point(centre, RANGE_M + _CELL_M, return_sorted=True)
        return self._faces[np.array(found, int)]


def _edges(points: np.ndarray, side: int, out_m: float, ahead_m: float = 0) -> np.ndarray:
    """Places `out_m` to the right of the lanes' edges on one side."""
    right_m = side * points["half_width_m"] + out_m
    shift = (ahead_m + 1j * right_m) * (points["cos"] + 1j * points["sin"])
    return positions(points) + np.stack([shift.real, shift.imag, 0 * shift.real], axis=-1)


def _roads(town: Town) -> list[np.ndarray]:
    starts, ends = (town.points[town.spans[end]] for end in ("first_point", "last_point"))
    # Neighbouring lanes are cut at different places, so their edges need to overlap a little.
    outline = (starts, -1, -0.05), (ends, -1, 0.05), (ends, 1, 0.05), (starts, 1, -0.05)
    corners = np.stack([_edges(at, side, 0.1 * side, ahead) for at, side, ahead in outline], 1)
    surfaces = starts["surface"]
    corners[..., 2] += _SURFACE_LIFTS_M[surfaces, None]
    ground = faces(corners, _SURFACE_COLOURS[surfaces], Label.ROAD, Finish.GROUND)
    ground["label"][surfaces == Surface.SIDEWALK] = Label.SIDEWALK
    is_marked = (surfaces == Surface.DRIVING) & (town.lanes["junction"][starts["lane"]] < 0)
    marks = [_marks(starts[is_marked], ends[is_marked], side) for side in (-1, 1)]
    return [ground, *marks, _aprons(town)]


def _marks(starts: np.ndarray, ends: np.ndarray, side: int) -> np.ndarray:
    """Along one edge of these spans. Each lane paints its own half of a line that it shares."""
    kinds = starts["mark_left" if side < 0 else "mark_right"]
    left_m, right_m = sorted((0, -side * _MARK_HALF_WIDTH_M))
    outline = (starts, left_m), (ends, left_m), (ends, right_m), (starts, right_m)
    lines = np.stack([_edges(at, side, out_m) for at, out_m in outline], axis=1)
    lines[..., 2] += _MARK_LIFT_M
    broken = lines[kinds == Mark.BROKEN]
    first, last = broken[:, [0, 0, 3, 3]], broken[:, [1, 1, 2, 2]]
    lengths_m = np.linalg.norm(last[:, 0] - first[:, 0], axis=-1)
    counts = np.maximum(np.round(lengths_m / (2 * _DASH_M)), 1)[:, None, None]
    # A dash lies in the middle of its stretch, so that lanes in both directions agree on it.
    shares = np.array([0.25, 0.75, 0.75, 0.25])[:, None]
    dashes = [
        (first + (dash + shares) / counts * (last - first))[dash < counts[:, 0, 0]]
        for dash in range(round(MAX_SPAN_M / (2 * _DASH_M)) + 1)
    ]
    corners = np.concatenate([lines[kinds == Mark.SOLID], *dashes])
    return faces(corners, _WHITE, Label.ROAD_LINE, Finish.GROUND)


def _aprons(town: Town) -> np.ndarray:
    """Pave the gaps that a junction's lanes leave: from each of them to the junction's middle."""
    spans = town.spans[town.lanes["junction"][town.points["lane"][town.spans["first_point"]]] >= 0]
    spans = spans[town.points["surface"][spans["first_point"]] == Surface.DRIVING]
    starts, ends = (town.points[spans[end]] for end in ("first_point", "last_point"))
    _, junctions = np.unique(town.lanes["junction"][starts["lane"]], return_inverse=True)
    one, other = positions(starts), positions(ends)
    sums = np.stack([np.bincount(junctions, axis) for axis in one.T], axis=-1)
    middles = (sums / np.bincount(junctions)[:, None])[junctions]
    corners = np.stack([middles, one, other, middles], axis=1)
    faces_down = np.cross(one - middles, other - middles)[:, 2] < 0
    corners[faces_down] = corners[faces_down, ::-1]
    corners[..., 2] -= 0.04
    return faces(corners, _SURFACE_COLOURS[Surface.DRIVING], Label.ROAD, Finish.GROUND)


def _signals(town: Town) -> list[np.ndarray]:
    lanes = np.flatnonzero(town.lanes["signal"])
    lines = town.points[town.lanes["first_point"][lanes]]
    # Lanes that fork at a stop line share it.
    _, distinct = np.unique(positions(lines).round(), axis=0, return_index=True)
    lanes, lines = lanes[distinct], lines[distinct]
    kinds, half_m = town.lanes["signal"][lanes], lines["half_width_m"]
    bars = box((-0.5, 0), (-half_m, half_m), (0, _MARK_LIFT_M), "top")
    is_light = kinds == Signal.LIGHT
    return [
        faces(placed(bars, lines), _WHITE, Label.ROAD_LINE, Finish.GROUND),
        *_lights(lines[is_light], lanes[is_light]),
        *(part for kind in _SIGN_COLOURS for part in _signs(town, lines[kinds == kind], kind)),
    ]


def _lights(lines: np.ndarray, lanes: np.ndarray) -> list[np.ndarray]:
    at_m, low_m, high_m = _LIGHT_PAST_LINE_M, _LIGHT_HEIGHT_M, _LIGHT_HEIGHT_M + _LAMP_M
    half_m = 1.5 * _LAMP_M + 0.1
    housing = box((at_m, at_m + 0.3), (-half_m, half_m), (low_m - 0.1, high_m + 0.1))
    parts = [faces(placed(housing, lines), _BLACK, Label.TRAFFIC_SIGN)]
    for place, (state, colour) in enumerate(_LAMPS.items()):
        left_m = (place - 1.5) * _LAMP_M
        glass = box((at_m - 0.05, at_m), (left_m, left_m + _LAMP_M), (low_m, high_m), "back")
        lamps = faces(placed(glass, lines), colour, Label.TRAFFIC_SIGN, Finish.SIGNAL_LAMP)
        lamps["lane"], lamps["state"] = lanes[:, None], state
        parts.append(lamps)
    return parts


def _signs(town: Town, lines: np.ndarray, kind: Signal) -> list[np.ndarray]:
    """On the right, unless another lane is there."""
    driving = KDTree(positions(town.points[town.points["surface"] == Surface.DRIVING]))
    lines = lines[driving.query(_edges(lines, 1, 1.0, -1.0))[0] > 1.8]
    at_m = lines["half_width_m"] + 1.0
    pole = box((0, 0.1), (at_m - 0.05, at_m + 0.05), (0, 1.7))
    plate = (-0.05, 0.1), (at_m - 0.5, at_m + 0.5), (1.7, 2.7)
    return [
        faces(placed(pole, lines), _STEEL, Label.POLE),
        faces(placed(box(*plate, "back"), lines), _SIGN_COLOURS[kind], Label.TRAFFIC_SIGN),
        faces(placed(box(*plate, "front"), lines), _STEEL, Label.TRAFFIC_SIGN),
    ]


def _buildings(town: Town, name: str) -> np.ndarray:
    """On plots beside the streets. They depend on the town's name and on nothing else."""
    lanes = town.lanes[town.points["lane"]]
    per_plot = np.maximum(_PLOT_M / np.maximum(lanes["spacing_m"], 0.1), 1).astype(int)
    begins_plot = (np.arange(len(lanes)) - lanes["first_point"]) % per_plot == 0
    plots = town.points[begins_plot & (lanes["junction"] < 0) & (town.points["kerb"] != 0)]
    rng = stream(0, f"buildings in {name}")
    half_m, height_m = rng.uniform(4, 6.5, len(plots)), rng.uniform(4, 16, len(plots))
    right_m = plots["kerb"] * (plots["half_width_m"] + _SET_BACK_M + half_m)
    shapes = box((-half_m, half_m), (right_m - half_m, right_m + half_m), (-1, height_m))
    corners = placed(shapes, plots)
    colours = rng.choice(_WALLS, len(plots)) * rng.uniform(0.8, 1.1, (len(plots), 1))
    room_m, _ = KDTree(positions(town.points)[:, :2]).query(corners[:, 0, :, :2].mean(axis=1))
    is_built = (room_m > 1.42 * half_m + 2.5) & (rng.random(len(plots)) < 0.8)
    return faces(corners[is_built], colours[is_built, None], Label.BUILDING)
