"""Where a genome's limbs lie at rest, and whether they keep clear of each other.

It uses plain floats. Founders need a hundred thousand checks, and NumPy is slow on three numbers.
"""

import functools
import itertools
import math
from collections.abc import Iterator
from typing import NamedTuple

from paddock.studies.morphology.bodies.genome import Genome, Limb

Vector = tuple[float, float, float]
HEAD_RADIUS_M, LIMB_RADIUS_M = 0.1, 0.05
HEAD = -1
_CENTRE = 0.0, 0.0, 0.0
_TOUCHING_M = 1e-9  # Limbs that touch exactly do not overlap.


class Bone(NamedTuple):
    """A capsule, relative to the head's centre."""

    gene: Limb
    parent: int
    side: int
    """1 for the left twin and its descendants, -1 for the right one's, and 0 in the plane."""
    direction: Vector
    start: Vector
    end: Vector


def bones_of(genome: Genome) -> list[Bone]:
    """Parents first."""
    bones: list[Bone] = []

    def add(limbs: tuple[Limb, ...], parent: int) -> None:
        for gene in limbs:
            inherited = 0 if parent == HEAD else bones[parent].side
            for side in (1, -1) if gene.is_pair else (inherited,):
                x, y, z = direction_of(gene.azimuth_deg, gene.polar_deg)
                direction = x, side * y, z
                radius_m = HEAD_RADIUS_M if parent == HEAD else LIMB_RADIUS_M
                point = _CENTRE if parent == HEAD else _point_on(bones[parent], gene.at)
                start = along(point, direction, radius_m)
                end = along(start, direction, gene.length_m + LIMB_RADIUS_M)
                bones.append(Bone(gene, parent, side, direction, start, end))
                add(gene.children, len(bones) - 1)

    add(genome.limbs, HEAD)
    return bones


@functools.cache
def direction_of(azimuth_deg: int, polar_deg: int) -> Vector:
    azimuth, polar = math.radians(azimuth_deg), math.radians(polar_deg)
    exact = math.sin(polar) * math.cos(azimuth), math.sin(polar) * math.sin(azimuth)
    x, y, z = (round(each, 15) for each in (*exact, math.cos(polar)))  # Zeros are to be exact.
    return x, y, z


def along(point: Vector, direction: Vector, distance: float) -> Vector:
    (x, y, z), (dx, dy, dz) = point, direction
    return x + distance * dx, y + distance * dy, z + distance * dz


def hinge_axis(bone: Bone, axis: str) -> Vector:
    """The capsule's x or y, after the least rotation that takes -z to its direction.

    On the right it is reflected, so that equal angles give mirror images.
    """
    dx, dy, dz = direction_of(bone.gene.azimuth_deg, bone.gene.polar_deg)
    if axis == "x":
        x, y, z = 1 - dx * dx / (1 - dz), -dx * dy / (1 - dz), dx
    else:
        x, y, z = -dx * dy / (1 - dz), 1 - dy * dy / (1 - dz), dy
    return (-x, y, -z) if bone.side < 0 else (x, y, z)


def standing_height_m(bones: list[Bone]) -> float:
    """Of the head's centre above the body's lowest point."""
    return max([HEAD_RADIUS_M, *(LIMB_RADIUS_M - bone.end[2] for bone in bones)])


def overlaps(bones: list[Bone]) -> Iterator[tuple[int, int]]:
    """The parts that overlap at rest, but for a child with its parent."""
    for index, bone in enumerate(bones):
        reach_m = HEAD_RADIUS_M + LIMB_RADIUS_M - _TOUCHING_M
        if bone.parent != HEAD and _distance_m(_CENTRE, bone) < reach_m:
            yield HEAD, index
    for (index, first), (other, second) in itertools.combinations(enumerate(bones), 2):
        if second.parent != index and _gap_m(first, second) < 2 * LIMB_RADIUS_M - _TOUCHING_M:
            yield index, other


def is_sound(genome: Genome) -> bool:
    """Only twins on one point may overlap, and no limb may run along the parent it starts in."""
    bones = bones_of(genome)
    for bone in bones:
        if (
            bone.gene.at == "middle"
            and abs(_dot(bone.direction, bones[bone.parent].direction)) > 0.99
        ):
            return False
    return all(
        first != HEAD
        and bones[first].gene is bones[second].gene
        and bones[first].parent == bones[second].parent
        for first, second in overlaps(bones)
    )


def _point_on(bone: Bone, at: str) -> Vector:
    if at == "tip":
        return bone.end
    return along(bone.start, bone.direction, LIMB_RADIUS_M + bone.gene.length_m / 2)


def _dot(first: Vector, second: Vector) -> float:
    return first[0] * second[0] + first[1] * second[1] + first[2] * second[2]


def _nearest_on(bone: Bone, point: Vector) -> Vector:
    ahead_m = _dot(along(point, bone.start, -1), bone.direction)
    length_m = bone.gene.length_m + LIMB_RADIUS_M
    return along(bone.start, bone.direction, min(max(ahead_m, 0), length_m))


def _distance_m(point: Vector, bone: Bone) -> float:
    return math.dist(point, _nearest_on(bone, point))


def _gap_m(first: Bone, second: Bone) -> float:
    """Between the axes: take the lines' nearest point, and project it to and fro."""
    cosine, offset = _dot(first.direction, second.direction), along(second.start, first.start, -1)
    ahead_m = 0.0
    if (sine_squared := 1 - cosine**2) > 1e-9:
        ahead_m = _dot(offset, along(first.direction, second.direction, -cosine)) / sine_squared
    on_first = _nearest_on(first, along(first.start, first.direction, ahead_m))
    return _distance_m(_nearest_on(second, on_first), first)
