"""What `paddock doctor` says of one thing."""

from enum import StrEnum
from typing import NamedTuple


class Verdict(StrEnum):
    OK = "ok"
    NOTE = "note"
    """Absent or odd, but this experiment runs all the same."""
    LACKING = "lacking"


class Finding(NamedTuple):
    subject: str
    verdict: Verdict
    found: str
    remedy: str = ""


def format_findings(findings: list[Finding]) -> str:
    lines = []
    for subject, verdict, found, remedy in findings:
        lines.append(f"{verdict:<8} {subject:<11} {found}")
        lines += [f"{'':<20} -> {remedy}"] * bool(remedy)
    return "\n".join(lines)
