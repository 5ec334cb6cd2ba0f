"""What is to be shown of any target: a study's experiment, a sweep or a suite."""

import shlex
from dataclasses import dataclass

from paddock.config.suites import SUITE
from paddock.config.sweeps import SWEEP
from paddock.report.members import Member
from paddock.report.search import SearchResult
from paddock.report.studies import STUDIES
from paddock.report.sweep import Comparison
from paddock.report.sweep_tables import present_sweep
from paddock.studies.presentation import Cell, Failures, Presentation, Table
from paddock.studies.study import find_study

DIGEST_SHOWN = 12


@dataclass(frozen=True)
class Section:
    member: Member
    title: str
    presentation: Presentation
    parts: list["Section"]
    """Of a suite, one for each of its experiments."""

    @property
    def is_done(self) -> bool:
        return bool(self.member.manifest.get("digest"))

    @property
    def kept_files(self) -> list[str]:
        """What has changed since some of its steps ran, which `paddock keep` has accepted."""
        kept = self.member.manifest.get("kept", {})
        return sorted({name for names in kept.values() for name in names})

    @property
    def command(self) -> str:
        """That rebuilds it."""
        settings, words = self.member.settings, ["snakemake", "--cores", "all"]
        choices = [f"{SUITE}={settings[SUITE]}"] if settings["study"] == SUITE else []
        words += [] if choices else [str(self.member.folder / "done")]
        if overrides := self.member.build.overrides:
            choices.append(f"hydra={overrides}")
        return shlex.join([*words, *(["--config", *choices] if choices else [])])


def section_of(member: Member) -> Section:
    settings = member.settings
    if settings["study"] == SUITE:
        parts = list(map(section_of, member.members()))
        return Section(member, f"The {settings[SUITE]} suite", _overview(parts), parts)
    is_sweep = settings["study"] == SWEEP
    study = find_study(settings["of_study" if is_sweep else "study"], STUDIES)
    if not member.manifest:
        presentation = Presentation(member.cause())
    else:
        presentation = _of_sweep(member) if is_sweep else study.present(member.results)
    kind = ", searched" if is_sweep and settings["sweep"].get("search") else ", swept" * is_sweep
    return Section(member, study.title + kind, presentation, [])


def _of_sweep(member: Member) -> Presentation:
    comparison = Comparison(member)
    if comparison.sweep.search:
        return SearchResult(member.name, comparison).present()
    return present_sweep(comparison)


def _overview(parts: list[Section]) -> Presentation:
    def row(part: Section) -> list[Cell]:
        manifest, failures = part.member.manifest, part.presentation.failures
        return [
            part.member.name,
            part.title,
            failures and str(failures),
            sum(manifest["restarts"].values()) if manifest else None,
            manifest["cost"]["core_minutes"] if manifest else None,
            manifest["digest"][:DIGEST_SHOWN] if part.is_done else "not done",
        ]

    columns = {"Experiment": "", "Study": "", "Failed": "", "Restarts": ",d"}
    columns |= {"Core-minutes": ",.1f", "Digest": ""}
    undone = [part.member.name for part in parts if not part.is_done]
    return Presentation(
        f"Not done: {', '.join(undone)}." if undone else "Every experiment is done.",
        [Table("overview", "What was run.", columns, list(map(row, parts)))],
        failures=Failures(len(undone), len(parts), "experiments"),
    )
