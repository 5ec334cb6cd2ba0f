"""DERL's three worlds for evolution, and its eight test tasks."""

import functools
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from paddock.config.factories import resolve
from paddock.errors import InputError
from paddock.studies.morphology.worlds import terrain
from paddock.studies.morphology.worlds.tasks import Escape, Explore, Push, Reach, Speed, Task
from paddock.studies.morphology.worlds.terrain import Terrain

Point = tuple[float, float]
_CUBE = {"type": "box", "size": (0.2, 0.2, 0.2)}
_BALL = {
    **{"type": "sphere", "size": (0.2,), "density": 600},
    # It bounces, and comes to rest by its own friction against rolling.
    **{"condim": 6, "priority": 1, "friction": (0.7, 0.005, 0.005), "solref": (-10_000, -30)},
}
_NEAREST_M, _LARGEST_M = 2.0, 1000


@dataclass(frozen=True)
class World:
    """A walled rectangle. The body starts at (0, 0), on its middle line, and faces +x."""

    length_m: float
    width_m: float
    task: Task
    behind_m: float = 3
    """From the back wall to the start."""
    terrain: Terrain | None = None
    """If there is any, the body observes a height map."""
    slope_deg: float = 0
    """Uphill along +x, for a world without terrain."""
    thing: Mapping[str, Any] | None = None
    """The attributes of a MuJoCo geom that can be pushed about."""
    place: Callable[[np.random.Generator], tuple[Point, Point]] | None = None
    """Draws where the thing and the goal are. Without it there is no goal."""
    ends_at_sides: bool = False
    fall_share: float = 0.5
    """An episode ends once the head is no higher than this share of its standing height."""

    def __post_init__(self) -> None:
        if not (0 < self.behind_m < self.length_m <= _LARGEST_M and 2 < self.width_m <= _LARGEST_M):
            raise InputError(
                f"A World's length_m must exceed behind_m, its width_m 2, and neither {_LARGEST_M}."
            )
        if self.thing and not self.place:
            raise InputError("A World with a thing needs `place`, which says where that is.")
        if self.terrain and self.slope_deg:
            raise InputError("A World has terrain or slope_deg, not both. Draw the slope instead.")
        if self.terrain and self.terrain.size_m not in (None, (self.length_m, self.width_m)):
            raise InputError(f"That terrain needs a length_m and width_m of {self.terrain.size_m}.")


def _ahead(rng: np.random.Generator) -> tuple[Point, Point]:
    (thing_x, goal_x), (thing_y, goal_y) = rng.integers(15, 25, 2).cumsum(), rng.uniform(-15, 15, 2)
    return (thing_x, thing_y), (goal_x, goal_y)


def _anywhere(reach_m: float, rng: np.random.Generator) -> tuple[Point, Point]:
    """The start, the thing and the goal are well apart."""
    while True:
        thing, goal = rng.uniform(-reach_m, reach_m, (2, 2))
        if np.linalg.norm([thing, goal, goal - thing], axis=1).min() > _NEAREST_M:
            return tuple(thing), tuple(goal)


_FOR_EVOLUTION = {
    "FT": World(150, 150, Speed(), ends_at_sides=True),
    "VT": World(100, 100, Speed(), terrain=terrain.VARIED, ends_at_sides=True),
    "MVT": World(
        60, 40, Push(0.75), terrain=terrain.VARIED, thing={**_CUBE, "mass": 1}, place=_ahead
    ),
}
TEST_TASKS = {
    "patrol": World(60, 60, Reach(patrols=True), behind_m=30, place=lambda _: ((0, 0), (5, 0))),
    "point_navigation": World(
        100, 100, Reach(), behind_m=50, place=functools.partial(_anywhere, 45)
    ),
    "obstacle": World(150, 60, Speed(), terrain=terrain.BOXES, ends_at_sides=True),
    "exploration": World(100, 100, Explore(100), behind_m=50),
    "escape": World(100, 100, Escape(42), behind_m=50, terrain=terrain.BOWL),
    "incline": World(150, 40, Speed(10), slope_deg=10, ends_at_sides=True, fall_share=0.2),
    "push_box_incline": World(
        *(80, 40, Push(0.5)),
        slope_deg=10,
        thing={**_CUBE, "mass": 2},
        place=lambda _: ((2, 0), (72, 0)),
        fall_share=0.2,
    ),
    "ball": World(
        30, 30, Push(0.5), behind_m=15, thing=_BALL, place=functools.partial(_anywhere, 10)
    ),
}
WORLDS = _FOR_EVOLUTION | TEST_TASKS


def find_world(name: str) -> World:
    """One of `WORLDS`, or the user's `module:attribute`."""
    if not isinstance(world := WORLDS.get(name) or resolve(name), World):
        raise InputError(f"{name} must be a paddock.World.")
    return world
