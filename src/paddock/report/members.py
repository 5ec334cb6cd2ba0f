"""An experiment as a report sees it: its published results, or why it has none."""

import textwrap
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from paddock.errors import InputError
from paddock.files import read_json
from paddock.store.builds import Build, find_experiment, require_build
from paddock.store.manifest import is_published, last_manifest
from paddock.studies.presentation import Results

_LONGEST_CAUSE = 400


@dataclass(frozen=True)
class Member:
    build: Build
    manifest: dict[str, Any]
    """Empty if it has published nothing for these settings."""
    metrics: dict[str, float]

    @classmethod
    def read(cls, build: Build) -> Self:
        """A sweep or suite with unfinished members has results too, but is not done."""
        manifest, metrics = last_manifest(build.folder) or {}, build.folder / "metrics.json"
        is_partial = manifest.get("published_by") == build.key and not manifest["digest"]
        if is_published(build) or (is_partial and metrics.exists()):
            return cls(build, manifest, read_json(metrics))
        return cls(build, {}, {})

    @property
    def folder(self) -> Path:
        return self.build.folder

    @property
    def name(self) -> str:
        return self.build.name

    @property
    def settings(self) -> dict[str, Any]:
        return self.build.settings

    @property
    def results(self) -> Results:
        return Results(self.folder, self.settings, self.metrics, self.build.own)

    def members(self) -> list["Member"]:
        return list(map(Member.read, self.build.member_builds()))

    def cause(self) -> str:
        """Why it is not done."""
        return self.failure() or "It has not run to its end."

    def failure(self) -> str | None:
        """In a line. An error's log lies between its first and its last."""
        errors = [(step.kind, step.error()) for step in self.build.steps_behind()]
        for kind, error in [*errors, ("publish", self.build.error())]:
            if error:
                first, *rest = error.strip().splitlines()
                told = " ".join([first, *(line.lstrip(" |") for line in rest[-1:])])
                return textwrap.shorten(f"{kind} failed: {told}", _LONGEST_CAUSE)
        return None


def finished_member(name: str) -> Member:
    member = Member.read(require_build(find_experiment(name)))
    if not member.manifest.get("digest"):
        raise InputError(f"{name} is not done. See `paddock status {name}`.")
    return member
