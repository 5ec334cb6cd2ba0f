"""The baselines job: the expert and the blind follower, on the policy's evaluation routes."""

from paddock.driving.trials import RULE_BASED, score_driver
from paddock.experiment.files import hash_json
from paddock.experiment.steps import Result, Step


def score_baselines(step: Step) -> Result:
    """Score the rule-based drivers."""
    results = {name: score_driver(step, driver, f"{name}_") for name, driver in RULE_BASED.items()}
    return Result(
        digest=hash_json([result.digest for result in results.values()]),
        metrics={
            f"{name}_{key}": result.metrics[key]
            for name, result in results.items()
            for key in ("driving_score", "route_completion", "infraction_penalty")
        },
        files=[file for result in results.values() for file in result.files],
    )
