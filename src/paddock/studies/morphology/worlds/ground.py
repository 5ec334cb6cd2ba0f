"""A world's ground in each of several environments: for MuJoCo, and to look heights up."""

import copy
import math
from collections.abc import Sequence
from xml.etree.ElementTree import Element

import mujoco
import numpy as np

from paddock.studies.morphology.bodies.mjcf import add
from paddock.studies.morphology.worlds.catalogue import World
from paddock.studies.morphology.worlds.terrain import CELL_M

WALL_HEIGHT_M = 3.0


def _thinning(cells: int) -> np.ndarray:
    """Offsets from 0 to `cells`: every cell nearby, and fewer further out, as DERL spaces them."""
    spread = -np.log1p(-np.arange(cells) / cells)
    return np.unique((spread / spread[-1] * cells).astype(int))


_AHEAD = np.union1d(-_thinning(10), _thinning(40))
_ASIDE = np.union1d(-_thinning(40), _thinning(40))
HEIGHT_MAP_M = CELL_M * (_AHEAD + 1j * _ASIDE[:, None]).ravel()
"""The points that a body sees, as ahead + i left."""


def add_ground(model: Element, worldbody: Element, world: World) -> None:
    half_length_m, half_width_m = world.length_m / 2, world.width_m / 2
    tilted = add(worldbody, "frame", euler=(0, -world.slope_deg, 0))
    frame = add(tilted, "frame", pos=(half_length_m - world.behind_m, 0, 0))
    if world.terrain:
        rows, columns = (round(each / CELL_M) + 1 for each in (world.width_m, world.length_m))
        size = half_length_m, half_width_m, world.terrain.highest_m, 1
        add(add(model, "asset"), "hfield", name="ground", nrow=rows, ncol=columns, size=size)
        add(frame, "geom", name="ground", type="hfield", hfield="ground")
    else:
        add(frame, "geom", name="ground", type="plane", size=(0, 0, 1))
    for sign in (1, -1):
        for centre, halves in (
            ((sign * (half_length_m + 0.5), 0), (0.5, half_width_m + 1)),
            ((0, sign * (half_width_m + 0.5)), (half_length_m + 1, 0.5)),
        ):
            add(frame, "geom", type="box", pos=(*centre, 0), size=(*halves, WALL_HEIGHT_M))


class Ground:
    """Terrain is written straight into each environment's model, so nothing is compiled again."""

    def __init__(self, world: World, model: mujoco.MjModel, envs: int) -> None:
        self._world, self._rise = world, math.tan(math.radians(world.slope_deg))
        self.models = [copy.copy(model) if world.terrain else model for _ in range(envs)]

    def redraw(self, env: int, rng: np.random.Generator) -> None:
        if terrain := self._world.terrain:
            heights = self.models[env].hfield("ground").data
            heights[:] = 0
            terrain.draw(heights, rng)
            heights /= terrain.highest_m

    def heights_m(self, points: np.ndarray, envs: Sequence[int] | None = None) -> np.ndarray:
        """At x + iy, by (environment, point). On terrain it is that of the nearest grid point."""
        world = self._world
        if not world.terrain:
            return self._rise * points.real
        [rows], [columns] = self.models[0].hfield_nrow, self.models[0].hfield_ncol
        row = np.rint((points.imag + world.width_m / 2) / CELL_M).astype(np.int32)
        column = np.rint((points.real + world.behind_m) / CELL_M).astype(np.int32)
        models = self.models if envs is None else [self.models[env] for env in envs]
        places = zip(models, row * columns + column, strict=True)
        shares = np.stack([model.hfield_data.take(at, mode="clip") for model, at in places])
        is_inside = (row >= 0) & (row < rows) & (column >= 0) & (column < columns)
        return np.where(is_inside, shares * world.terrain.highest_m, WALL_HEIGHT_M)
