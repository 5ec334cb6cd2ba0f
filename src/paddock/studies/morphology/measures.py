"""What DERL measures of bodies besides their fitness: stability, efficiency, learning speed."""

import math
import statistics
from collections.abc import Iterable, Sequence

import mujoco
import numpy as np

from paddock.seeds import stream
from paddock.studies.morphology.bodies.genome import Genome
from paddock.studies.morphology.bodies.skeleton import bones_of, standing_height_m
from paddock.studies.morphology.records import Outcome, survivors
from paddock.studies.morphology.worlds.catalogue import WORLDS
from paddock.studies.morphology.worlds.vector_env import RESET_NOISE, SUBSTEPS, compile_model

Curves = dict[str, list]
"""A lifetime's `samples` after each update, and the mean `task` reward of its latest episodes."""
_PASSIVE_STEPS, _GRAVITY_MPS2 = 400, 9.81


def is_stable(genome: Genome) -> bool:
    """Whether its head is above half its height after 400 steps without control, on flat ground."""
    model = compile_model(genome, WORLDS["FT"])
    data = mujoco.MjData(model)
    # Without the noise of an episode's start, a symmetric body would balance on a single limb.
    data.qpos += stream(0, "stability").uniform(-RESET_NOISE, RESET_NOISE, model.nq)
    mujoco.set_mju_user_warning(print)
    mujoco.mj_step(model, data, nstep=_PASSIVE_STEPS * SUBSTEPS)
    has_blown_up = data.warning.number.any()  # MuJoCo has then put it back on its feet.
    return bool(not has_blown_up and data.qpos[2] > standing_height_m(bones_of(genome)) / 2)


def cost_of_work(outcomes: Iterable[Outcome]) -> float:
    """Summed absolute torque over mass, g and reward. It is infinite if they earn nothing.

    Work and reward are each summed over the bodies, as a mean of ratios would be decided by
    whichever body barely moves.
    """
    alive = survivors(outcomes)
    work = sum(each["effort"] / (each["mass_kg"] * _GRAVITY_MPS2) for each in alive)
    reward = sum(each["fitness"] for each in alive)
    return work / reward if reward > 0 else math.inf


def upper_quartile(founders: Iterable[Outcome]) -> float | None:
    """Of their training fitness. There is none if no training episode has ended."""
    known = [e["training_fitness"] for e in survivors(founders)]
    known = [each for each in known if each is not None]
    return float(np.percentile(known, 75)) if known else None


def samples_to_reach(level: float, curves: Curves) -> float:
    """Infinite if it never does."""
    points = zip(curves["samples"], curves["task"], strict=True)
    return next((at for at, task in points if task is not None and task >= level), math.inf)


def percent_of_life_to_reach(level: float, lives: Sequence[Curves | None]) -> float:
    """The mean. A body that never gets there counts with all its life, as does a failed one."""
    return 100 * statistics.fmean(
        min(samples_to_reach(level, each) / each["samples"][-1], 1) if each else 1 for each in lives
    )
