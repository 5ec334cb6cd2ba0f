"""The table of claims, and its sum in a sentence."""

import math
from collections import Counter
from collections.abc import Sequence
from typing import get_args

from paddock.config.claims import Claim
from paddock.report.claims import Evidence, Finding, Verdict
from paddock.report.tables import shown
from paddock.studies.presentation import Table

CLAIMS = "claims"
_FOR_SCRIPTS = "claim", "published", "ours", "low", "high", "seeds", "verdict", "above", "below"
_CAPTION = (
    "A claim is reproduced if its whole 95% interval passes its test, contradicted if none of it "
    "does, and otherwise undecided. The intervals are each for one claim."
)
_POST_HOC = " A post hoc test was written or changed after some of its runs had ended."


def count_verdicts(findings: Sequence[Finding]) -> str:
    counts = Counter(each.verdict for each in findings)
    told = ", ".join(f"{counts[each]} {each}" for each in get_args(Verdict))
    return f"Claims: {told}."


def claims_table(findings: Sequence[Finding]) -> Table:
    rows = [
        [
            each.claim.claim,
            _published(each.claim),
            _ours(each.evidence),
            each.evidence.seeds or None,
            _test(each.claim),
            each.verdict + ", post hoc" * each.is_post_hoc,
            "As above." if each.differs and each.differs == before else each.differs,
        ]
        for each, before in zip(findings, [None, *(e.differs for e in findings)], strict=False)
    ]
    columns = dict.fromkeys(("Claim", "Published", "Ours"), "") | {"Seeds": "d"}
    columns |= dict.fromkeys(("Test", "Verdict", "What differs"), "")
    decided = {(at, 5) for at, each in enumerate(findings) if each.verdict != "undecided"}
    keys = *_FOR_SCRIPTS, "differs", "note", "post_hoc", "experiment", "name"
    cells = [[plain[key] for key in keys] for plain in map(Finding.plain, findings)]
    caption = _CAPTION + _POST_HOC * any(each.is_post_hoc for each in findings)
    for_scripts = Table(CLAIMS, caption, dict.fromkeys(keys, ""), cells)
    return Table(CLAIMS, caption, columns, rows, decided, for_scripts)


def _published(claim: Claim) -> str:
    if claim.published is None:
        return "No figure"
    figures = claim.published if isinstance(claim.published, tuple) else [claim.published]
    return " against ".join(f"{each:,.10g}" for each in figures)


def _ours(evidence: Evidence) -> str:
    """With three significant digits for the largest of its numbers."""
    ours, parts, _, lack = evidence
    if not ours:
        return lack or ""
    largest = max(map(abs, [ours.value, *parts])) or 1
    form = f",.{max(2 - math.floor(math.log10(largest)), 0)}f"
    told = shown(ours, "+" * bool(parts) + form)
    if parts:
        told = f"{' against '.join(format(each, form) for each in parts)}: {told}"
    return f"{told}. {lack}" if lack else told


def _test(claim: Claim) -> str:
    limits = {"above": claim.above, "below": claim.below}
    return ", ".join(f"{word} {each:,.10g}" for word, each in limits.items() if each is not None)
