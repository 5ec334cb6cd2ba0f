"""Bodies for tests."""

from paddock.studies.morphology.bodies.genome import Genome, Hinge, Limb
from paddock.studies.morphology.worlds.vector_env import BodyVectorEnv


def limb(at, azimuth_deg, polar_deg, length_m=0.3, *children):
    hinges = Hinge("x", (-30.0, 30.0), 150.0), Hinge("y", (-30.0, 30.0), 200.0)
    return Limb(at, azimuth_deg, polar_deg, length_m, hinges, children)


def body(*limbs):
    return Genome(700.0, 600.0, limbs)


QUADRUPED = body(limb("centre", 45, 135), limb("centre", 135, 135))


def vector_env_in(world, envs=2, genome=QUADRUPED, max_episode_steps=1000, seed=0):
    herd = BodyVectorEnv(genome.plain(), world, envs, max_episode_steps, control_cost=1e-3)
    herd.reset(seed=seed)
    return herd
