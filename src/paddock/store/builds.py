"""What a command has set out to build in `results/NAME/`, and the links from there to the store."""

import contextlib
import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field, TypeAdapter

from paddock.config.overrides import site_overrides, split_overrides
from paddock.config.settings import SiteSettings
from paddock.config.sweeps import SEPARATOR
from paddock.errors import InputError, suggestion
from paddock.files import read_versioned, write_json
from paddock.store.steps import RESULTS, Milestone, Step, read_error, steps_on_disk

BUILD_FORMAT = 2
LINKS = "steps"
"""In an experiment's folder. It has a link to every step that the experiment has had."""
DATA_LINKS = "data"
_LATEST = "latest"


@dataclass(frozen=True)
class Build:
    """An experiment with its steps placed in the store. The latest is kept as `steps/latest`."""

    folder: Annotated[Path, Field(exclude=True)]
    key: str
    """A hash of all that decides what is published."""
    settings: dict[str, Any]
    site: SiteSettings = field(default_factory=SiteSettings)
    overrides: str = ""
    path_keys: list[str] = field(default_factory=list)
    own: list[Path] = field(default_factory=list)
    shared: list[Path] = field(default_factory=list)
    datasets: list[Path] = field(default_factory=list)
    """The folders in the store that hold its episodes."""
    intermediate: list[Path] = field(default_factory=list)
    """Those of its own whose files are not published."""
    milestones: dict[Path, Milestone] = field(default_factory=dict)
    members: dict[str, str] = field(default_factory=dict)
    """The key of each run of a sweep, or each experiment of a suite."""
    sources: dict[str, "Build"] = field(default_factory=dict)
    declared: dict[str, str] = field(default_factory=dict)
    """The hashes of the files in its steps' keys, to tell later which of them has changed."""
    kept: dict[str, list[str]] = field(default_factory=dict)
    """For each stale step that `paddock keep` has accepted, the files that have changed."""
    snapshot: str | None = None

    @property
    def name(self) -> str:
        return self.folder.name

    @property
    def error_file(self) -> Path:
        """Why publishing failed, if it did."""
        return self.folder / LINKS / "error.txt"

    def error(self, since: float = 0) -> str | None:
        return read_error(self.error_file, since)

    def stored(self) -> dict[str, Any]:
        return {"format": BUILD_FORMAT, **_STORED.dump_python(self, mode="json")}

    def member_builds(self) -> list["Build"]:
        """One that has since been run with other settings has nothing left of this build."""
        found = {name: latest_build(self.folder.with_name(name)) for name in self.members}
        return [
            build
            if build and build.key == self.members[name]
            else Build(
                self.folder.with_name(name), self.members[name], build.settings if build else {}
            )
            for name, build in found.items()
        ]

    def all_folders(self) -> list[Path]:
        """Of its steps, and of the experiments whose models it takes."""
        theirs = (folder for each in self.sources.values() for folder in each.all_folders())
        return [*self.own, *self.shared, *theirs]

    def takes_model_from(self, name: str) -> bool:
        return name in self.sources or any(e.takes_model_from(name) for e in self.sources.values())

    def steps_behind(self) -> list[Step]:
        """All that have a job and that it rests on, also through its members."""
        folders = [f for each in self._with_members() for f in (*each.own, *each.shared)]
        return [step for step in steps_on_disk(list(dict.fromkeys(folders))) if step.has_job]

    def _with_members(self) -> list["Build"]:
        return [self, *(each for one in self.member_builds() for each in one._with_members())]


_STORED = TypeAdapter(Build)


def latest_build(experiment_folder: Path) -> Build | None:
    """Of the latest command, which need not have finished. None if there is no usable record."""

    def placed(stored: dict[str, Any], folder: Path) -> dict[str, Any]:
        sources = stored.get("sources", {}).items()
        inner = {name: placed(each, folder.with_name(name)) for name, each in sources}
        return {**stored, "folder": folder, "sources": inner}

    with contextlib.suppress(OSError, ValueError):
        stored = read_versioned(experiment_folder / LINKS / _LATEST, BUILD_FORMAT)
        return _STORED.validate_python(placed(stored, experiment_folder))
    return None


def is_as_its_file_says(build: Build) -> bool:
    """Whether publishing it would replace no trial that the user made with overrides."""
    overrides = latest.overrides if (latest := latest_build(build.folder)) else ""
    return site_overrides(overrides) == split_overrides(overrides)


def require_build(experiment_folder: Path) -> Build:
    if not (build := latest_build(experiment_folder)):
        raise InputError(f"{experiment_folder / LINKS / _LATEST} is gone. Repeat the command.")
    return build


def experiment_folders() -> list[Path]:
    """A user's own folder in `results/` may have a `steps` too."""
    marks = (f"*/{LINKS}/{_LATEST}", "*/manifest.json")
    found = {RESULTS / p.relative_to(RESULTS).parts[0] for e in marks for p in RESULTS.glob(e)}
    return sorted(each for each in found if (each / LINKS).is_dir() or (each / "done").exists())


def without_runs(folders: list[Path]) -> list[Path]:
    """A run whose sweep is among them is left out."""
    names = {each.name for each in folders}
    return [
        e for e in folders if SEPARATOR not in e.name or e.name.split(SEPARATOR)[0] not in names
    ]


def find_experiment(name: str) -> Path:
    folders = {folder.name: folder for folder in experiment_folders()}
    if name not in folders:
        raise InputError(
            f"Nothing has been run as '{name}' in {RESULTS.resolve()}. {suggestion(name, folders)}"
        )
    return folders[name]


def with_members(experiment_folder: Path) -> list[Path]:
    """It, and all the runs and experiments of a sweep or suite."""
    names = build.members if (build := latest_build(experiment_folder)) else {}
    members = (with_members(experiment_folder.with_name(name)) for name in names)
    return [experiment_folder, *(each for folders in members for each in folders)]


def note_as_latest(build: Build) -> None:
    for folder in build.own:
        link_to(folder, build.folder / LINKS / folder.name)
    for folder in build.datasets:
        link_to(folder, build.folder / DATA_LINKS / folder.name)
    write_json(build.folder / LINKS / _LATEST, build.stored())


def link_to(target: Path, link: Path) -> None:
    """The link is relative, so that `results/` can be moved or copied."""
    if link.resolve() != target.resolve() and (link.is_symlink() or not link.exists()):
        link.parent.mkdir(parents=True, exist_ok=True)
        link.unlink(missing_ok=True)
        link.symlink_to(os.path.relpath(target.resolve(), link.parent.resolve()))


def links_of(experiment_folder: Path) -> list[Path]:
    """To its steps and its datasets, of any settings."""
    found = (*experiment_folder.glob(f"{LINKS}/*"), *experiment_folder.glob(f"{DATA_LINKS}/*"))
    return sorted(each for each in found if each.is_symlink())
