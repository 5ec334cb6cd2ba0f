"""The baselines job: the expert and the blind follower, on the policy's evaluation routes."""

from paddock.driving.trials import RULE_BASED
from paddock.files import hash_json
from paddock.store.steps import Result, Step
from paddock.studies.driving.results import score_drivers

_METRICS = (
    "driving_score",
    "route_completion",
    "infraction_penalty",
    "success_rate",
    "routes_set_aside",
)


def score_baselines(step: Step) -> Result:
    """Score the rule-based drivers."""
    results = score_drivers(step, {f"{name}_": driver for name, driver in RULE_BASED.items()})
    return Result(
        digest=hash_json([result.digest for result in results.values()]),
        metrics={
            f"{prefix}{key}": result.metrics[key]
            for prefix, result in results.items()
            for key in _METRICS
        },
        files=[file for result in results.values() for file in result.files],
    )
