"""The kinds of step that run the user's programs, and take what they have made."""

from pathlib import Path
from typing import Any

from paddock.runtime.spec import AcrossNodes
from paddock.store.plans import Kind


class Programs(AcrossNodes):
    launch_workers: str = "paddock.studies.programs.job:launch_workers"
    settings: dict[str, Any]
    """All of the experiment's, with those that only say how the programs are watched."""
    route_files: list[Path]
    """By rank. One that a step makes is in the folder that the step's key names."""


PROGRAMS = Kind("programs", ("routes",), (), Programs)
OUTPUTS: Kind[Any] = Kind("outputs", ("programs",))
