"""How a command ends: with each target's scores, and where its files are."""

import re
import shlex
import sys
import textwrap
from collections.abc import Iterable
from pathlib import Path

from paddock.errors import PaddockError, explain
from paddock.planning.preparing import Preparer
from paddock.report.claims_table import CLAIMS
from paddock.report.members import Member
from paddock.report.sections import Section, section_of
from paddock.report.tables import as_text
from paddock.runtime.slurm import last_words
from paddock.store.builds import Build
from paddock.store.dependencies import in_words
from paddock.store.manifest import is_published

_WIDTH, _MOST_ROWS, _MOST_CAUSES = 100, 20, 3


def causes_of_failure(preparer: Preparer, since: float) -> dict[Path, str]:
    """By folder. A job that SLURM has killed leaves only its log."""
    causes = {f: step.error(since) or last_words(step, since) for f, step in preparer.steps.items()}
    causes |= {each.build.folder: each.build.error(since) for each in preparer.targets.values()}
    return {folder: cause for folder, cause in causes.items() if cause}


def publish_the_unfinished(builds: Iterable[Build]) -> list[str]:
    """Snakemake publishes no sweep or suite with a failed member. Yet that is to be shown.

    Returns the causes if even this fails.
    """
    from paddock.report.publishing import publish  # Only a failure needs Jinja and PIL here.

    causes = []
    for build in builds:
        if build.members and not is_published(build) and not build.error():
            try:
                publish(build)
            except (PaddockError, OSError) as error:
                causes.append(f"Error: {explain(error)}")
    return causes


def last_words_of_failure(causes: dict[Path, str], further: list[str], preparer: Preparer) -> str:
    """Each distinct cause once, with the first place where it arose."""
    places: dict[str, list[Path]] = {}
    for folder, cause in causes.items():
        places.setdefault(cause.strip(), []).append(folder)
    paragraphs = [f"And {len(places) - _MOST_CAUSES} more: see `paddock status`."] * (
        len(places) > _MOST_CAUSES
    )
    for cause, (folder, *others) in list(places.items())[:_MOST_CAUSES]:
        step = preparer.steps.get(folder)
        what = f"{step.experiment_folder.name} {step.title}" if step else folder.name
        alike = f", and {len(others)} more," * bool(others)
        paragraphs.append(f"Error in {folder}: {what}{alike} failed.\n{cause}")
    return "\n" + "\n\n".join([*paragraphs, *further])


def how_to_resume() -> str:
    command = shlex.join(["snakemake", *sys.argv[1:]])
    return f"Stopped. To resume, repeat the command: {command}"


def closing_words(builds: Iterable[Build]) -> str:
    members = map(Member.read, builds)
    return "".join(f"\n{_summary(section_of(each))}\n\n" for each in members if each.manifest)


def _summary(section: Section) -> str:
    member, shown = section.member, section.presentation
    state = "is done" if section.is_done else "is not done. Repeat the command to try again"
    paragraphs = [f"{member.name} {state}.\n{_wrapped(shown.headline)}"]
    tables = (e for e in shown.tables if len(e.rows) <= _MOST_ROWS or e.name == CLAIMS)
    paragraphs += map(as_text, tables)
    if section.parts:
        told = (_wrapped(f"{p.member.name}: {p.presentation.headline}") for p in section.parts)
        paragraphs.append("\n".join(told))
    elif shown.failures and shown.failures.failed:
        paragraphs.append(f"Failed: {shown.failures}.")
    if section.kept_files:
        paragraphs.append(_wrapped(f"Kept, though {in_words(section.kept_files)} changed since."))
    names = sorted({_briefly(name) for name in [*member.manifest["files"], "manifest.json"]})
    paragraphs.append(_wrapped(f"In {member.folder}/: {'  '.join(names)}"))
    hints = {"The page": str(member.folder / "index.html"), **shown.hints}
    width = max(map(len, hints)) + 1
    paragraphs.append("\n".join(f"{key + ':':<{width}}  {told}" for key, told in hints.items()))
    return "\n\n".join(paragraphs)


def _wrapped(text: str) -> str:
    return textwrap.fill(text, _WIDTH, subsequent_indent="  ", break_on_hyphens=False)


def _briefly(name: str) -> str:
    """A folder stands for its files, and `round_N.json` for each round's."""
    return re.sub(r"_\d+\.(json|npz)$", r"_N.\1", re.sub("/.*", "/", name))
