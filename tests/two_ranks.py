"""Run by torchrun. Each rank writes what it found, for tests/core/test_ranks.py to compare."""

import sys
from pathlib import Path

import numpy as np
import psutil
import torch
from learning import checkpointer_of, make_ppo, make_sac

from paddock.algos.ppo import Batch
from paddock.algos.replay import Transitions
from paddock.config.settings import SiteSettings
from paddock.training.ranks import Ranks


class Noise:
    """Hands a rank its rows of the noise that a single one would draw."""

    def __init__(self, rows):
        self._rows = rows

    def standard_normal(self, shape, dtype):
        return np.random.default_rng(0).standard_normal((2, 64, 1), dtype)[:, self._rows].copy()


def updates(ranks):
    """The weights after PPO and SAC have learnt from this rank's share of one fixed batch."""
    batch = make_ppo("Pendulum-v1").collect()
    rows = slice(*(len(batch.inputs) * (ranks.index + end) // ranks.count for end in (0, 1)))
    network = {"normalise_inputs": True}
    ppo = make_ppo("Pendulum-v1", 8 // ranks.count, ranks=ranks, minibatches=1, network=network)
    ppo.learn(Batch(*(part[rows] for part in batch)))
    ppo.agent.adapt_to(batch.inputs[rows], ranks)

    source, sac = make_sac("Pendulum-v1"), make_sac("Pendulum-v1", ranks=ranks)
    source.update()
    transitions = source.replay.sample(np.random.default_rng(0), 64, 1, 0.9)
    rows = slice(*(64 * (ranks.index + end) // ranks.count for end in (0, 1)))
    for _ in range(3):
        sac.learn(Transitions(*(part[rows] for part in transitions)), Noise(rows))
    return {"ppo": ppo.agent.state_dict(), "sac": sac.agent.state_dict()}


def steps_of_a_straggler(ranks):
    """Rank 1 starts only when rank 0 is done. With a third rank's report, that is enough."""
    ppo = make_ppo("CartPole-v1", ranks=ranks, preempt_stragglers=True)
    if ranks.index == 1:
        ranks.gather(None)
        ranks.report_done("rollout 0", 0.6)
    batch = ppo.collect()
    if ranks.index == 0:
        ranks.gather(None)
    ppo.learn(batch)
    return len(batch.inputs) // 8, ppo.agent.state_dict()


def resumed_after_saving(updates, ranks, folder):
    ppo = make_ppo("CartPole-v1", ranks=ranks)
    checkpointer = checkpointer_of(ppo, folder)
    for update in (1, 2, 3):
        ppo.update()
        if update in updates[ranks.index]:
            checkpointer.capture()
            checkpointer.save()
    resumed = make_ppo("CartPole-v1", ranks=ranks)
    return resumed.updates if checkpointer_of(resumed, folder).resume() else None


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    with Ranks.joined(2, SiteSettings(device="cpu")) as ranks:
        processes = psutil.Process(), psutil.Process().parent()
        sockets = [each for process in processes for each in process.net_connections("inet")]
        found = {
            "updates": updates(ranks),
            "straggler": steps_of_a_straggler(ranks),
            "resumed": resumed_after_saving([(1, 2), (1, 2, 3)], ranks, folder / "late"),
            "afresh": resumed_after_saving([(2,), (3,)], ranks, folder / "early"),
            "hosts": [each.laddr.ip for each in sockets],
        }
        torch.save(found, folder / f"{ranks.index}.pth")
