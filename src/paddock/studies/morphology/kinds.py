"""The kinds of step of an evolution of bodies."""

from typing import Any

from pydantic import BaseModel

from paddock.store.plans import Kind


class Founding(BaseModel):
    worlds: list[str]
    """All that the experiment names, to be checked before anything learns."""


FOUNDERS = Kind("founders", ("earlier",), ("bodies.json",), Founding)
SELECTION: Kind[Any] = Kind("selection", ("pool", "arrivals"), ("bodies.json", "pool.json"))
LIFETIMES: Kind[Any] = Kind("lifetimes", ("bodies",))
GENERATION: Kind[Any] = Kind("generation", ("lifetimes",), ("generation_{generation}.json",))
RANKING: Kind[Any] = Kind("ranking", ("generations", "ranking", "retrained"), ("bodies.json",))
SURVEY: Kind[Any] = Kind(
    "survey",
    ("founders", "last generation", "best", "champion", "transfer", "generations", "ranking"),
    ("records.json", "champion.gif"),
)
