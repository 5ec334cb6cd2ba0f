"""A step is one job's folder, named by a hash of everything that went into it."""

import shutil
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Self

from paddock.config.settings import SiteSettings
from paddock.files import (
    hash_file,
    hash_json,
    read_json,
    read_versioned,
    write_json,
    write_versioned,
)
from paddock.store.locks import LOCK_FILE
from paddock.store.provenance import code_version

STEP_FORMAT = 1
RESULTS = Path("results")
MARKER = "finished"
_ORIGIN = "origin.json"


@dataclass(frozen=True)
class Result:
    """What a finished step reports. Writing it is the step's last act."""

    digest: str
    """A hash of the content that was made, free of times, paths and pids.

    It is empty if the step is one of as many as the site likes, and a later one hashes their work.
    """
    metrics: dict[str, float] = field(default_factory=dict)
    files: list[str] = field(default_factory=list)
    """Files in the step's folder. If one goes missing, the step runs again."""


@dataclass(frozen=True)
class Step:
    """A job's whole input. It is stored as `step.json`, so the job composes nothing."""

    folder: Path
    settings: dict[str, Any]
    files: dict[str, list[Path]]
    """The user's files, by role. Their content names the folder; their place does not."""
    after: dict[str, list[Path]]
    """The folders of earlier steps, by role."""
    context: dict[str, Any]
    """What the job needs but cannot change its result, such as the site's settings."""

    @classmethod
    def plan(
        cls,
        stem: Path,
        settings: Mapping[str, Any],
        *,
        files: Mapping[str, Sequence[Path]] = {},
        after: Mapping[str, Sequence["Step"]] = {},
        context: Mapping[str, Any] = {},
    ) -> Self:
        """The step in the folder `<stem>-<hash>`."""
        key = hash_json(
            {
                "settings": settings,
                "files": {role: [hash_file(path) for path in files[role]] for role in files},
                "after": {role: [step.folder.name for step in after[role]] for role in after},
            }
        )
        return cls(
            folder=stem.with_name(f"{stem.name}-{key[:10]}"),
            settings=dict(settings),
            files={role: list(paths) for role, paths in files.items()},
            after={role: [step.folder for step in steps] for role, steps in after.items()},
            context=dict(context),
        )

    @classmethod
    def load(cls, folder: Path) -> Self:
        stored = read_versioned(folder / "step.json", STEP_FORMAT)
        files, after = (
            {role: [Path(path) for path in paths] for role, paths in stored[key].items()}
            for key in ("files", "after")
        )
        return cls(folder, stored["settings"], files, after, stored["context"])

    def save(self) -> None:
        """Write `step.json` if it differs, so that its time changes only with its content."""
        stored = {"format": STEP_FORMAT, "settings": self.settings, "context": self.context}
        for key, by_role in (("files", self.files), ("after", self.after)):
            stored[key] = {role: [str(path) for path in paths] for role, paths in by_role.items()}
        if not self.description.exists() or read_json(self.description) != stored:
            write_json(self.description, stored)

    @property
    def description(self) -> Path:
        return self.folder / "step.json"

    @property
    def result_file(self) -> Path:
        return self.folder / "result.json"

    @property
    def error_file(self) -> Path:
        """Why the latest job failed, if it did."""
        return self.folder / "error.txt"

    def error(self, since: float = 0) -> str | None:
        path = self.error_file
        return path.read_text() if path.exists() and path.stat().st_mtime >= since else None

    @property
    def kind(self) -> str:
        return self.folder.name.rpartition("-")[0]

    @property
    def label(self) -> str:
        """For people. Its context may tell it from the others of its kind."""
        return f"{self.kind} ({self.context['label']})" if "label" in self.context else self.kind

    @property
    def experiment_folder(self) -> Path:
        """`results/NAME`, for a step in `results/NAME/steps/`."""
        return self.folder.parent.parent

    @property
    def events_file(self) -> Path:
        return self.experiment_folder / "events.jsonl"

    @property
    def site(self) -> SiteSettings:
        """A shared step has the defaults, as it belongs to no experiment."""
        return SiteSettings.parse(self.context.get("site", {}))

    def earlier(self, role: str) -> list["Step"]:
        return [Step.load(folder) for folder in self.after[role]]

    def begin(self) -> None:
        """Note the code that is about to do the work, and drop work whose basis is gone.

        An earlier step that was deleted and run again under other code keeps its name, but not
        its result. Shared steps are exempt: no change of code may cost a training.
        """
        own = [f for each in self.after.values() for f in each if f.parent == self.folder.parent]
        basis = {folder.name: Step.load(folder).result().digest for folder in own}
        origin = self._origin() or {"basis": basis, "code": []}
        if origin["basis"] != basis:
            self._drop_work()
            origin = {"basis": basis, "code": []}
        if not self.is_finished() and code_version() not in origin["code"]:
            code = [*origin["code"], code_version()]
            write_versioned(self.folder / _ORIGIN, STEP_FORMAT, {"basis": basis, "code": code})

    def code_versions(self) -> list[dict[str, Any]]:
        """All that have worked on this step, in order."""
        return self._origin().get("code", [])

    def _origin(self) -> dict[str, Any]:
        path = self.folder / _ORIGIN
        return read_versioned(path, STEP_FORMAT) if path.exists() else {}

    def _drop_work(self) -> None:
        self.result_file.unlink(missing_ok=True)
        kept = (self.description.name, _ORIGIN, LOCK_FILE, "job.log", "logs", "modules.json")
        for path in (each for each in self.folder.iterdir() if each.name not in kept):
            (shutil.rmtree if path.is_dir() else Path.unlink)(path)

    def finish(self, result: Result) -> None:
        write_versioned(self.result_file, STEP_FORMAT, asdict(result))

    def result(self) -> Result:
        return Result(**read_versioned(self.result_file, STEP_FORMAT))

    def update_marker(self) -> None:
        """Make the file `finished` say whether the step is.

        That file is the job's only declared output. Snakemake deletes declared outputs
        whenever it is unsure of them, and this way it never deletes any work.
        """
        marker = self.folder / MARKER
        if not all(path.exists() for path in self.products):
            self.result_file.unlink(missing_ok=True)  # What replaces them may differ.
        if not self.is_finished():
            marker.unlink(missing_ok=True)
        elif not marker.exists():
            marker.write_text(
                "\n"
            )  # Snakemake would judge an empty one by its checksum, not its age.

    @property
    def products(self) -> list[Path]:
        """What must exist outside its folder, such as episodes that several steps share."""
        return [Path(each) for each in self.context.get("products", [])]

    def is_finished(self) -> bool:
        if not self.result_file.exists():
            return False
        own = [self.folder / name for name in self.result().files]
        return all(path.exists() for path in [*own, *self.products])
