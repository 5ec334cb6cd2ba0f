"""The training and evaluation steps of any study that learns. Imports no torch."""

import importlib.util
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from paddock.algos.needs import SampleCost, training_needs
from paddock.algos.settings import LearningSettings
from paddock.config.settings import WandbSettings
from paddock.config.user_modules import source_files
from paddock.envs.settings import ChunkSpec
from paddock.errors import InputError
from paddock.store.needs import Needs
from paddock.store.sources import find_checkpoint
from paddock.store.steps import Step

References = Mapping[str, str | None]
"""Settings that may name the user's code, by their keys."""


def require_wandb(wandb: WandbSettings) -> None:
    if wandb.project and not importlib.util.find_spec("wandb"):
        raise InputError(
            "Setting 'site.wandb.project': wandb is not installed. Unset it, or: pip install wandb"
        )


def plan_training(
    steps_folder: Path,
    settings: LearningSettings,
    groups: Sequence[str],
    chunks: Sequence[ChunkSpec],
    cost: SampleCost,
    references: References,
    after: Mapping[str, Sequence[Step]] = {},
    wait_for: Sequence[Step] = (),
    context: Mapping[str, Any] = {},
) -> Step:
    """`groups` are the study's settings that `chunks` were made from.

    It does not depend on `wait_for`, but a failure there should not come after a week of training.
    """
    plain, algo = settings.plain(), settings.algo
    require_wandb(settings.site.wandb)
    files = {"modules": _modules(settings, references)}
    if settings.init_from:
        files["init_from"] = [find_checkpoint("init_from", settings.init_from, steps_folder.parent)]
    context = {
        **context,
        "site": plain["site"],
        "chunks": [chunk.plain() for chunk in chunks],
        "launch_workers": "paddock.algos.job:launch_workers",
        **training_needs(settings, cost).as_context(),
        "wait_for": [str(step.folder) for step in wait_for],
    }
    if getattr(algo, "preempt_stragglers", False):
        context["not_repeatable"] = "algo.preempt_stragglers makes the result depend on timing."
    read = {key: plain[key] for key in ("seed", "algo", "pool", *groups)}
    return Step.plan(steps_folder / "train", read, files=files, after=after, context=context)


def plan_evaluation(
    steps_folder: Path,
    settings: LearningSettings,
    evaluator: str,
    read: Mapping[str, Any],
    needs: Needs,
    model: tuple[Step, str] | Path,
    references: References,
    after: Mapping[str, Sequence[Step]] = {},
    context: Mapping[str, Any] = {},
) -> Step:
    """`evaluator` does the work. `model` is a training and one of its models, or a file."""
    read = {**read, "encoder": settings.algo.network.encoder}
    files, trainings = {"modules": _modules(settings, references)}, []
    if isinstance(model, Path):
        files["model"] = [find_checkpoint("evaluation.model", model, steps_folder.parent)]
    else:
        trainings, read["model"] = [model[0]], model[1]
    return Step.plan(
        steps_folder / "evaluate",
        read,
        files=files,
        after={**after, "train": trainings},
        context={
            "site": settings.site.plain(),
            "evaluator": evaluator,
            **needs.as_context(),
            **context,
        },
    )


def _modules(settings: LearningSettings, references: References) -> list[Path]:
    return source_files({**references, "algo.network.encoder": settings.algo.network.encoder})
