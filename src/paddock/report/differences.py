"""How two finished experiments differ: in settings, code and data, metrics and curves."""

from pathlib import Path
from typing import Any

from paddock.config.suites import SUITE
from paddock.config.sweeps import SWEEP, label_of
from paddock.config.validation import flatten
from paddock.report.members import Member
from paddock.report.studies import STUDIES
from paddock.report.tables import as_text
from paddock.store.dependencies import read_record, shown
from paddock.store.recorder import PACKAGE_PREFIX
from paddock.studies.presentation import Table
from paddock.studies.study import find_study
from paddock.training.history import HISTORY_FILE, VALIDATION_FILE

Pairs = dict[str, list[Any]]
"""Each key's value in both. It is None in one that lacks the key."""
_LONGEST_VALUE = 40


def differences(first: Member, second: Member) -> dict[str, Pairs]:
    pair = first, second
    code = _pairs(*map(_code_of, pair))
    # That only one has used a module of paddock follows from its settings.
    code = {k: e for k, e in code.items() if None not in e or not k.startswith(PACKAGE_PREFIX)}
    return {
        "settings": _unequal(_pairs(*(flatten(each.settings) for each in pair))),
        "code": {shown(name): each for name, each in _unequal(code).items()},
        "packages": _unequal(_pairs(*(each.manifest["packages"] for each in pair))),
        "metrics": _pairs(first.metrics, second.metrics),
    }


def _pairs(first: dict[str, Any], second: dict[str, Any]) -> Pairs:
    return {key: [first.get(key), second.get(key)] for key in first | second}


def _unequal(pairs: Pairs) -> Pairs:
    return {key: each for key, each in pairs.items() if each[0] != each[1]}


def _code_of(member: Member) -> dict[str, str]:
    """The hashes of all that its steps have used."""
    hashes: dict[str, set[str]] = {name: {each} for name, each in member.build.declared.items()}
    for step in member.build.steps_behind():
        for name, versions in read_record(step.folder).used.items():
            hashes.setdefault(name, set()).update(versions)
    return {name: " ".join(sorted(e[:8] for e in each)) for name, each in sorted(hashes.items())}


def format_differences(names: list[str], found: dict[str, Pairs]) -> str:
    first, second = names

    def table(title: str, pairs: Pairs) -> str:
        if not pairs:
            return f"{title}: no difference."
        rows = [[key, *map(_briefly, each)] for key, each in pairs.items()]
        return as_text(Table("", f"{title}:", {"": "", first: "", second: ""}, rows))

    def change(a: Any, b: Any) -> float | None:
        return b - a if None not in (a, b) and a != b else None

    columns = {"": "", first: ",.8g", second: ",.8g", "Change": "+,.4g"}
    rows = [[key, *each, change(*each)] for key, each in found["metrics"].items()]
    return "\n\n".join(
        [
            table("Settings", found["settings"]),
            table("Code and data", found["code"]),
            *([table("Packages", found["packages"])] if found["packages"] else []),
            as_text(Table("", "Metrics:", columns, rows)),
            "One run of each shows no difference for sure. To test one, use a sweep's baseline.",
        ]
    )


def _briefly(value: Any) -> str:
    text = "-" if value is None else label_of(value)
    return text if len(text) <= _LONGEST_VALUE else f"{text[: _LONGEST_VALUE - 3]}..."


def draw_curves(first: Member, second: Member, folder: Path) -> list[Path]:
    """Of a sweep, every run's. Two studies have no curves in common."""
    from paddock.figures import save_figure  # matplotlib is slow to load.
    from paddock.report.curves import overlaid

    runs = [(each.name, run) for each in (first, second) for run in each.members() or [each]]
    studies = {run.settings.get("study", SWEEP) for _, run in runs}
    if len(studies) > 1 or studies & {SWEEP, SUITE}:
        return []
    study, written = find_study(studies.pop(), STUDIES), []
    for kind, file in {"training": HISTORY_FILE, "validation": VALIDATION_FILE}.items():
        if figure := overlaid(study, runs, file):
            written += save_figure(figure, folder, f"{second.name}_{kind}")[:1]
    return [folder / name for name in written]
