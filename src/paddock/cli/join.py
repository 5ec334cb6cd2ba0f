"""`paddock join`: be one of a run's further nodes, where there is no SLURM to start them."""

import logging
import os
from typing import Annotated

import typer

from paddock.cli.options import Name
from paddock.config.settings import SiteSettings
from paddock.runtime.endings import stop_on_signals
from paddock.runtime.job import log_to
from paddock.store.steps import RESULTS


def join(
    name: Name,
    node_id: Annotated[int, typer.Option(min=1, help="From 1 on. Snakemake's machine is 0.")],
    rendezvous: Annotated[str, typer.Option(help="HOST:PORT, as in the run's site.rendezvous.")],
    cores: Annotated[int | None, typer.Option(min=1, help="Default: all.")] = None,
) -> None:
    """Take part in a training with site.nodes above 1. Run it in the same, shared, folder."""
    from paddock.config.compose import require_experiment
    from paddock.runtime.member import take_part

    require_experiment(name)
    SiteSettings.parse({"rendezvous": rendezvous})
    stop_on_signals()
    log_to(logging.StreamHandler())
    take_part(RESULTS / name, node_id, rendezvous, cores or len(os.sched_getaffinity(0)))
    print(f"The training of {name} is done.")
