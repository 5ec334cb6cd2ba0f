"""Where a training's numbers go as it runs: TensorBoard, and Weights & Biases if the site asks."""

import contextlib
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

from paddock.config.settings import WandbSettings
from paddock.store.steps import Step

Log = Callable[[Mapping[str, float], int], None]
"""Takes numbers by name, and their position on the axis."""


@contextlib.contextmanager
def open_logger(
    folder: Path,
    done: int,
    wandb: WandbSettings,
    settings: Mapping[str, Any],
    axis: str,
) -> Iterator[Log]:
    from torch.utils.tensorboard import SummaryWriter  # Slow to load, and not always needed.

    # Purging hides what an interrupted run logged after its last checkpoint.
    with (
        SummaryWriter(folder / "tensorboard", purge_step=done + 1) as board,
        _wandb_run(folder, wandb, settings, axis)
        if wandb.project
        else contextlib.nullcontext() as run,
    ):

        def log(numbers: Mapping[str, float], position: int) -> None:
            for key, value in numbers.items():
                board.add_scalar(key, value, position)
            if run:
                run.log({**numbers, axis: position})

        yield log


def _wandb_run(folder: Path, site: WandbSettings, settings: Mapping[str, Any], axis: str) -> Any:
    import wandb

    name = Step.load(folder).experiment_folder.name
    run = wandb.init(
        project=site.project,
        entity=site.entity,
        mode=site.mode,
        dir=folder,
        name=name,
        # The step's name is a hash of its settings, so a restart carries on the same run.
        id=f"{name}-{folder.name}",
        resume="allow" if site.mode == "online" else None,
        config=dict(settings),
        settings=wandb.Settings(console="off"),
    )
    # W&B's own `step` cannot go back to a checkpoint, so curves use our axis.
    run.define_metric("*", step_metric=axis)
    return run
