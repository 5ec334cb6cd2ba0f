"""What is to be shown of any target: a study's experiment, a sweep or a suite."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass, replace

from paddock.config.suites import SUITE
from paddock.config.sweeps import SWEEP
from paddock.report.claims import Finding, findings_of
from paddock.report.claims_table import claims_table, count_verdicts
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
    findings: Sequence[Finding] = ()
    """On the claims of a sweep, or of a suite's sweeps."""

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
        suite = Section(member, f"The {settings[SUITE]} suite", _overview(parts), parts)
        return _with_claims(suite, [each for part in parts for each in part.findings])
    if settings["study"] == SWEEP:
        return _of_sweep(member)
    study = find_study(settings["study"], STUDIES)
    shown = study.present(member.results) if member.manifest else Presentation(member.cause())
    return Section(member, study.title, shown, [])


def _of_sweep(member: Member) -> Section:
    comparison = Comparison(member) if member.manifest else None
    is_search = member.settings[SWEEP].get("search")
    if not comparison:
        shown = Presentation(member.cause())
    elif is_search:
        shown = SearchResult(member.name, comparison).present()
    else:
        shown = present_sweep(comparison)
    study = find_study(member.settings["of_study"], STUDIES)
    section = Section(member, f"{study.title}, {'searched' if is_search else 'swept'}", shown, [])
    return _with_claims(section, findings_of(member, comparison))


def _with_claims(section: Section, findings: Sequence[Finding]) -> Section:
    """They come first."""
    if not findings:
        return section
    shown = section.presentation
    headline = f"{count_verdicts(findings)} {shown.headline}"
    shown = replace(shown, headline=headline, tables=[claims_table(findings), *shown.tables])
    return replace(section, presentation=shown, findings=findings)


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
