"""The table of claims, and its sum in a sentence."""

import itertools
import math
from collections import Counter
from collections.abc import Sequence
from typing import get_args

from paddock.config.claims import Claim
from paddock.report.claims import Evidence, Finding, Verdict
from paddock.report.tables import shown
from paddock.studies.presentation import Cell, Table

CLAIMS = "claims"
_FOR_SCRIPTS = "claim", "published", "ours", "low", "high", "seeds", "verdict", "above", "below"
_CAPTION = (
    "Means over seeds, with 95% intervals. A claim is reproduced if its whole interval passes its "
    "test, contradicted if none of it does, and otherwise undecided."
)
_POST_HOC = " A post hoc test was written or changed after some of its runs had trained."
_MOST_DECIMALS = 12


def count_verdicts(findings: Sequence[Finding]) -> str:
    counts = Counter(each.verdict for each in findings)
    told = ", ".join(f"{counts[each]} {each}" for each in get_args(Verdict))
    late = sum(each.is_post_hoc for each in findings)
    return f"Claims: {told}{f', of which {late} post hoc' * bool(late)}."


def claims_table(findings: Sequence[Finding]) -> Table:
    differs = [each.differs for each in findings]
    columns: dict[str, list[Cell]] = {
        "Claim": [each.claim.claim for each in findings],
        "Published": [_published(each.claim) for each in findings],
        "Ours": [_ours(each.evidence) for each in findings],
        "Seeds": [each.evidence.seeds or None for each in findings],
        "Test": [_test(each.claim) for each in findings],
        "Verdict": [each.verdict + ", post hoc" * each.is_post_hoc for each in findings],
        "What differs": [
            "As above." if own and own == before else own
            for before, own in itertools.pairwise(["", *differs])
        ],
    }
    columns = {title: cells for title, cells in columns.items() if any(cells)}
    verdict = list(columns).index("Verdict")
    decided = {(at, verdict) for at, each in enumerate(findings) if each.verdict != "undecided"}
    keys = *_FOR_SCRIPTS, "differs", "note", "post_hoc", "experiment", "name"
    cells = [[plain[key] for key in keys] for plain in map(Finding.plain, findings)]
    caption = _CAPTION + _POST_HOC * any(each.is_post_hoc for each in findings)
    forms = {title: "d" * (title == "Seeds") for title in columns}
    rows = list(map(list, zip(*columns.values(), strict=True)))
    for_scripts = Table(CLAIMS, caption, dict.fromkeys(keys, ""), cells)
    return Table(CLAIMS, caption, forms, rows, decided, for_scripts)


def _published(claim: Claim) -> str:
    if claim.published is None:
        return ""
    figures = claim.published if isinstance(claim.published, tuple) else [claim.published]
    return " against ".join(f"{each:,.10g}" for each in figures)


def _ours(evidence: Evidence) -> str:
    """With three significant digits for the largest of its numbers, and two for the width."""
    ours, parts, _, lack = evidence
    if not ours:
        return lack or ""
    largest = max(map(abs, [ours.value, *parts])) or 1
    decimals = max(2 - math.floor(math.log10(largest)), 0)
    if 0 < (width := ours.high - ours.low) < math.inf:
        decimals = max(decimals, 1 - math.floor(math.log10(width)))
    form = f",.{min(decimals, _MOST_DECIMALS)}f"
    told = shown(ours, "+" * bool(parts) + form)
    if parts:
        told = f"{' against '.join(format(each, form) for each in parts)}: {told}"
    return f"{told}. {lack}" if lack else told


def _test(claim: Claim) -> str:
    limits = {"above": claim.above, "below": claim.below}
    return ", ".join(f"{word} {each:,.10g}" for word, each in limits.items() if each is not None)
