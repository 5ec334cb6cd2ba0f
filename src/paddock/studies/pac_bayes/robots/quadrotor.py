"""A quadrotor that picks a motion primitive from each depth image. It has no dynamics."""

import itertools
from collections.abc import Callable

import numpy as np
from PIL import Image

from paddock.runtime import heartbeat
from paddock.studies.pac_bayes.robots import corridor
from paddock.studies.pac_bayes.robots.camera import SIZE_PX, pixel_rays
from paddock.studies.pac_bayes.robots.quadrotor_policy import GRID, WEIGHTS, choose
from paddock.studies.pac_bayes.robots.sketches import draw_flight
from paddock.studies.pac_bayes.settings import QuadrotorSettings

TICKS, _TICK_S, _GRAVITY_MPS2 = 20, 0.05, 9.8
EYE_M, RAYS = np.array([0, 0.1697, -0.09]), pixel_rays((0, 2**0.5, -0.11), 130)


def _primitive(right_m: float, up_m: float) -> tuple[np.ndarray, np.ndarray]:
    """The disc's place and its normal at each tick, which are equally far apart on an S-curve."""
    shares = np.linspace(0, 1, 2001)
    swerve = 1 / (1 + np.exp(-6.5 * (shares - 0.5)))
    curve = np.array([right_m * swerve, 1.25 * shares, up_m * swerve])
    arc_m = np.cumsum([0, *np.linalg.norm(np.diff(curve), axis=0)])
    stops_m = np.linspace(0, arc_m[-1], TICKS + 1)
    points = np.transpose([np.interp(stops_m, arc_m, axis) for axis in curve])
    thrusts = np.vstack([np.diff(points, 2, axis=0) / _TICK_S**2, np.zeros(3)])
    thrusts[:, 2] += _GRAVITY_MPS2
    return points[:TICKS], thrusts / np.linalg.norm(thrusts, axis=1, keepdims=True)


_SWERVES_M = itertools.product(np.linspace(-1, 1, GRID), repeat=2)
PATHS_M, NORMALS = np.stack(list(itertools.starmap(_primitive, _SWERVES_M)), axis=1).copy()


class Quadrotor:
    weights = WEIGHTS

    def __init__(self, settings: QuadrotorSettings) -> None:
        self._settings = settings

    def costs(self, seed: int, policies: np.ndarray) -> np.ndarray:
        return self._fly(corridor.draw_cylinders(seed, self._settings), policies, lambda _: None)

    def _fly(
        self, cylinders: np.ndarray, policies: np.ndarray, watch: Callable[[np.ndarray], None]
    ) -> np.ndarray:
        """Policies that have chosen alike fly as a flock, which shares its image and its fate."""
        decisions, costs = self._settings.decisions, np.empty(len(policies))
        policies = np.ascontiguousarray(policies, np.float32).view()
        policies.flags.writeable = False  # Either kind would be compiled for separately.
        flocks = [(0, corridor.START_M, np.arange(len(policies)))]
        while flocks:
            decision, place, members = flocks.pop()
            image = corridor.depths_from(cylinders, place + EYE_M, RAYS).reshape(SIZE_PX, SIZE_PX)
            chosen = choose(policies, members, image)
            for primitive in set(chosen.tolist()):
                path, flock = place + PATHS_M[primitive], members[chosen == primitive]
                tick = corridor.first_contact(cylinders, path, NORMALS[primitive])
                watch(path := path[: tick + 1 or TICKS])
                if tick < 0 and decision + 1 < decisions:
                    flocks.append((decision + 1, path[-1], flock))
                else:
                    costs[flock] = self._cost(decision * TICKS + len(path) - 1, path[-1, 1])
            heartbeat.beat()
        return costs

    def _cost(self, last_tick: int, y_m: float) -> float:
        weight = self._settings.survival_weight
        unflown = 1 - last_tick / (self._settings.decisions * TICKS - 1)
        return weight * unflown + (1 - weight) * max(1 - abs(y_m - 1) / 15, 0)

    def film(self, seed: int, policy: np.ndarray) -> list[Image.Image]:
        cylinders, paths = corridor.draw_cylinders(seed, self._settings), list[np.ndarray]()
        [cost] = self._fly(cylinders, policy[None], paths.append)
        path = np.concatenate(paths)
        return [
            draw_flight(
                cylinders,
                path[: tick + 1],
                corridor.depths_from(cylinders, path[tick] + EYE_M, RAYS),
                f"seed {seed}, cost {cost:.2f}",
            )
            for tick in [*range(0, len(path), 2), len(path) - 1]
        ]
