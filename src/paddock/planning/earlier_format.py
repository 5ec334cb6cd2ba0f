"""Translate version 1 of `step.json`, and the folders around it, into their present form."""

import ast
import contextlib
import graphlib
import hashlib
import json
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from paddock.config.settings import SiteSettings
from paddock.errors import InputError
from paddock.files import hash_file, hash_json, read_json
from paddock.store.builds import DATA_LINKS, LINKS, Build
from paddock.store.dependencies import COPIES, UNRECORDED, name_of
from paddock.store.events import read_events
from paddock.store.hashing import hash_content
from paddock.store.named_files import named_by, paths_in
from paddock.store.needs import Needs
from paddock.store.recorder import is_visible, store_copy
from paddock.store.sources import MODEL_FILE
from paddock.store.steps import EVENTS_FILE, HOMES, MODULES, RESULTS, STORE, Dataset, Step, key_of
from paddock.studies.imitation.dataset import Dataset as Episodes
from paddock.studies.programs.plan import told_apart_by

Stored = dict[str, Any]
_SHARED_KINDS = {"routes": "routes", "towns": "download_town"}
_MODEL_SETTINGS = {
    "init_from": ("init_from",),
    "model": ("evaluation", "model"),
    "policy": ("collection", "policy"),
}


def experiments_in_earlier_format() -> list[Path]:
    """Each has the folder of a publishing step, as no later one does."""
    found = RESULTS.glob(f"*/{LINKS}/publish-??????????/step.json")
    return sorted({path.parents[2] for path in found})


def _read_all(folder: Path) -> dict[Path, Stored]:
    found = {}
    for path in sorted(folder.glob("*/step.json")):
        with contextlib.suppress(InputError):  # A damaged one stays where it is.
            if not path.parent.is_symlink() and (stored := read_json(path)).get("format") == 1:
                found[path.parent] = stored
    return found


class Translation:
    """Reads the old folders, and writes only copies of modules."""

    def __init__(self, experiments: list[Path]) -> None:
        self._old: dict[Path, Stored] = {}
        self._publishing: dict[Path, Stored] = {}
        for folder in [
            *(RESULTS / home for home in _SHARED_KINDS),
            *(e / LINKS for e in experiments),
        ]:
            for path, stored in _read_all(folder).items():
                # The experiment's folder may have been renamed or copied since.
                stored["after"] = {
                    role: [
                        _beside(Path(each), path) if role != "members" else Path(each)
                        for each in folders
                    ]
                    for role, folders in stored["after"].items()
                }
                (self._publishing if path.name.startswith("publish-") else self._old)[path] = stored
        self._experiments = experiments
        self._events = defaultdict(list)
        for folder in experiments:
            for event in read_events(folder / EVENTS_FILE):
                self._events[folder / LINKS / event.get("step", "")].append(event)
        self._new: dict[Path, Path] = {}
        self._keys: dict[Path, str] = {}
        self._taken: set[Path] = set()
        self._moves: list[Stored] = []

    def journal(self) -> Stored:
        for folder, stored in list(self._old.items()):
            self._join_to_source(folder, stored)
            self._add_dataset(folder, stored)
        graph = {
            folder: [
                *(f for role in stored["after"].values() for f in role),
                *stored.get("dataset", []),
            ]
            for folder, stored in self._old.items()
        }
        for folder in graphlib.TopologicalSorter(graph).static_order():
            if folder in self._old:
                self._translate(folder, self._old[folder])
        latest = {str(each / LINKS / "latest"): self._latest(each) for each in self._experiments}
        return {
            "moves": self._moves,
            "latest": {name: build for name, build in latest.items() if build},
            "obsolete": [str(p) for e in self._experiments for p in e.glob(f"{LINKS}/publish-*/")],
        }

    def _join_to_source(self, folder: Path, stored: Stored) -> None:
        """A model that was named by its experiment was a file, and is now an earlier step."""
        stored["old_key"] = stored["settings"], dict(stored["files"]), dict(stored["after"])
        for role in _MODEL_SETTINGS.keys() & stored["files"].keys():
            source, copy = Path(stored["files"][role][0]).parent, folder / f"given_{role}.pth"
            if (
                source.name not in self._values_of(_MODEL_SETTINGS[role], folder)
                or not copy.exists()
            ):
                continue
            models = (
                m
                for kind in ("train", "compare")
                for m in source.glob(f"{LINKS}/{kind}-*/{MODEL_FILE}")
            )
            if found := next((m for m in models if hash_file(m) == hash_file(copy)), None):
                del stored["files"][role]
                stored["after"][role] = [found.parent]

    def _values_of(self, keys: tuple[str, ...], step: Path) -> Iterator[Any]:
        for stored in self._publishing.values():
            if step in stored["after"]["own"]:
                value = stored["settings"]
                for key in keys:
                    value = value.get(key) or {}
                yield value

    def _add_dataset(self, folder: Path, stored: Stored) -> None:
        """A dataset now has a step of its own, whose key is the one that named its folder."""
        if "products" not in stored["context"]:
            return
        settings, files, after = stored["old_key"]
        recipe = {key: each for key, each in settings.items() if key != "episodes"}
        data = _beside(Path(stored["context"]["data"]), folder)
        name = f"{recipe['mode']}-{self._old_key(folder, (recipe, files, after))}"
        record = data if data.name == name else folder.parents[1] / DATA_LINKS / name
        stored["dataset"], stored["elsewhere"] = [record], None if record == data else data
        context = {"site": stored["context"]["site"], "filled_by": folder}
        own = {"settings": recipe, "context": context, "old_key": (recipe, files, after)}
        self._old.setdefault(record, {"files": stored["files"], "after": stored["after"], **own})

    def _old_key(self, folder: Path, parts: tuple[Stored, Stored, Stored]) -> str:
        settings, files, after = parts
        texts = _kept_modules(folder)
        hashes = {
            role: [
                hashlib.sha256(texts[path].encode()).hexdigest()
                if path in texts and b"\r" not in _content(Path(path))
                else _hash_of_given(folder, role, Path(path))
                for path in paths
            ]
            for role, paths in files.items()
        }
        return key_of(settings, hashes, {r: [f.name for f in each] for r, each in after.items()})

    def _translate(self, old: Path, stored: Stored) -> None:
        context, settings = stored["context"], dict(stored["settings"])
        origin = context.get("filled_by", old)
        stem, _, key = old.name.rpartition("-")
        files = {role: list(map(Path, paths)) for role, paths in stored["files"].items()}
        # If a file has changed since, its present hash is of no use, and the old key stays.
        is_intact = self._old_key(origin, stored["old_key"]) == key or not files.keys() - {MODULES}
        if "programs" in context:
            settings |= told_apart_by(context["programs"], old.parents[1].name)
        if "fingerprint" in settings and (
            episodes := _same_episodes(context, settings["fingerprint"])
        ):
            files["data"], _ = episodes, settings.pop("fingerprint")
        if is_intact:
            hashes = {
                role: [_hash_of_given(origin, role, path) for path in paths if role != MODULES]
                for role, paths in files.items()
            }
            names = {r: [self._keys.get(f, f.name) for f in e] for r, e in stored["after"].items()}
            key = key_of(settings, hashes, names)
        self._keys[old] = f"{stem}-{key}"
        self._new[old] = new = self._free_folder(old)

        step = Step(
            new,
            _SHARED_KINDS.get(old.parent.name, "dataset" if "filled_by" in context else stem),
            settings,
            files,
            {role: list(map(self._placed, folders)) for role, folders in stored["after"].items()},
            experiment_folder=origin.parent.parent,
            site=SiteSettings.parse(context.get("site", {})),
            needs=Needs(**context.get("needs", {"memory_mb": 500})),
            reads_named_folders="programs" not in context,
            has_job="filled_by" not in context,
            label=context.get("label"),
            not_repeatable=context.get("not_repeatable"),
        )
        if "dataset" in stored:
            episodes_named = tuple(Path(each).name for each in context["products"])
            dataset = Dataset(
                self._placed(stored["dataset"][0]), episodes_named, stored["elsewhere"]
            )
            step = replace(step, dataset=dataset)
        self._moves.append(self._move(old, origin, step))

    def _move(self, old: Path, origin: Path, step: Step) -> Stored:
        texts = _kept_modules(origin)
        # What it opened was not recorded, so any module of the repository may have been used.
        suspects = [
            *named_by(step),
            *(_modules_in(Path()) if texts or step.kind == "programs" else []),
            *(path for text in texts.values() for path in _paths_written_in(text)),
        ]
        used = {name_of(path): [UNRECORDED] for path in suspects}
        used |= {name_of(Path(p)): [store_copy(text.encode(), COPIES)] for p, text in texts.items()}
        rewritten = {}
        if events := self._events[old]:
            rewritten[EVENTS_FILE] = "".join(f"{json.dumps(each)}\n" for each in events)
        if (old / "pool.json").exists():  # A selection finds its parents by their steps' names.
            pool = read_json(old / "pool.json")
            for body in pool["pool"]:
                body["step"] = self._placed(old.with_name(body["step"])).name
            rewritten["pool.json"] = json.dumps(pool)
        real, experiment = step.folder, origin.parent.parent
        if real.parent == STORE and experiment.is_symlink():  # It stays on its disk.
            real = experiment.resolve().with_name(STORE.name) / real.name
        return {
            **{"old": str(old), "new": str(step.folder), "real": str(real)},
            "has_started": any((origin / e).exists() for e in ("origin.json", "result.json")),
            "used": used,
            "texts": rewritten,
            "step": step.stored(),
        }

    def _free_folder(self, old: Path) -> Path:
        """Two experiments may each have made the same step. Both are kept, as its revisions."""
        is_in_experiment = old.parent.name in (LINKS, DATA_LINKS) and old.parents[2] == RESULTS
        first = new = (STORE if is_in_experiment else old.parent) / self._keys[old]
        revision = 1
        while new in self._taken or (new.exists() and new != old):
            new = first.with_name(f"{first.name}.{(revision := revision + 1)}")
        self._taken.add(new)
        return new

    def _placed(self, old: Path) -> Path:
        """One that the user has deleted is made again."""
        if old.parent.name in HOMES:
            return self._new.get(old, old)
        return self._new.get(old, STORE / old.resolve().name)

    def _latest(self, folder: Path) -> Stored | None:
        names = []
        with contextlib.suppress(OSError, ValueError):
            names.append((folder / LINKS / "latest").read_text())
        with contextlib.suppress(OSError, ValueError):
            names.append(read_json(folder / "manifest.json")["published_by"])
        for name in (each for each in names if folder / LINKS / each in self._publishing):
            stored = self._publishing[folder / LINKS / name]
            after, context = stored["after"], stored["context"]
            return Build(
                folder,
                name,
                stored["settings"],
                SiteSettings.parse(context["site"]),
                context["overrides"],
                context["path_keys"],
                own=list(map(self._placed, after["own"])),
                shared=list(map(self._placed, after["shared"])),
                members={each.parents[1].name: each.name for each in after["members"]},
            ).stored()
        return None


def _beside(named: Path, step: Path) -> Path:
    """`named` in the experiment's folder that now holds `step`, if it lay in one."""
    is_own = named.parent.name in (LINKS, DATA_LINKS) and named.parent.parent.parent == RESULTS
    return step.parents[1] / named.parent.name / named.name if is_own else named


def _kept_modules(folder: Path) -> dict[str, str]:
    return read_json(path)["modules"] if (path := folder / "modules.json").exists() else {}


def _content(path: Path) -> bytes:
    return path.read_bytes() if path.is_file() else b""


def _hash_of_given(folder: Path, role: str, path: Path) -> str:
    path = copy if (copy := folder / f"given_{role}.pth").exists() else path
    return hash_content(path) if path.exists() else ""


def _same_episodes(context: Stored, fingerprint: str) -> list[Path]:
    """Those of a `training.data`, if their names and sizes are still as they were."""
    with contextlib.suppress(InputError, OSError):
        paths = list(Episodes(context["data"]).paths.values())
        files = (sorted(path.iterdir()) if path.is_dir() else [path] for path in paths)
        sizes = [hash_json([[file.name, file.stat().st_size] for file in each]) for each in files]
        return paths * (hash_json(sizes) == fingerprint)
    return []


def _paths_written_in(module: str) -> list[Path]:
    """The files and folders of the repository that its string literals name."""
    try:
        constants = (e for e in ast.walk(ast.parse(module)) if isinstance(e, ast.Constant))
        words = [each.value for each in constants if isinstance(each.value, str)]
    except SyntaxError:
        return []
    found = paths_in(words, is_argument=True)
    return [e for e in found if not e.is_absolute() and e.parts[0] not in ("..", RESULTS.name)]


def _modules_in(folder: Path) -> Iterator[Path]:
    for path in sorted(folder.iterdir()):
        if path.suffix == ".py":
            yield path
        elif (
            path.is_dir()
            and is_visible(path.name)
            and not (path.is_symlink() or path in (RESULTS, Path("workflow")))
            and not any((path / mark).exists() for mark in ("pyvenv.cfg", "conda-meta", "paddock"))
        ):
            yield from _modules_in(path)
