"""The training and evaluation steps of any study that learns. Imports no torch."""

import importlib.util
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from paddock.algos.choice import LearningSettings, depends_on_total
from paddock.algos.kinds import EVALUATE, TRAIN, Evaluation, Training
from paddock.algos.needs import SampleCost, training_needs
from paddock.config.calls import Call
from paddock.config.keying import for_step
from paddock.config.settings import WandbSettings
from paddock.config.user_modules import source_files
from paddock.errors import InputError
from paddock.store.needs import Needs
from paddock.store.plans import Planner
from paddock.store.sources import find_model
from paddock.store.steps import Step

References = Mapping[str, str | None]
"""Settings that may name the user's code, by their keys."""


class Validation(NamedTuple):
    """A study's held-out scoring during training."""

    function: str
    """See `Training.validator`."""
    settings: Mapping[str, Any]
    """With `every_samples`, and perhaps `stop_below`."""


def stopping_rule(scoring: Any) -> dict[str, Any]:
    """Of a study's `evaluation` settings, for those of its `Validation`."""
    if scoring.stop_below is not None and not scoring.every_samples:
        raise InputError("Setting 'evaluation.stop_below' needs evaluation.every_samples. Set it.")
    return {} if scoring.stop_below is None else {"stop_below": list(scoring.stop_below)}


def require_wandb(wandb: WandbSettings) -> None:
    if wandb.project and not importlib.util.find_spec("wandb"):
        raise InputError(
            "Setting 'site.wandb.project': wandb is not installed. Unset it, or: pip install wandb"
        )


def plan_training(
    planner: Planner,
    settings: LearningSettings,
    groups: Sequence[str],
    chunks: str,
    cost: SampleCost,
    references: References,
    after: Mapping[str, Sequence[Step]] = {},
    wait_for: Sequence[Step] = (),
    not_repeatable: str | None = None,
    validation: Validation | None = None,
    trained_on: Mapping[str, str] = {},
) -> Step:
    """`groups` are the study's settings that its function `chunks` reads.

    It does not depend on `wait_for`, but a failure there should not come after a week of training.
    """
    require_wandb(settings.site.wandb)
    start = find_model("init_from", "init_from", settings.init_from, planner.steps_folder.parent)
    if getattr(settings.algo, "preempt_stragglers", False):
        not_repeatable = "algo.preempt_stragglers makes the result depend on timing."
    read = for_step(settings, include={"seed", "algo", "pool", *groups})
    return planner.add(
        TRAIN,
        read | ({"validation": validation.settings} if validation else {}),
        training_needs(settings, cost, validates=bool(validation)),
        Training(
            chunks=chunks,
            validator=validation.function if validation else None,
            trained_on=dict(trained_on),
        ),
        files={"modules": source_files({**references, **settings.algo.modules()}), **start.files},
        after={**after, **start.after},
        wait_for=wait_for,
        not_repeatable=not_repeatable,
        may_differ_in=() if depends_on_total(settings.algo) else ("algo.total_samples",),
    )


def plan_evaluation(
    planner: Planner,
    settings: LearningSettings,
    evaluator: str,
    read: Mapping[str, Any],
    needs: Needs,
    model: tuple[Step, str] | Path | Call,
    references: References,
    after: Mapping[str, Sequence[Step]] = {},
    **fields: Any,
) -> Step:
    """`model` is a training and one of its models, a file or experiment, or the user's code."""
    trainings, named = [], model if isinstance(model, Path) else None
    code: dict[str, str | None]
    if isinstance(model, Call):
        read, code = {**read, "policy": model.model_dump()}, {"evaluation.model": model.name}
    else:  # A model file may run only the code that the experiment names.
        code = settings.algo.modules()
        read = {**read, "encoder": code["algo.network.encoder"]}
        if settings.algo.family == "own":
            read["learner"] = settings.algo.name
        else:
            del code["algo.name"]
    if isinstance(model, tuple):
        trainings, read["model"] = [model[0]], model[1]
    given = find_model("evaluation.model", "model", named, planner.steps_folder.parent)
    return planner.add(
        EVALUATE,
        read,
        needs,
        Evaluation(evaluator=evaluator),
        files={"modules": source_files({**references, **code}), **given.files},
        after={**after, "train": trainings, **given.after},
        **fields,
    )
