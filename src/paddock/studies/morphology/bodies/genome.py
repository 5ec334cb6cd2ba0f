"""A body's design, as an immutable value. Bilateral symmetry is built in: a pair is one gene."""

from collections.abc import Callable, Iterator
from typing import Any, Literal, NamedTuple, Self

Place = tuple[int, ...]
"""Of a limb: its index among the head's limbs, then among that one's children, and so on."""


class Hinge(NamedTuple):
    axis: Literal["x", "y"]
    """In the limb's own frame, whose z runs along it."""
    range_deg: tuple[float, float]
    gear: float


class Limb(NamedTuple):
    """One limb in the plane of symmetry, or two if it or an ancestor `is_pair`."""

    at: Literal["centre", "middle", "tip"]
    """Of its parent. Only the head has a centre."""
    azimuth_deg: int
    """From +x. A pair's twin has the opposite one."""
    polar_deg: int
    """From +z."""
    length_m: float
    hinges: tuple[Hinge, ...]
    children: tuple["Limb", ...] = ()

    @property
    def is_pair(self) -> bool:
        return self.azimuth_deg % 180 != 0


Limbs = tuple[Limb, ...]


class Genome(NamedTuple):
    head_density: float
    limb_density: float
    """In kg/m³."""
    limbs: Limbs = ()

    def genes(self) -> Iterator[tuple[Place, Limb, int]]:
        """Parents first, each with the number of limbs that it stands for."""
        return _walk(self.limbs, (), 1)

    @property
    def limb_count(self) -> int:
        return sum(copies for _, _, copies in self.genes())

    def with_children(self, parent: Place, change: Callable[[Limbs], Limbs]) -> Self:
        """The empty place is the head."""
        return self._replace(limbs=_changed(self.limbs, parent, change))

    def with_limb(self, place: Place, **changes: Any) -> Self:
        *parent, at = place
        return self.with_children(
            tuple(parent), lambda old: (*old[:at], old[at]._replace(**changes), *old[at + 1 :])
        )

    def plain(self) -> dict[str, Any]:
        """As JSON values."""
        return {**self._asdict(), "limbs": list(map(_plain, self.limbs))}

    @classmethod
    def of(cls, plain: dict[str, Any]) -> Self:
        return cls(**plain)._replace(limbs=tuple(map(_limb_of, plain["limbs"])))


def _walk(limbs: Limbs, parent: Place, parents: int) -> Iterator[tuple[Place, Limb, int]]:
    for index, limb in enumerate(limbs):
        place, copies = (*parent, index), 2 if limb.is_pair else parents
        yield place, limb, copies
        yield from _walk(limb.children, place, copies)


def _changed(limbs: Limbs, parent: Place, change: Callable[[Limbs], Limbs]) -> Limbs:
    if not parent:
        return change(limbs)
    at = parent[0]
    limb = limbs[at]._replace(children=_changed(limbs[at].children, parent[1:], change))
    return (*limbs[:at], limb, *limbs[at + 1 :])


def _plain(limb: Limb) -> dict[str, Any]:
    hinges = [{**each._asdict(), "range_deg": list(each.range_deg)} for each in limb.hinges]
    return {**limb._asdict(), "hinges": hinges, "children": list(map(_plain, limb.children))}


def _limb_of(plain: dict[str, Any]) -> Limb:
    hinges = (Hinge(**each | {"range_deg": tuple(each["range_deg"])}) for each in plain["hinges"])
    children = map(_limb_of, plain["children"])
    return Limb(**plain)._replace(hinges=tuple(hinges), children=tuple(children))
