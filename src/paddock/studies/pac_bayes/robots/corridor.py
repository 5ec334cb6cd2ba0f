"""The quadrotor's world: a corridor of leaning cylinders. What is seen there, and what is hit.

A cylinder is a row: the x and y of its centre on the floor, its radius, and its unit axis.
"""

import math

import numpy as np

from paddock.errors import InputError
from paddock.studies.pac_bayes.robots.camera import MISS_M
from paddock.studies.pac_bayes.robots.compiled import kernel, routine
from paddock.studies.pac_bayes.settings import QuadrotorSettings

HALF_WIDTH_M, LENGTH_M, HEIGHT_M = 4.9, 14.0, 4.0
CYLINDER_HALF_M = 5.0
DISC_RADIUS_M, _DISC_HALF_M = 0.3, 0.05
START_M = np.array([0.0, 0.0, 2.0])
_CLEAR_AT_START_M, _MOST_DRAWS = 1.25, 20_000
_UP = np.array([0.0, 0.0, 1.0])


def draw_cylinders(seed: int, settings: QuadrotorSettings) -> np.ndarray:
    """In the original's order and from its generator, so that a seed is the same world there."""
    random, cylinders = np.random.RandomState(seed), np.empty((settings.obstacles, 6))
    for _ in range(_MOST_DRAWS):
        a, b = random.randn(settings.obstacles, 2).T
        cylinders[:, 3:] = (np.array([2 * a * b, -2 * a, 1 - a**2 + b**2]) / (1 + a**2 + b**2)).T
        for row in cylinders:
            row[:3] = random.random_sample(3)
            random.randint(4)  # The original's colour.
        least_m, most_m = settings.radius_m
        cylinders[:, :3] = (-5, 0, least_m) + cylinders[:, :3] * (10, LENGTH_M, most_m - least_m)
        if _is_start_clear(cylinders):
            return cylinders
    raise InputError(
        "No world leaves the quadrotor's start clear. Lower robot.arguments.obstacles."
    )


@routine
def _gap_to_disc_m(x: float, y: float, z: float, normal: np.ndarray) -> float:
    """Of a point, given from the disc's centre."""
    above = x * normal[0] + y * normal[1] + z * normal[2]
    aside = math.sqrt(max(x * x + y * y + z * z - above * above, 0.0))
    return math.hypot(max(aside - DISC_RADIUS_M, 0.0), max(abs(above) - _DISC_HALF_M, 0.0))


@routine
def _is_near(cylinders: np.ndarray, centre: np.ndarray, normal: np.ndarray, gap_m: float) -> bool:
    """Whether one is within `gap_m` of the disc. Its ends count as round."""
    extent_m = math.hypot(DISC_RADIUS_M, _DISC_HALF_M)
    for index in range(len(cylinders)):
        x, y, z = cylinders[index, 0] - centre[0], cylinders[index, 1] - centre[1], -centre[2]
        u, v, w = cylinders[index, 3], cylinders[index, 4], cylinders[index, 5]
        reach_m, along = cylinders[index, 2] + gap_m, -(x * u + y * v + z * w)
        if x * x + y * y + z * z - along * along > (reach_m + extent_m) ** 2:
            continue
        # The gap is convex along the axis, and least within the disc's extent of `along`.
        low = min(max(along - extent_m, -CYLINDER_HALF_M), CYLINDER_HALF_M)
        high = min(max(along + extent_m, -CYLINDER_HALF_M), CYLINDER_HALF_M)
        for _ in range(16):
            s, t = low + 0.45 * (high - low), low + 0.55 * (high - low)
            at_s = _gap_to_disc_m(x + s * u, y + s * v, z + s * w, normal)
            at_t = _gap_to_disc_m(x + t * u, y + t * v, z + t * w, normal)
            if min(at_s, at_t) < reach_m:
                return True
            low, high = (low, t) if at_s < at_t else (s, high)
    return False


@kernel
def _is_start_clear(cylinders: np.ndarray) -> bool:
    return not _is_near(cylinders, START_M, _UP, _CLEAR_AT_START_M)


@routine
def _extent_m(of_normal: float) -> float:
    """The disc's, along an axis on which its normal has this part."""
    return DISC_RADIUS_M * math.sqrt(max(1 - of_normal**2, 0.0)) + _DISC_HALF_M * abs(of_normal)


@kernel
def first_contact(cylinders: np.ndarray, centres: np.ndarray, normals: np.ndarray) -> int:
    """Among the disc's poses, or -1."""
    for tick in range(len(centres)):
        centre, normal = centres[tick], normals[tick]
        wide_m, high_m = _extent_m(normal[0]), _extent_m(normal[2])
        is_inside = -DISC_RADIUS_M < centre[1] < LENGTH_M + DISC_RADIUS_M
        is_at_shell = abs(centre[0]) + wide_m > HALF_WIDTH_M or centre[2] + high_m > HEIGHT_M
        if centre[2] < high_m or (is_inside and is_at_shell):
            return tick
        if _is_near(cylinders, centre, normal, 0.0):
            return tick
    return -1


@kernel
def depths_from(cylinders: np.ndarray, eye: np.ndarray, rays: np.ndarray) -> np.ndarray:
    """Each loop over the pixels is free of branches, so that it runs on many at once."""
    depths = np.empty(rays.shape[1], np.float32)
    _see_corridor(eye, rays, depths)
    for cylinder in cylinders:
        _see_cylinder(cylinder, eye, rays, depths)
    return depths


@routine
def _see_corridor(eye: np.ndarray, rays: np.ndarray, depths: np.ndarray) -> None:
    for pixel in range(len(depths)):
        x, y, z = rays[0, pixel], rays[1, pixel], rays[2, pixel]
        to_wall = (HALF_WIDTH_M - (eye[0] if x > 0 else -eye[0])) / max(abs(x), 1e-9)
        to_roof, to_floor = (HEIGHT_M - eye[2]) / max(z, 1e-9), eye[2] / max(-z, 1e-9)
        to_shell = min(to_wall, to_roof)
        is_hit = (to_shell > 0) & (abs(eye[1] + to_shell * y - LENGTH_M / 2) <= LENGTH_M / 2)
        depths[pixel] = min(to_shell if is_hit else MISS_M, to_floor, MISS_M)


@routine
def _see_cylinder(
    cylinder: np.ndarray, eye: np.ndarray, rays: np.ndarray, depths: np.ndarray
) -> None:
    """A ray is inside from when it is both within the radius and between the ends."""
    f32 = np.float32
    u, v, w = f32(cylinder[3]), f32(cylinder[4]), f32(cylinder[5])
    x, y, z = f32(eye[0] - cylinder[0]), f32(eye[1] - cylinder[1]), f32(eye[2])
    along = x * u + y * v + z * w
    x, y, z = x - along * u, y - along * v, z - along * w  # From the axis to the eye.
    excess = x * x + y * y + z * z - f32(cylinder[2] ** 2)
    to_top, to_foot = f32(CYLINDER_HALF_M) - along, f32(-CYLINDER_HALF_M) - along
    for pixel in range(len(depths)):
        a, b, c = rays[0, pixel], rays[1, pixel], rays[2, pixel]
        rise, closing = a * u + b * v + c * w, -(a * x + b * y + c * z)
        across = max(a * a + b * b + c * c - rise * rise, f32(1e-12))
        discriminant = closing * closing - across * excess
        root = np.sqrt(max(discriminant, f32(0)))
        per_rise, per_across = f32(1) / (rise + f32(1e-20)), f32(1) / across
        enters = max((closing - root) * per_across, min(to_top * per_rise, to_foot * per_rise))
        leaves = min((closing + root) * per_across, max(to_top * per_rise, to_foot * per_rise))
        is_hit = (discriminant > 0) & (enters < leaves) & (enters > f32(0.01))
        depths[pixel] = min(depths[pixel], enters if is_hit else f32(MISS_M))
