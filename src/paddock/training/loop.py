"""The training loop of every study that iterates."""

import contextlib
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from paddock.config.settings import SiteSettings
from paddock.runtime import heartbeat
from paddock.runtime.progress import ProgressMeter
from paddock.training.checkpointer import Checkpointer
from paddock.training.logger import open_logger
from paddock.training.ranks import Ranks
from paddock.training.trainer import Trainer


def train(
    trainer: Trainer,
    folder: Path,
    site: SiteSettings,
    logged_settings: Mapping[str, Any] | None,
    ranks: Ranks | None = None,
    checkpoint_folder: Path | None = None,
) -> None:
    """Resume from the newest checkpoint, and advance until the trainer is finished.

    Every rank must call it. Without `logged_settings`, no logger is opened.
    """
    ranks = ranks or Ranks()
    checkpointer = Checkpointer(trainer, checkpoint_folder or folder, site, ranks)
    if checkpointer.resume():
        heartbeat.announce("resumed", done=trainer.position().done, unit=trainer.unit)

    start = trainer.position()
    logger = (
        open_logger(folder, start.on_axis, site.wandb, logged_settings, trainer.axis)
        if ranks.is_first and logged_settings is not None
        else contextlib.nullcontext()
    )
    with logger as log:
        ranks.gather(None)  # A barrier, so that another rank's start-up does not look frozen.
        heartbeat.report_progress(start.done)
        meter = ProgressMeter(folder, start.done, start.total, trainer.unit)
        start_s = time.monotonic()
        try:
            while not trainer.is_finished():
                numbers, note = trainer.advance()
                now = trainer.position()
                heartbeat.report_progress(now.done)
                if log:
                    rate_per_s = (now.done - start.done) / (time.monotonic() - start_s)
                    log({**numbers, f"time/{trainer.unit}_per_s": rate_per_s}, now.on_axis)
                checkpointer.keep_up()
                if ranks.is_first:
                    meter.report(now.done, note)
        finally:  # Also on SIGTERM, which a rank may first notice as the loss of its peers.
            checkpointer.save()
        if (numbers := trainer.closing_numbers()) and log:
            log(numbers, trainer.position().on_axis)
