"""The embedded simulator, but for a route on which it fails. Supervised processes load this."""

from faulty_envs import FAULTS

from paddock.driving.env import DrivingVectorEnv
from paddock.driving.sim import world
from paddock.driving.task import simulator
from paddock.driving.task.state import Outcome
from paddock.studies.driving import baselines

ROUTE, STEP = 1, 5


def _poison(fault):
    bind = simulator.bind

    def bind_poisoned(*arguments):
        kernel = bind(*arguments)

        def advance(batch, actions, starting, stepping):
            episodes = batch.state.episodes
            moving = stepping & (episodes["outcome"] == Outcome.RUNNING.value)
            if (moving & (episodes["route"] == ROUTE) & (episodes["steps"] == STEP)).any():
                FAULTS[fault]()
            kernel(batch, actions, starting, stepping)

        return advance if arguments[0] is world.advance else kernel

    simulator.bind = bind_poisoned


def chunk(fault, **arguments):
    if fault:
        _poison(fault)
    return DrivingVectorEnv(**arguments)


def score_baselines(step):
    _poison("abort")
    return baselines.score_baselines(step)
