"""The kinds of step that every study with a learnt policy has."""

from pydantic import BaseModel, Field

from paddock.runtime.spec import AcrossNodes
from paddock.store.plans import Kind


class Training(AcrossNodes):
    launch_workers: str = "paddock.algos.job:launch_workers"
    chunks: str
    """The study's `module:function` that lists the chunks of environments, given the step."""
    validator: str | None = None
    """Its function that scores an agent on held-out episodes, given the step and the agent."""
    trained_on: dict[str, str] = Field(default_factory=dict)
    """For `Agent.trained_on`."""


class Evaluation(BaseModel):
    evaluator: str
    """The study's `module:function` that scores the policy."""


TRAIN = Kind(
    "train",
    ("routes", "validation_routes", "init_from"),
    ("model_final.pth", "model_best.pth", "training.csv"),
    Training,
)
EVALUATE = Kind("evaluate", ("routes", "train", "evolve", "model"), ("records.json",), Evaluation)
