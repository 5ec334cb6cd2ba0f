"""An experiment as a report sees it: its published results, or why it has none."""

import textwrap
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from paddock.files import read_json
from paddock.store.manifest import is_published, read_manifest
from paddock.store.runs import steps_behind
from paddock.store.steps import Step
from paddock.studies.presentation import Results

_LONGEST_CAUSE = 400


@dataclass(frozen=True)
class Member:
    publishing: Step
    manifest: dict[str, Any]
    """Empty if it has published nothing for these settings."""
    metrics: dict[str, float]

    @classmethod
    def read(cls, publishing: Step) -> Self:
        """A sweep or suite with unfinished members has results too, but is not done."""
        folder = publishing.experiment_folder
        manifest = read_manifest(folder) or {}
        is_partial = (
            manifest.get("published_by") == publishing.folder.name and not manifest["digest"]
        )
        if is_published(publishing) or is_partial:
            return cls(publishing, manifest, read_json(folder / "metrics.json"))
        return cls(publishing, {}, {})

    @property
    def folder(self) -> Path:
        return self.publishing.experiment_folder

    @property
    def name(self) -> str:
        return self.folder.name

    @property
    def settings(self) -> dict[str, Any]:
        return self.publishing.settings

    @property
    def results(self) -> Results:
        return Results(self.folder, self.settings, self.metrics, self.publishing.after["own"])

    def members(self) -> list["Member"]:
        return list(map(Member.read, self.publishing.earlier("members")))

    def cause(self) -> str:
        """Why it is not done."""
        return self.failure() or "It has not run to its end."

    def failure(self) -> str | None:
        """In a line. An error's log lies between its first and its last."""
        for step in [*steps_behind(self.publishing), self.publishing]:
            if error := step.error():
                first, *rest = error.strip().splitlines()
                told = " ".join([first, *(line.lstrip(" |") for line in rest[-1:])])
                return textwrap.shorten(f"{step.kind} failed: {told}", _LONGEST_CAUSE)
        return None
