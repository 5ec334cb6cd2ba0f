"""Where a training's numbers go as it runs: TensorBoard, and Weights & Biases if the site asks."""

import contextlib
import functools
import uuid
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

from paddock.config.settings import WandbSettings
from paddock.files import atomic_write
from paddock.runtime import heartbeat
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


@contextlib.contextmanager
def _wandb_run(
    folder: Path, site: WandbSettings, settings: Mapping[str, Any], axis: str
) -> Iterator[Any]:
    """A slow link is no freeze: W&B has time limits of its own."""
    import wandb

    name, replacement = Step.load(folder).experiment_folder.name, folder / "wandb_id.txt"
    start = functools.partial(
        wandb.init,
        project=site.project,
        entity=site.entity,
        mode=site.mode,
        dir=folder,
        name=name,
        resume="allow" if site.mode == "online" else None,
        config=dict(settings),
        settings=wandb.Settings(console="off"),
    )
    # The step's name is a hash of its settings, so a restart carries on the same run.
    usual = f"{name}-{folder.name}"
    with heartbeat.waiting():
        try:
            run = start(id=replacement.read_text() if replacement.exists() else usual)
        except wandb.errors.CommError:  # The id of a run that was deleted is refused for ever.
            run = start(id=(other := f"{usual}-{uuid.uuid4().hex[:8]}"))
            with atomic_write(replacement) as file:
                file.write(other.encode())
    # W&B's own `step` cannot go back to a checkpoint, so curves use our axis.
    run.define_metric("*", step_metric=axis)
    exit_code = 1
    try:
        yield run
        exit_code = 0
    finally:
        with heartbeat.waiting():
            run.finish(exit_code)
