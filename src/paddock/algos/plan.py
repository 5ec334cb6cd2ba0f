"""The training and evaluation steps of any study that learns. Imports no torch."""

import importlib.util
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from paddock.algos.kinds import EVALUATE, TRAIN, Evaluation, Training
from paddock.algos.needs import SampleCost, training_needs
from paddock.algos.settings import LearningSettings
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
) -> Step:
    """`groups` are the study's settings that its function `chunks` reads.

    It does not depend on `wait_for`, but a failure there should not come after a week of training.
    """
    require_wandb(settings.site.wandb)
    start = find_model("init_from", "init_from", settings.init_from, planner.steps_folder.parent)
    if getattr(settings.algo, "preempt_stragglers", False):
        not_repeatable = "algo.preempt_stragglers makes the result depend on timing."
    return planner.add(
        TRAIN,
        for_step(settings, include={"seed", "algo", "pool", *groups}),
        training_needs(settings, cost),
        Training(chunks=chunks),
        files={"modules": _modules(settings, references), **start.files},
        after={**after, **start.after},
        wait_for=wait_for,
        not_repeatable=not_repeatable,
    )


def plan_evaluation(
    planner: Planner,
    settings: LearningSettings,
    evaluator: str,
    read: Mapping[str, Any],
    needs: Needs,
    model: tuple[Step, str] | Path,
    references: References,
    after: Mapping[str, Sequence[Step]] = {},
    **fields: Any,
) -> Step:
    """`model` is a training and one of its models, or a file or another experiment."""
    read = {**read, "encoder": settings.algo.network.encoder}
    trainings, named = [], model if isinstance(model, Path) else None
    if not isinstance(model, Path):
        trainings, read["model"] = [model[0]], model[1]
    given = find_model("evaluation.model", "model", named, planner.steps_folder.parent)
    return planner.add(
        EVALUATE,
        read,
        needs,
        Evaluation(evaluator=evaluator),
        files={"modules": _modules(settings, references), **given.files},
        after={**after, "train": trainings, **given.after},
        **fields,
    )


def _modules(settings: LearningSettings, references: References) -> list[Path]:
    return source_files({**references, "algo.network.encoder": settings.algo.network.encoder})
