"""Run by torchrun. Each rank writes what it found, for tests/core/test_ranks.py to compare."""

import sys
from pathlib import Path

import numpy as np
import psutil
import torch
from learning import checkpointer_of, make_ppo, make_runner, make_sac, make_td3

from paddock.algos.optimisers import OptimiserSteps
from paddock.algos.replay import Samples
from paddock.config.settings import SiteSettings
from paddock.errors import InputError
from paddock.training.ranks import Ranks


def updates(ranks):
    """The weights after PPO and SAC have learnt from this rank's share of one fixed batch."""
    batch = make_ppo("Pendulum-v1").learner.collect()
    share = batch.take(np.array_split(np.arange(len(batch)), ranks.count)[ranks.index], stride=8)
    network = {"normalise_inputs": True}
    ppo = make_ppo(
        "Pendulum-v1",
        8 // ranks.count,
        ranks=ranks,
        minibatches=1,
        learning_rate=0.002,
        network=network,
    )
    ppo.learner.learn(share)
    ppo.agent.adapt_to(ppo.agent.numbers_of(share.observations), ranks)

    # With Discrete actions, SAC draws no noise that would differ among the ranks.
    (source := make_sac("CartPole-v1")).update()
    samples, sac = source.learner.buffer.sample(64), make_sac("CartPole-v1", ranks=ranks)
    for _ in range(3):
        with OptimiserSteps(sac.learner, []).during_update():
            sac.learner.learn(Samples(*(part.chunk(ranks.count)[ranks.index] for part in samples)))
    return {"ppo": ppo.agent.state_dict(), "sac": sac.agent.state_dict()}


def own_learner(ranks):
    """Its code has no word of ranks."""
    runner = make_td3(ranks=ranks)
    report = runner.update()
    weights = [each.state_dict() for each in (runner.agent, runner.learner.critics)]
    (hidden := make_runner("Pendulum-v1", 2, ranks=ranks, name="own_learners:Hoarder")).update()
    return [*weights, hidden.learner.critics.state_dict()], report, runner.envs.observations


def out_of_step(ranks):
    runner = make_td3(ranks=ranks, warm_up_samples=16 + 8 * ranks.index)
    try:
        runner.update()
    except InputError as error:
        return str(error)


def steps_of_a_straggler(ranks):
    """Rank 1 starts only when rank 0 is done. With a third rank's report, that is enough."""
    ppo = make_ppo("CartPole-v1", ranks=ranks, preempt_stragglers=True)
    if ranks.index == 1:
        ranks.gather(None)
        ranks.report_done("rollout 0", 0.6)
    batch = ppo.learner.collect()
    if ranks.index == 0:
        ranks.gather(None)
    ppo.learner.learn(batch)
    return len(batch) // 8, ppo.agent.state_dict()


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
            "own": own_learner(ranks),
            "straggler": steps_of_a_straggler(ranks),
            "resumed": resumed_after_saving([(1, 2), (1, 2, 3)], ranks, folder / "late"),
            "afresh": resumed_after_saving([(2,), (3,)], ranks, folder / "early"),
            "out of step": out_of_step(ranks),
            "hosts": [each.laddr.ip for each in sockets],
        }
        torch.save(found, folder / f"{ranks.index}.pth")
