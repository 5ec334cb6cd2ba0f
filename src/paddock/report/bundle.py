"""A finished experiment as a repository of its own, in a zip file.

The archive has only plain files under one folder. So unpacking it runs nothing, and no link can
lead outside.
"""

import json
import stat
import zipfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from paddock.config.compose import to_yaml
from paddock.config.validation import flatten
from paddock.errors import InputError
from paddock.files import atomic_write, hash_json
from paddock.report.members import Member
from paddock.store import recorder
from paddock.store.builds import Build
from paddock.store.dependencies import (
    COPIES,
    CurrentFiles,
    in_words,
    name_of,
    read_record,
    read_snapshot,
)
from paddock.store.manifest import MANIFEST_FILE
from paddock.store.sources import EXPERIMENTS
from paddock.store.steps import OUTPUTS, RESULT_FILE, Step

_OF_EVERY_REPOSITORY = ("Snakefile", "workflow", "profiles")
_OUTSIDE, _TOWNS = Path("outside"), Path("outside/towns")
_NOT_PINNED = ("python", "paddock-lab")
_README = """\
# {name}

A result of paddock {version}. Its digest is `{digest}`.

| To | Do this |
|---|---|
| Read it | Open `results/{name}/index.html` |
| Install what made it | paddock {version}, with `pip install --constraint constraints.txt` |
| Rebuild it from nothing, and compare | `paddock verify {name}` |

A command runs the code in this folder, so read that first.
Another kind of CPU may give another digest.
"""
_SCORING_AGAIN = """
This scores it on other episodes, and trains nothing again:

```sh
snakemake --cores all results/{}/done --config hydra="evaluation.seed=1"
```
"""


class Bundle:
    def __init__(self, member: Member) -> None:
        self._member, self._present = member, CurrentFiles()
        self._files: dict[Path, Path | bytes] = {}
        self._moved: dict[str, str] = {}
        """The place in the bundle of each path outside the repository that a setting names."""
        self._users: set[str] = set()
        self._outside: set[str] = set()
        self._site: dict[str, Any] = {"device": member.build.site.device}
        """The rest of a site describes one's own machine."""

        members = list(_with_members(member))
        steps = {step.folder: step for step in member.build.steps_behind()}
        self._add_tree(map(Path, _OF_EVERY_REPOSITORY))
        for each in members:
            self._add_named_paths(each.build)
        for step in steps.values():
            self._add_what_it_used(step)
        intermediate = {folder for each in members for folder in each.build.intermediate}
        for step in steps.values():
            if not (
                step.folder in intermediate or step.dataset or step.folder.parent.name == "towns"
            ):
                self._add_step(step)
        for each in members:
            self._add_experiment(each)
        self._add_notes(members)

    @property
    def included(self) -> list[str]:
        """The user's own code and data."""
        return sorted(self._users)

    @property
    def needed(self) -> list[str]:
        """Files outside the repository that code has found by itself."""
        moved = list(map(Path, self._moved))
        return sorted(e for e in self._outside if not any(map(Path(e).is_relative_to, moved)))

    def write(self, path: Path) -> None:
        with (
            atomic_write(path) as file,
            zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as archive,
        ):
            for place, content in sorted(self._files.items()):
                name = (self._member.name / place).as_posix()
                if isinstance(content, Path):
                    archive.write(content, name)
                else:
                    entry = zipfile.ZipInfo(name)
                    entry.external_attr = (stat.S_IFREG | 0o644) << 16
                    archive.writestr(entry, content, zipfile.ZIP_DEFLATED)

    def _add_tree(self, paths: Iterable[Path], place: Path | None = None) -> None:
        for path in paths:
            for each in (path, *path.rglob("*")):
                inner = each.relative_to(path)
                if each.is_file() and all(map(recorder.is_visible, inner.parts)):
                    self._files[(place or path) / inner] = each

    def _add_named_paths(self, build: Build) -> None:
        """A setting's file outside the repository is brought into it."""
        settings = flatten(build.settings)
        values = (settings.get(key) for key in build.path_keys)
        for text in (e for v in values for e in (v if isinstance(v, list) else [v]) if e):
            if (path := Path(text)).exists() and (path.is_absolute() or ".." in path.parts):
                place = Path(name_of(path))
                if place.is_absolute():
                    place = _OUTSIDE / hash_json(text)[:6] / path.name
                self._moved[text] = str(place)
                self._users.add(text)
                self._add_tree([path], place)
        for source in build.sources.values():
            self._add_named_paths(source)

    def _add_what_it_used(self, step: Step) -> None:
        record = read_record(step.folder)
        own = {name for name in record.used if not name.startswith("<")}
        changed = (name for name in self._present.differences(record) if name in own)
        stale = [name for name in changed if not self._present.is_kept(record, name)]
        stale += [
            str(path)
            for path, planned in step.declared_hashes.items()
            if self._present.hash_of(name_of(path)) != planned[:16]
        ]
        if stale:
            raise InputError(
                f"{in_words(stale)} changed after {self._member.name} ran, so its bundle would not "
                "verify. Undo that, or build it again."
            )
        for town in step.files.get("town", ()):
            self._site["towns_folder"] = str(_TOWNS)
            self._files[_TOWNS / town.name] = town
            self._users.add(str(town))
        named = map(name_of, (*step.declared, *step.inputs, *step.modules))
        planning = (name for name in read_snapshot(step.snapshot) if not name.startswith("<"))
        for name in {*own, *named, *planning} - set(map(name_of, step.files.get("town", ()))):
            if (path := Path(name)).is_absolute():
                self._outside.add(name)
            elif path.exists() and not name.endswith("/"):  # Of that, only the listing was read.
                self._add_tree([path])
                self._users |= set() if path.parts[0] in _OF_EVERY_REPOSITORY else {name}

    def _add_step(self, step: Step) -> None:
        """With its result, so that the recipient's commands need not run it again."""
        names = [RESULT_FILE, "origin.json", "cost.json", "run_id", recorder.FOLDER]
        names += [*step.result().files, *step.outputs.values(), OUTPUTS]
        self._add_tree([*(step.folder / name for name in names), *step.folder.glob("given_*")])
        stored = step.stored() | {"site": self._site, "slurm": None, "snapshot": None}
        self._files[step.description] = _as_json(self._with_paths_moved(stored))
        hashes = (each for versions in read_record(step.folder).used.values() for each in versions)
        self._add_tree(COPIES / each for each in hashes)

    def _add_experiment(self, member: Member) -> None:
        folder, manifest = member.folder, self._with_paths_moved(member.manifest)
        self._add_tree(folder / name for name in (*manifest["files"], "done"))
        manifest |= {"site": self._site, "overrides": ""}
        self._files[folder / MANIFEST_FILE] = _as_json(manifest)
        described = {name: each["settings"] for name, each in manifest["sources"].items()}
        if not manifest["members"]:
            described = {member.name: manifest["settings"]} | described
        for name, settings in described.items():
            text = to_yaml({"defaults": [{"site": "local"}, "_self_"], **settings})
            self._files[EXPERIMENTS / f"{name}.yaml"] = text.encode()

    def _add_notes(self, members: list[Member]) -> None:
        manifest = self._member.manifest
        # A local version, as in 2.6.0+cpu, is on no index.
        versions = {name: each.partition("+")[0] for name, each in manifest["packages"].items()}
        pins = (f"{name}=={each}\n" for name, each in versions.items() if name not in _NOT_PINNED)
        readme = _README.format(
            name=self._member.name,
            version=manifest["code"]["version"],
            digest=manifest["digest"],
        )
        last = [each for each in members if not each.manifest["members"]][-1]  # A search's winner.
        if "evaluation.seed" in flatten(last.settings):
            readme += _SCORING_AGAIN.format(last.name)
        if self.needed:
            readme += "\nA rebuild also reads these, which are not here:\n\n"
            readme += "".join(f"- `{name}`\n" for name in self.needed)
        self._files[Path("README.md")] = readme.encode()
        self._files[Path("constraints.txt")] = "".join(pins).encode()
        self._files[Path("config/site/local.yaml")] = to_yaml(self._site).encode()

    def _with_paths_moved(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {key: self._with_paths_moved(each) for key, each in value.items()}
        if isinstance(value, list):
            return list(map(self._with_paths_moved, value))
        return self._moved.get(value, value) if isinstance(value, str) else value


def _with_members(member: Member) -> Iterable[Member]:
    """Yields its members, then itself."""
    for each in member.members():
        yield from _with_members(each)
    yield member


def _as_json(value: Any) -> bytes:
    return json.dumps(value, indent=2).encode()
