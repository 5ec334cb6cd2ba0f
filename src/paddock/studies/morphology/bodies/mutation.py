"""UNIMAL's seven mutations. Each makes one attempt, and gives None if that breaks a rule."""

from collections.abc import Callable, Sequence
from typing import Literal, TypeVar

import numpy as np

from paddock.errors import InputError
from paddock.studies.morphology.bodies.genome import Genome, Hinge, Limb
from paddock.studies.morphology.bodies.skeleton import is_sound
from paddock.studies.morphology.bodies.space import AZIMUTHS_DEG, POLARS_DEG, DesignSpace, Mutation

T = TypeVar("T")
Hinges = tuple[Hinge, ...]
_ATTEMPTS = 50
_POINTS: tuple[Literal["middle", "tip"], ...] = ("middle", "tip")
_AXES: tuple[Literal["x", "y"], ...] = ("x", "y")


class Sterile(InputError):
    """None of the allowed mutations can change a body."""


class Breeder:
    def __init__(self, space: DesignSpace, rng: np.random.Generator) -> None:
        self._space, self._rng = space, rng

    def mutate(self, parent: Genome, mutations: Sequence[Mutation]) -> tuple[Genome, Mutation]:
        """The child always differs. A mutation that finds no way to change it yields to another."""
        for index in self._rng.permutation(len(mutations)):
            attempt: Callable[[Genome], Genome | None] = getattr(self, f"_{mutations[index]}")
            for _ in range(_ATTEMPTS):
                if (child := attempt(parent)) and child != parent:
                    return child, mutations[index]
        raise Sterile(
            f"None of {', '.join(mutations)} can change a body with {parent.limb_count} limbs. "
            "Add to evolution.mutations, or widen the choices under `bodies`."
        )

    def founder(self, mutations: Sequence[Mutation]) -> Genome:
        """Mutates a bare head until it has enough limbs."""
        target = self._pick(self._space.founder_limbs)
        genome, _ = self.mutate(self._density(Genome(0, 0)), ["grow_limb"])
        while genome.limb_count < target:
            genome, _ = self.mutate(genome, mutations)
        return genome

    def _pick(self, choices: Sequence[T]) -> T:
        return choices[int(self._rng.random() * len(choices))]

    def _grow_limb(self, genome: Genome) -> Genome | None:
        """The directions are drawn from all 24, so those that break the symmetry are refused."""
        points = [(place, at, copies) for place, _, copies in genome.genes() for at in _POINTS]
        parent, at, parents = self._pick([((), "centre", 1), *points])
        is_pair = parents == 1 and self._rng.random() < 0.5
        azimuth_deg, polar_deg = self._pick(AZIMUTHS_DEG), self._pick(POLARS_DEG)
        azimuth_deg = 0 if polar_deg == 180 else min(azimuth_deg, 360 - azimuth_deg)
        has_room = genome.limb_count + parents + is_pair <= self._space.most_limbs
        if not has_room or is_pair != (azimuth_deg % 180 != 0):
            return None
        length_m = self._pick(self._space.lengths_m)
        limb = Limb(at, azimuth_deg, polar_deg, length_m, self._new_hinges())  # type: ignore[arg-type]
        child = genome.with_children(parent, lambda limbs: (*limbs, limb))
        return child if is_sound(child) else None

    def _delete_limb(self, genome: Genome) -> Genome | None:
        if genome.limb_count <= 2:
            return None
        *parent, at = self._pick([place for place, limb, _ in genome.genes() if not limb.children])
        return genome.with_children(tuple(parent), lambda limbs: limbs[:at] + limbs[at + 1 :])

    def _limb_params(self, genome: Genome) -> Genome | None:
        place, _, _ = self._pick(list(genome.genes()))
        child = genome.with_limb(place, length_m=self._pick(self._space.lengths_m))
        return child if child != genome and is_sound(child) else None

    def _density(self, genome: Genome) -> Genome:
        head, limbs = map(self._pick, (self._space.head_densities, self._space.limb_densities))
        return genome._replace(head_density=head, limb_density=limbs)

    def _dof(self, genome: Genome) -> Genome:
        return self._all_or_one(genome, lambda _: self._new_hinges())

    def _gear(self, genome: Genome) -> Genome:
        gears = self._space.gears
        return self._all_or_one(
            genome, lambda hinges: tuple(each._replace(gear=self._pick(gears)) for each in hinges)
        )

    def _joint_angle(self, genome: Genome) -> Genome:
        ranges = self._space.ranges_deg
        return self._all_or_one(
            genome, lambda hinges: tuple(e._replace(range_deg=self._pick(ranges)) for e in hinges)
        )

    def _all_or_one(self, genome: Genome, redraw: Callable[[Hinges], Hinges]) -> Genome:
        genes = list(genome.genes())
        for place, limb, _ in genes if self._rng.random() < 0.5 else [self._pick(genes)]:
            genome = genome.with_limb(place, hinges=redraw(limb.hinges))
        return genome

    def _new_hinges(self) -> Hinges:
        space, axes = self._space, self._pick(self._space.axes)
        return tuple(
            Hinge(axis, self._pick(space.ranges_deg), self._pick(space.gears))
            for axis in _AXES
            if axis in axes
        )
