"""A step is one job's folder in the store, named by a hash of what goes into it."""

import os
import shutil
import uuid
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Annotated, Any, NamedTuple, Self, TypeVar

from pydantic import BaseModel, Field, TypeAdapter

from paddock.config.keying import split_settings
from paddock.config.settings import SiteSettings
from paddock.files import (
    atomic_write,
    copy_file,
    hash_json,
    read_versioned,
    write_json,
    write_versioned,
)
from paddock.store import recorder
from paddock.store.hashing import hash_content
from paddock.store.leases import LEASE_FILE
from paddock.store.locks import LOCK_FILE
from paddock.store.needs import Needs
from paddock.store.provenance import code_version

STEP_FORMAT, RESULT_FORMAT = 2, 1
RESULTS = Path("results")
STORE = RESULTS / "store"
HOMES = (STORE.name, "routes", "towns")
"""The folders of `results/` that hold steps. Repositories may share the last two."""
OUTPUTS, RESULT_FILE, EVENTS_FILE = "outputs", "result.json", "events.jsonl"
MODULES = "modules"
"""The role of the user's code among a step's files. It is recorded, and is not in the key."""
_ORIGIN, _RUN_ID = "origin.json", "run_id"
Details = TypeVar("Details", bound=BaseModel)


@dataclass(frozen=True)
class Result:
    """What a finished step reports. Writing it is the step's last act."""

    digest: str
    """A hash of the content that was made, free of times, paths and pids.

    It is empty if a later step hashes the work, as for collectors, whose number the site sets.
    """
    metrics: dict[str, float] = field(default_factory=dict)
    files: list[str] = field(default_factory=list)
    """Files in the step's folder. If one goes missing, the step runs again."""


class Milestone(NamedTuple):
    """A file of a step that is also a target in `results/NAME/`."""

    file: str
    outdates: tuple[str, ...] = ()
    """Files there that would mislead beside it. With any, it brings the earlier steps' files."""


class Dataset(NamedTuple):
    """Episodes that several steps fill or read, outside their own folders."""

    record: Path
    """A step with no job, which stands for the whole dataset and records the code behind it."""
    episodes: tuple[str, ...]
    """Those that must exist for this step to be finished."""
    elsewhere: Path | None = None

    @property
    def folder(self) -> Path:
        return self.elsewhere or self.record


def key_name(folder: Path) -> str:
    """KIND-KEY, without the `.2` of a step that has run again with other code or data."""
    stem, _, key = folder.name.rpartition("-")
    return f"{stem}-{key.partition('.')[0]}"


def revision_of(folder: Path) -> int:
    return int(folder.name.rpartition("-")[2].partition(".")[2] or 1)


def key_of(
    settings: Mapping[str, Any], hashes: Mapping[str, Sequence[str]], after: Mapping[str, list[str]]
) -> str:
    return hash_json({"settings": settings, "files": hashes, "after": after})[:10]


@dataclass(frozen=True)
class Step:
    """A job's whole input. It is stored as `step.json`, so the job composes nothing."""

    folder: Annotated[Path, Field(exclude=True)]
    kind: str
    """The name of its rule."""
    settings: dict[str, Any]
    files: dict[str, list[Path]]
    """The user's files, by role. Their content is in the key; their place is not."""
    after: dict[str, list[Path]]
    """The folders of earlier steps, by role."""
    hashes: dict[str, list[str]] = field(default_factory=dict)
    """Of `files`, as they were when the step was planned."""

    # The rest is not in the key.
    experiment_folder: Path = Path()
    """Of the experiment for which it last ran, which gets its events."""
    site: SiteSettings = field(default_factory=SiteSettings)
    needs: Needs = field(default_factory=lambda: Needs(memory_mb=500))
    details: dict[str, Any] = field(default_factory=dict)
    """What its kind needs to know besides, as `details_as` returns it."""
    inputs: tuple[Path, ...] = ()
    """The experiment's `inputs`."""
    reads_named_folders: bool = True
    """Whether a folder that a setting names counts as input, as such a file always does."""
    reads_anywhere: bool = False
    """Whether a file outside the repository counts if Python opens it, as an agent's weights do."""
    outputs: dict[str, str] = field(default_factory=dict)
    """The file behind each of its rule's outputs."""
    wait_for: tuple[Path, ...] = ()
    """Steps that go first, though it does not read them."""
    may_continue: tuple[Path, ...] = ()
    """Steps of the same code whose work it can take over."""
    dataset: Dataset | None = None
    fills_dataset: bool = False
    has_job: bool = True
    label: str | None = None
    """Tells it from the others of its kind, for people."""
    server: str | None = None
    """The `module:function` that adds its simulator's server."""
    not_repeatable: str | None = None
    """The reason, if there is one."""
    is_forced: bool = False
    """Whether it is a new revision only because the user has forced it."""
    snapshot: str | None = None
    """The code as it was when its command began."""
    slurm: dict[str, Any] | None = None
    """What its rule asks of SLURM."""

    # These are not stored.
    cores: Annotated[int, Field(exclude=True)] = 1
    in_foreground: Annotated[bool, Field(exclude=True)] = False
    """For `paddock debug`: all its work is done in this process, with no supervisor."""
    is_intermediate: Annotated[bool, Field(exclude=True)] = False
    """Only its digest is published."""
    milestone: Annotated[Milestone | None, Field(exclude=True)] = None
    may_differ_in: Annotated[tuple[str, ...], Field(exclude=True)] = ()
    """The settings in which a step that it `may_continue` can differ."""
    keyed_settings: Annotated[Any, Field(exclude=True)] = field(default=None, compare=False)
    """The part of `settings` that is in its key."""

    @classmethod
    def plan(
        cls,
        stem: Path,
        settings: Mapping[str, Any],
        *,
        files: Mapping[str, Sequence[Path]] = {},
        after: Mapping[str, Sequence["Step"]] = {},
        **fields: Any,
    ) -> Self:
        """The step in the folder `<stem>-<key>`. `fields` are its other fields."""
        whole, keyed = split_settings(settings)
        hashes = {
            role: [] if role == MODULES else list(map(hash_content, files[role])) for role in files
        }
        return cls(
            folder=stem.with_name(f"{stem.name}-"),
            settings=whole,
            files={role: list(paths) for role, paths in files.items()},
            after={role: [step.folder for step in steps] for role, steps in after.items()},
            hashes=hashes,
            keyed_settings=keyed,
            **{"kind": stem.name, "experiment_folder": stem.parent.parent, **fields},
        ).with_key()

    def with_key(self) -> Self:
        after = {role: list(map(key_name, folders)) for role, folders in self.after.items()}
        key = key_of(self.keyed_settings, self.hashes, after)
        name = f"{self.folder.name.rpartition('-')[0]}-{key}"
        return replace(self, folder=self.folder.with_name(name))

    @classmethod
    def load(cls, folder: Path) -> "Step":
        stored = read_versioned(folder / "step.json", STEP_FORMAT)
        return _STORED.validate_python({**stored, "folder": folder})

    def stored(self) -> dict[str, Any]:
        return {"format": STEP_FORMAT, **_STORED.dump_python(self, mode="json")}

    def save(self) -> None:
        write_json(self.description, self.stored())

    def details_as(self, model: type[Details]) -> Details:
        return model.model_validate(self.details)

    @property
    def description(self) -> Path:
        return self.folder / "step.json"

    @property
    def result_file(self) -> Path:
        return self.folder / RESULT_FILE

    @property
    def error_file(self) -> Path:
        """Why the latest job failed, if it did."""
        return self.folder / "error.txt"

    def error(self, since: float = 0) -> str | None:
        return read_error(self.error_file, since)

    @property
    def title(self) -> str:
        return f"{self.kind} ({self.label})" if self.label else self.kind

    @property
    def events_file(self) -> Path:
        return self.experiment_folder / EVENTS_FILE

    @property
    def is_submitted(self) -> bool:
        """Whether this process is part of its SLURM job."""
        return self.slurm is not None and "SLURM_JOB_ID" in os.environ

    @property
    def modules(self) -> list[Path]:
        return self.files.get(MODULES, [])

    @property
    def declared(self) -> list[Path]:
        """The files that are in its key."""
        return [path for role, paths in self.files.items() if role != MODULES for path in paths]

    @property
    def declared_hashes(self) -> dict[Path, str]:
        roles = self.hashes.keys() - {MODULES}
        return {p: e for r in roles for p, e in zip(self.files[r], self.hashes[r], strict=True)}

    @property
    def earlier_folders(self) -> list[Path]:
        return list(dict.fromkeys(folder for role in self.after.values() for folder in role))

    def earlier(self, role: str) -> list["Step"]:
        return [Step.load(folder) for folder in self.after[role]]

    def begin(self) -> None:
        """Note the paddock that is about to do the work, and the results that it rests on.

        An earlier step that was deleted and made again keeps its name, but perhaps not its result.
        Work that rests on the old one is then set aside.
        """
        basis = {folder.name: identity_of(folder) for folder in self.earlier_folders}
        code = self.code_versions()
        if any(basis.get(name, digest) != digest for name, digest in self.basis().items()):
            self._set_work_aside()
            code = []
        if not self.is_finished():
            code += [] if code_version() in code else [code_version()]
            write_versioned(self.folder / _ORIGIN, RESULT_FORMAT, {"basis": basis, "code": code})

    def basis(self) -> dict[str, str]:
        """The `identity_of` each earlier step when this one began."""
        return self._origin().get("basis", {})

    def code_versions(self) -> list[dict[str, Any]]:
        """All that have worked on this step, in order."""
        return self._origin().get("code", [])

    def has_started(self) -> bool:
        return (self.folder / _ORIGIN).exists() or self.result_file.exists()

    def _origin(self) -> dict[str, Any]:
        path = self.folder / _ORIGIN
        return read_versioned(path, RESULT_FORMAT) if path.exists() else {}

    def _set_work_aside(self) -> None:
        self.result_file.unlink(missing_ok=True)
        aside = self.folder / "superseded" / hash_json(self.basis())[:10]
        shutil.rmtree(aside, ignore_errors=True)
        aside.mkdir(parents=True)
        staying = (
            self.description.name,
            _ORIGIN,
            LOCK_FILE,
            LEASE_FILE,
            "job.log",
            aside.parent.name,
        )
        for path in self.folder.iterdir():
            if path.name not in staying and not path.name.startswith("given_"):
                path.rename(aside / path.name)
        (self.folder / recorder.FOLDER).mkdir()

    def finish(self, result: Result) -> None:
        if not result.digest:
            with atomic_write(self.folder / _RUN_ID) as file:
                file.write(uuid.uuid4().hex.encode())
        write_versioned(self.result_file, RESULT_FORMAT, asdict(result))

    def result(self) -> Result:
        return read_result(self.folder)

    @property
    def products(self) -> list[Path]:
        """What must exist outside its folder."""
        return [self.dataset.folder / e for e in self.dataset.episodes] if self.dataset else []

    def is_finished(self) -> bool:
        if not self.result_file.exists():
            return not self.has_job
        own = [self.folder / name for name in self.result().files]
        return all(path.exists() for path in [*own, *self.products])

    @property
    def output_files(self) -> list[Path]:
        """As its rule declares them."""
        return [self.folder / OUTPUTS / name for name in (*self.outputs, RESULT_FILE)]

    def link_outputs(self) -> None:
        """Snakemake deletes a job's outputs when it fails or reruns. So they are hard links."""
        (self.folder / OUTPUTS).mkdir(exist_ok=True)
        for output, name in zip(
            self.output_files, [*self.outputs.values(), RESULT_FILE], strict=True
        ):
            if output.exists() and output.samefile(self.folder / name):
                continue
            output.unlink(missing_ok=True)
            try:
                output.hardlink_to(self.folder / name)
            except OSError:  # Not every file system has hard links.
                copy_file(self.folder / name, output)


_STORED = TypeAdapter(Step)


def read_result(folder: Path) -> Result:
    return Result(**read_versioned(folder / RESULT_FILE, RESULT_FORMAT))


def identity_of(folder: Path) -> str:
    """What tells a finished step's result from that of an earlier run in the same folder."""
    run_id = folder / _RUN_ID
    return read_result(folder).digest or (run_id.read_text() if run_id.exists() else "")


def read_error(path: Path, since: float = 0) -> str | None:
    return path.read_text() if path.exists() and path.stat().st_mtime >= since else None


def steps_on_disk(folders: Sequence[Path]) -> list[Step]:
    """Those that nobody has deleted."""
    return [Step.load(folder) for folder in folders if (folder / "step.json").exists()]
