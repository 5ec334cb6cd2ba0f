"""The street plans of the built-in towns: irregular grids, each fixed by a seed."""

import itertools
import random
from dataclasses import dataclass, field
from typing import NamedTuple

# How junctions are controlled, each as often as it is listed. "Side" signs spare the main road.
_CONTROLS = ["lights"] * 5 + ["all_way_stop", "side_stop", "side_stop", "side_yield"]


class Recipe(NamedTuple):
    seed: int
    columns: int
    rows: int
    block_m: float
    lane_width_m: float
    ring_lanes: int
    """Lanes per direction on the road around the town."""
    ring_kmh: int


BUILTIN_TOWNS = {
    "Alder": Recipe(1, 5, 4, 115, 3.5, 1, 50),
    "Birch": Recipe(2, 5, 5, 105, 4.0, 2, 60),
    "Cedar": Recipe(3, 4, 4, 150, 3.5, 2, 80),
    "Elm": Recipe(4, 6, 4, 100, 3.75, 1, 40),
    "Hazel": Recipe(5, 5, 4, 125, 3.6, 2, 60),
    "Maple": Recipe(6, 5, 5, 120, 3.5, 2, 50),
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

    def __post_init__(self) -> None:
        self.start.streets.append(self)
        self.end.streets.append(self)

    def remove(self) -> None:
        self.start.streets.remove(self)
        self.end.streets.remove(self)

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
    for lines in (grid, list(zip(*grid, strict=True))):
        avenue = 1 + int(draw() * (len(lines) - 1))  # The last line stands for "no avenue".
        for index, line in enumerate(lines):
            if index in (0, len(lines) - 1):
                lanes, speed_kmh = recipe.ring_lanes, recipe.ring_kmh
            else:
                lanes, speed_kmh = (2, 50) if index == avenue else (1, 30 if draw() < 0.5 else 40)
            streets = [Street(a, b, lanes, speed_kmh) for a, b in itertools.pairwise(line)]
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
    return nodes


def _bend(street: Street, sideways: float) -> Node:
    """Replace a street by two that meet off its middle."""
    start, end = street.start, street.end
    middle = Node(start.position + (end.position - start.position) * complex(0.5, sideways))
    street.remove()
    Street(start, middle, street.lanes, street.speed_kmh)
    Street(middle, end, street.lanes, street.speed_kmh)
    return middle
