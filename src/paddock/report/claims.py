"""Decide a sweep's claims. One holds or fails only if its whole 95% interval says so."""

import math
from collections.abc import Sequence
from statistics import fmean
from typing import Any, Literal, NamedTuple

from paddock.config.claims import Claim
from paddock.config.sweeps import SweepOfRuns
from paddock.errors import suggestion
from paddock.planning.claims import Sample, fixed_before_runs, samples_of
from paddock.report.inference import difference, for_json, with_interval
from paddock.report.members import Member
from paddock.report.sweep import Comparison
from paddock.studies.presentation import Interval

Verdict = Literal["reproduced", "contradicted", "undecided"]
# The range of so many runs holds their median with a probability of 97%, whatever their spread.
_SEEDS_TO_TRUST_EQUAL_SCORES = 6


class Evidence(NamedTuple):
    ours: Interval | None = None
    parts: Sequence[float] = ()
    """The two sides of a difference."""
    seeds: int = 0
    lack: str | None = None
    """Why there is no figure, or no interval."""


class Finding(NamedTuple):
    experiment: str
    name: str
    claim: Claim
    differs: str
    evidence: Evidence
    is_post_hoc: bool = False

    @property
    def verdict(self) -> Verdict:
        if not (ours := self.evidence.ours) or self.evidence.lack:
            return "undecided"
        above = -math.inf if self.claim.above is None else self.claim.above
        below = math.inf if self.claim.below is None else self.claim.below
        if above < ours.low and ours.high < below:
            return "reproduced"
        return "contradicted" if ours.high <= above or ours.low >= below else "undecided"

    def plain(self) -> dict[str, Any]:
        """For `claims.json`. What is not finite is null."""
        claim, (ours, parts, seeds, lack) = self.claim, self.evidence
        pair = claim.published if isinstance(claim.published, tuple) else ()
        value, low, high = map(for_json, ours or [math.nan] * 3)
        return {
            "claim": claim.claim,
            "published": for_json(pair[0] - pair[1]) if pair else claim.published,
            **{"ours": value, "low": low, "high": high, "seeds": seeds, "verdict": self.verdict},
            **{"above": claim.above, "below": claim.below, "differs": self.differs or None},
            **{"published_parts": list(pair), "our_parts": list(map(for_json, parts))},
            **{"note": lack, "post_hoc": self.is_post_hoc},
            **{"experiment": self.experiment, "name": self.name},
        }


def findings_of(member: Member, comparison: Comparison | None) -> list[Finding]:
    """Without a `comparison`, the sweep has published nothing. Its claims are still listed."""
    planned = SweepOfRuns.parse(member.settings)
    samples, in_time = samples_of(planned), fixed_before_runs(member.build, planned)
    found = []
    for name, claim in planned.sweep.claims.items():
        if claim.not_run:
            evidence = Evidence(lack=f"Not run. {claim.not_run}")
        elif not comparison:
            evidence = Evidence(lack="Its sweep is not done.")
        else:
            evidence = _evidence(samples[name], comparison)
        differs = " ".join(filter(None, [planned.sweep.differs, claim.differs]))
        is_post_hoc = bool(evidence.ours) and name not in in_time
        found.append(Finding(member.name, name, claim, differs, evidence, is_post_hoc))
    return found


def _evidence(samples: Sequence[Sample], comparison: Comparison) -> Evidence:
    """From plain means. An interquartile mean would drop the very run that refutes a claim."""
    seeds, scores = len(samples[0].runs), []
    for runs, named in samples:
        metric, members = named or comparison.score.name, [comparison.members[e] for e in runs]
        if lack := _why_incomplete(members, metric):
            return Evidence(seeds=seeds, lack=lack)
        scores.append([each.metrics[metric] for each in members])

    parts = list(map(fmean, scores)) if len(scores) > 1 else []
    if parts and samples[0].runs == samples[1].runs:  # Two numbers of one run are not independent.
        scores = [[first - second for first, second in zip(*scores, strict=True)]]
    if len(scores) == 1:
        ours = with_interval(scores[0], trims=False)
    else:
        ours = difference(scores[0], scores[1], trims=False).interval
    if math.isfinite(ours.low):
        return Evidence(ours, parts, seeds)
    if seeds >= _SEEDS_TO_TRUST_EQUAL_SCORES:
        return Evidence(Interval(*[ours.value] * 3), parts, seeds)
    equal = f"Equal scores need {_SEEDS_TO_TRUST_EQUAL_SCORES} seeds."
    return Evidence(ours, parts, seeds, equal if seeds > 1 else "One seed gives no interval.")


def _why_incomplete(runs: Sequence[Member], metric: str) -> str | None:
    if failed := sum(bool(each.failure()) for each in runs if not each.manifest):
        return f"{failed} of {len(runs)} runs failed."
    if not all(each.manifest for each in runs):
        return "Its runs are not done."
    if not (lacking := sum(metric not in each.metrics for each in runs)):
        return None
    told = f"{lacking} of {len(runs)} runs have no finite '{metric}'."
    return f"{told} {suggestion(metric, runs[0].metrics)}" if lacking == len(runs) else told
