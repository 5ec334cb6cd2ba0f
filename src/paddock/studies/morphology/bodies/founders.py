"""The first bodies: many are drawn, look-alikes are dropped, and a population is kept."""

from collections.abc import Iterable
from typing import get_args

from paddock.seeds import stream
from paddock.studies.morphology.bodies.genome import Genome
from paddock.studies.morphology.bodies.mutation import Breeder
from paddock.studies.morphology.bodies.skeleton import Vector, bones_of
from paddock.studies.morphology.bodies.space import DesignSpace, Mutation

_OVERSAMPLING = 10


def looks(genome: Genome) -> tuple[Vector, ...]:
    """Equal for bodies that match by DERL's `geom_orientation`.

    That pairs their limbs' rotations at rest, and asks for a total distance under 0.2. A rotation
    follows from the limb's direction, and those of any two directions differ by more than that.
    So bodies match just if they have the same directions, and a dictionary finds every match.
    """
    return tuple(sorted(bone.direction for bone in bones_of(genome)))


def draw_founders(
    space: DesignSpace, count: int, seed: int, unlike: Iterable[Genome] = ()
) -> list[Genome]:
    """Look-alikes, of each other or of `unlike`, only fill a shortfall."""
    seen, distinct, spare = set(map(looks, unlike)), [], []
    for index in range(_OVERSAMPLING * count):
        genome = Breeder(space, stream(seed, "founder", index)).founder(get_args(Mutation))
        if (key := looks(genome)) in seen:
            spare.append(genome)
        else:
            seen.add(key)
            distinct.append(genome)
    kept = stream(seed, "kept").permutation(len(distinct))
    return [*(distinct[index] for index in kept), *spare][:count]
