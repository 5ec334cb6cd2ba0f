"""The training and evaluation jobs of any study that learns. Imports no torch."""

import sys
from pathlib import Path

from paddock.experiment.steps import Step
from paddock.learners.settings import parse_algo
from paddock.pool.fleet import add_workers
from paddock.pool.settings import ChunkSpec
from paddock.supervisor.steps import Wrapper, supervisor_for, work_under


def chunks_of(step: Step) -> list[ChunkSpec]:
    return [ChunkSpec.parse(each) for each in step.context["chunks"]]


def train(step: Step) -> None:
    """Simulators and a learner under one supervisor."""
    chunks = chunks_of(step)
    ranks = parse_algo(step.settings["algo"]).rank_count(len(chunks))
    with supervisor_for(step) as supervisor:
        addresses = map(str, add_workers(supervisor, chunks, step.context["cores"], ranks))
        supervisor.wait_until_ready()  # Their start-up is not to count against the learner's.
        wrapper = torchrun(ranks, supervisor.private_folder) if ranks > 1 else None
        work = "paddock.learners.training:learn"
        work_under(supervisor, step, "learner", work, *addresses, wrapper=wrapper)


def evaluate(step: Step) -> None:
    with supervisor_for(step) as supervisor:
        work_under(supervisor, step, "evaluator", step.context["evaluator"])


def torchrun(ranks: int, private_folder: Path) -> Wrapper:
    """Ranks on this machine, which meet through files and loopback. It restarts none."""
    command = [sys.executable, "-m", "paddock.learners.torchrun", str(private_folder), str(ranks)]
    environment = {
        "TORCH_DISABLE_SHARE_RDZV_TCP_STORE": "1",
        "GLOO_SOCKET_IFNAME": "lo",
        "NCCL_SOCKET_IFNAME": "lo",
    }
    return Wrapper(command, environment)
