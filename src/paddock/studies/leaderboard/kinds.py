"""The kinds of step that export an agent, drive one route, and merge the records."""

from pathlib import Path
from typing import Any

from pydantic import BaseModel

from paddock.config.settings import ContainerSettings
from paddock.store.plans import Kind

RECORD_FILE, RECORD_FORMAT = "record.json", 1


class Launch(BaseModel):
    """Where a route's evaluator is. All paths are absolute."""

    folder: Path
    script: Path
    scenario_runner: Path
    python_path: list[Path]
    python: str
    container: ContainerSettings | None


class RouteDetails(BaseModel):
    launch: Launch
    xml: str
    """A route file with this route alone."""


EXPORT: Kind[Any] = Kind("export", ("model",), ("agent/agent.py",))
ROUTE = Kind("route", ("agent",), (RECORD_FILE,), RouteDetails)
MERGE: Kind[Any] = Kind("merge", ("routes",), ("records.json",))
