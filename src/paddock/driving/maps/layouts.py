"""The street plans of the built-in towns: irregular grids, each fixed by a seed."""

import itertools
import random
from dataclasses import dataclass, field
from typing import NamedTuple

# How junctions are controlled, each as often as it is listed. "Side" signs spare the main road.
_CONTROLS = ["lights"] * 5 + ["all_way_stop", "side_stop", "side_stop", "side_yield"]
# The lane between a street's driving lanes and its sidewalk, from one line of the grid to the next.
_SIDE_LANES = ("parking", "biking", None)
# From the town's edge to the fork where a pair of ramps part, from there to the highway, and from
# there along it to each ramp's end.
_LINK_M, _RAMP_ACROSS_M, _RAMP_ALONG_M = 90.0, 45.0, 170.0
_HIGHWAY_KMH, _RAMP_KMH, _HIGHWAY_CORNER_M = 80, 60, 70.0


class Recipe(NamedTuple):
    seed: int
    columns: int
    rows: int
    block_m: float
    lane_width_m: float
    ring_lanes: int
    """Lanes per direction on the road around the town."""
    ring_kmh: int
    for_scenarios: bool = False
    """With parking lanes, bike lanes, and a one-way highway around it that ramps lead to."""


BUILTIN_TOWNS = {
    "Alder": Recipe(1, 5, 4, 115, 3.5, 1, 50),
    "Birch": Recipe(2, 5, 5, 105, 4.0, 2, 60),
    "Cedar": Recipe(3, 4, 4, 150, 3.5, 2, 80),
    "Elm": Recipe(4, 6, 4, 100, 3.75, 1, 40),
    "Hazel": Recipe(5, 5, 4, 125, 3.6, 2, 60),
    "Maple": Recipe(6, 5, 5, 120, 3.5, 2, 50),
    "Aspen": Recipe(11, 4, 4, 190, 3.5, 1, 60, for_scenarios=True),
    "Larch": Recipe(23, 5, 4, 175, 3.25, 1, 50, for_scenarios=True),
    "Oak": Recipe(30, 4, 5, 180, 3.3, 1, 70, for_scenarios=True),
    "Rowan": Recipe(42, 4, 4, 185, 3.25, 1, 60, for_scenarios=True),
    "Willow": Recipe(50, 5, 4, 185, 3.25, 1, 60, for_scenarios=True),
}


@dataclass(eq=False)
class Node:
    """A junction, or a bend if only two streets meet."""

    position: complex
    streets: list["Street"] = field(default_factory=list)
    control: str = "lights"
    corner_m: float = 0.0
    """Room for turning, on top of the streets' own width."""


@dataclass(eq=False)
class Street:
    start: Node
    end: Node
    lanes: int
    speed_kmh: int
    side_lane: str | None = None
    """Its OpenDRIVE type."""
    is_one_way: bool = False

    def __post_init__(self) -> None:
        self.start.streets.append(self)
        self.end.streets.append(self)

    def remove(self) -> None:
        self.start.streets.remove(self)
        self.end.streets.remove(self)

    def leads_to(self, node: Node) -> bool:
        return not self.is_one_way or node is self.end

    def leads_from(self, node: Node) -> bool:
        return not self.is_one_way or node is self.start

    @property
    def length_m(self) -> float:
        return abs(self.end.position - self.start.position)

    def direction_from(self, node: Node) -> complex:
        along = (self.end.position - self.start.position) / self.length_m
        return along if node is self.start else -along


def lay_out(recipe: Recipe) -> list[Node]:
    # Python guarantees the sequence of `random()` across versions, and of nothing else.
    draw = random.Random(recipe.seed).random

    def jitter() -> complex:
        return complex(draw() - 0.5, draw() - 0.5) * 0.22

    grid = [
        [
            Node((complex(column, row) + jitter()) * recipe.block_m)
            for column in range(recipe.columns)
        ]
        for row in range(recipe.rows)
    ]
    inner_streets = []
    side_lanes = itertools.cycle(_SIDE_LANES if recipe.for_scenarios else [None])
    for lines in (grid, list(zip(*grid, strict=True))):
        # The last line stands for "no avenue", and scenarios need one.
        avenue = 1 + int(draw() * (len(lines) - 1 - recipe.for_scenarios))
        for index, line in enumerate(lines):
            if index in (0, len(lines) - 1):
                lanes, speed_kmh = recipe.ring_lanes, recipe.ring_kmh
            else:
                lanes, speed_kmh = (2, 50) if index == avenue else (1, 30 if draw() < 0.5 else 40)
            side = next(side_lanes)
            streets = [Street(a, b, lanes, speed_kmh, side) for a, b in itertools.pairwise(line)]
            if 0 < index < len(lines) - 1 and index != avenue:
                inner_streets += streets

    for street in inner_streets:
        if draw() < 0.3 and len(street.start.streets) == len(street.end.streets) == 4:
            street.remove()
    nodes = list(itertools.chain(*grid))
    for street in list(dict.fromkeys(street for node in nodes for street in node.streets)):
        if draw() < 0.3:
            nodes.append(_bend(street, (0.07 + 0.06 * draw()) * (1 if draw() < 0.5 else -1)))

    for node in nodes:
        node.control = _CONTROLS[int(draw() * len(_CONTROLS))]
        node.corner_m = 4.5 + 3 * draw() if len(node.streets) > 2 else 10 + 14 * draw()
    return nodes + _highway(grid) if recipe.for_scenarios else nodes


def _highway(grid: list[list[Node]]) -> list[Node]:
    """It runs clockwise, so that the town is on its right. Each side has an exit and an entry."""
    edges = grid[0], [row[0] for row in grid], grid[-1], [row[-1] for row in grid]
    forks, sides = [], []
    for edge, outwards in zip(edges, (-1j, -1, 1j, 1), strict=True):
        gate, along = edge[len(edge) // 2], -1j * outwards
        fork = Node(gate.position + outwards * _LINK_M, control="none", corner_m=8.0)
        middle = fork.position + outwards * _RAMP_ACROSS_M
        off, on = (Node(middle + each * along * _RAMP_ALONG_M, control="none") for each in (-1, 1))
        Street(gate, fork, 1, 50)
        Street(off, on, 2, _HIGHWAY_KMH, is_one_way=True)
        Street(off, fork, 1, _RAMP_KMH, is_one_way=True)
        Street(fork, on, 1, _RAMP_KMH, is_one_way=True)
        forks.append(fork)
        sides.append((off, on, along))
    corners = []
    for (_, on, along), (off, _, _) in itertools.pairwise([*sides, sides[0]]):
        place = on.position + along * ((off.position - on.position) / along).real
        corners.append(corner := Node(place, corner_m=_HIGHWAY_CORNER_M))
        Street(on, corner, 2, _HIGHWAY_KMH, is_one_way=True)
        Street(corner, off, 2, _HIGHWAY_KMH, is_one_way=True)
    return [*forks, *(node for side in sides for node in side[:2]), *corners]


def _bend(street: Street, sideways: float) -> Node:
    """Replace a street by two that meet off its middle."""
    start, end = street.start, street.end
    middle = Node(start.position + (end.position - start.position) * complex(0.5, sideways))
    street.remove()
    Street(start, middle, street.lanes, street.speed_kmh, street.side_lane)
    Street(middle, end, street.lanes, street.speed_kmh, street.side_lane)
    return middle
