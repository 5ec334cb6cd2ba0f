"""Copies of one body, each in its own copy of a world, stepped as one MuJoCo batch."""

from typing import Any

import mujoco
import numpy as np
from gymnasium import spaces
from mujoco.batch import Batch, SimulationError

from paddock.envs.chunks import Infos, Transition
from paddock.errors import PaddockError
from paddock.seeds import stream
from paddock.studies.morphology.bodies.genome import Genome
from paddock.studies.morphology.bodies.mjcf import PHYSICS_STEP_S, add, as_text, body_model
from paddock.studies.morphology.bodies.skeleton import bones_of, standing_height_m
from paddock.studies.morphology.worlds.catalogue import World, find_world
from paddock.studies.morphology.worlds.ground import HEIGHT_MAP_M, Ground, add_ground
from paddock.studies.morphology.worlds.tasks import CONTROL_STEP_S, Places

SUBSTEPS = round(CONTROL_STEP_S / PHYSICS_STEP_S)
_TOTALS = np.dtype([(name, float) for name in ("task", "control_cost", "effort", "height")])
RESET_NOISE, _THING_DROP_M, _SIDE_MARGIN_M = 0.005, 0.1, 1.0
# MuJoCo objects only at 1e10. A body that was flung across the world would win long before.
_FASTEST_MPS = 100.0
Observations = dict[str, np.ndarray]


class BlowUp(PaddockError):
    """The physics has failed."""


def compile_model(genome: Genome, world: World) -> mujoco.MjModel:
    """The body's joints, bodies and sites come first, then the thing's."""
    model, worldbody = body_model(genome)
    add_ground(model, worldbody, world)
    if world.thing:
        thing = add(worldbody, "body", name="thing")
        add(thing, "freejoint")
        add(thing, "geom", name="thing", **world.thing)
    return mujoco.MjModel.from_xml_string(as_text(model))


class BodyVectorEnv:
    """A `Chunk` for the pool. An episode depends on the seed, its place and its number alone."""

    deterministic, careful, set_aside = True, False, ()

    def __init__(
        self,
        genome: dict[str, Any],
        world: str,
        envs: int,
        max_episode_steps: int,
        control_cost: float,
    ) -> None:
        # Otherwise MuJoCo also appends each warning to a file in the working folder.
        mujoco.set_mju_user_warning(print)
        self.world, self.num_envs = find_world(world), envs
        self._max_episode_steps, self._control_cost = max_episode_steps, control_cost
        bones = bones_of(body := Genome.of(genome))
        self.model = model = compile_model(body, self.world)
        self.ground, self.batch = Ground(self.world, model, envs), Batch(model, envs, nthread=1)
        if self.world.terrain:
            self.batch.set_models(self.ground.models)
        self._qpos, self._qvel, self._controls, self._sensors, self._centres, self._frames = map(
            self.batch.bind, ("qpos", "qvel", "ctrl", "sensordata", "site_xpos", "site_xmat")
        )
        self._half_lengths_m = model.site_size[1:, 1:2]
        self.sides = [bone.side for bone in bones]
        self._gears = model.actuator_gear[:, 0]
        self._feet = np.array([0, *(complex(*bone.end[:2]) for bone in bones)])
        self._lowest_m = self.world.fall_share * standing_height_m(bones)

        self._seed, self._episodes, self.steps = 0, np.zeros(envs, int), np.zeros(envs, int)
        self.goals, self._totals = np.zeros((envs, 3)), np.zeros(envs, _TOTALS)
        self._memory = np.zeros((envs, self.world.task.memory_size), bool)
        self.single_action_space = spaces.Box(-1, 1, (model.nu,))
        self.single_observation_space = spaces.Dict(
            {
                key: spaces.Box(-np.inf, np.inf, part.shape[1:])
                for key, part in self._observe().items()
            }
        )

    def reset(self, *, seed: int) -> tuple[Observations, Infos]:
        self._seed, self._episodes[:] = seed, -1
        self._begin_episodes(np.arange(self.num_envs))
        return self._observe(), {}

    def step(self, actions: np.ndarray) -> Transition:
        before, task = self._places(), self.world.task
        self._controls[:] = actions
        self._advance()
        after = self._places()
        earned = task.reward(before, after, self._memory)
        cost = self._control_cost * np.square(self._controls).sum(axis=1)
        height_m = self._qpos[:, 2] - self.ground.heights_m(_as_points(after.head))[:, 0]
        self.steps += 1
        self._totals["task"] += earned
        self._totals["control_cost"] += cost
        self._totals["effort"] += np.abs(self._controls) @ self._gears
        self._totals["height"] += height_m

        terminated = (height_m <= self._lowest_m) | task.is_won(after)
        if self.world.ends_at_sides:
            terminated |= np.abs(after.head[:, 1]) >= self.world.width_m / 2 - _SIDE_MARGIN_M
        truncated = self.steps >= self._max_episode_steps
        observations, infos = self._observe(), {}
        if (ended := terminated | truncated).any():
            infos = self._last_words(observations, ended)
            self._begin_episodes(np.flatnonzero(ended))
            observations = self._observe()
        return observations, earned - cost, terminated, truncated, infos

    def _advance(self) -> None:
        try:
            self.batch.step(nstep=SUBSTEPS)
        except SimulationError as error:
            raise BlowUp(str(error)) from None
        if (counts := self.batch.warning[:, :, 1]).any():  # MuJoCo has reset it, and gone on.
            raise BlowUp(f"MuJoCo warned of {mujoco.mjtWarning(counts.sum(0).argmax()).name}.")
        if not np.abs(self._qvel[:, :3]).max() < _FASTEST_MPS:
            raise BlowUp(f"The head flew faster than {_FASTEST_MPS:.0f} m/s.")

    def _places(self) -> Places:
        thing = self._qpos[:, -7:-5] if self.world.thing else self.goals[:, :2]
        return Places(self._qpos[:, :2].copy(), thing.copy(), self.goals[:, :2])

    def _last_words(self, observations: Observations, ended: np.ndarray) -> Infos:
        finals = np.full(self.num_envs, None)
        for env in np.flatnonzero(ended):
            finals[env] = {key: part[env] for key, part in observations.items()}
        told = {name: self._totals[name].copy() for name in ("task", "control_cost", "effort")}
        told["height_m"] = self._totals["height"] / self.steps
        told |= {"x_m": self._qpos[:, 0].copy(), "y_m": self._qpos[:, 1].copy()}
        final_info = told | {f"_{key}": ended for key in told}
        return {"final_obs": finals, "_final_obs": ended, "final_info": final_info}

    def _begin_episodes(self, envs: np.ndarray) -> None:
        self._episodes[envs] += 1
        self.steps[envs], self._totals[envs], self._memory[envs] = 0, 0, False
        self.batch.reset(envs, stage=mujoco.mjtStage.mjSTAGE_NONE.value)
        for env in envs:
            rng, hinges = self._draw_ground(env), self.model.nu
            self._qpos[env, : 7 + hinges] += rng.uniform(-RESET_NOISE, RESET_NOISE, 7 + hinges)
            self._qvel[env, : 6 + hinges] += rng.uniform(-RESET_NOISE, RESET_NOISE, 6 + hinges)
            self._qpos[env, 2] += self._highest_m(env, self._feet)
            if self.world.place:
                thing, goal = self.world.place(rng)
                self.goals[env] = *goal, self._highest_m(env, np.array([complex(*goal)]))
                if self.world.thing:
                    self._put_thing(env, *thing)
        self.batch.forward(envs)

    def _put_thing(self, env: int, x_m: float, y_m: float) -> None:
        half_m = self.model.geom("thing").size[0]
        across = np.linspace(-half_m, half_m, 5)
        under = (x_m + across + 1j * (y_m + across[:, None])).ravel()
        self._qpos[env, -7:-4] = x_m, y_m, self._highest_m(env, under) + half_m + _THING_DROP_M

    def _highest_m(self, env: int, points: np.ndarray) -> float:
        return self.ground.heights_m(points[None], [env]).max()

    def _draw_ground(self, env: int) -> np.random.Generator:
        """Returns the generator, for the rest of the episode's start."""
        rng = stream(self._seed, "episode", env, self._episodes[env])
        self.ground.redraw(env, rng)
        return rng

    def limb_ends(self, end: int) -> np.ndarray:
        """By (environment, limb): the tips for 1, and the starts for -1."""
        # A capsule's z points back to its start.
        return self._centres[:, 1:] - end * self._frames[:, 1:, 2::3] * self._half_lengths_m

    def _observe(self) -> Observations:
        hinges, envs = self.model.nu, self.num_envs
        head, to_head = self._centres[:, :1], self._frames[:, 0].reshape(envs, 3, 3)
        own = self._qpos[:, 7 : 7 + hinges], self._qvel[:, : 6 + hinges], self._sensors
        tips_xy = ((self.limb_ends(1) - head) @ to_head[:, :, :2]).reshape(envs, -1)
        parts = {"proprioception": np.concatenate([*own, tips_xy], axis=1)}
        if self.world.terrain:
            here = _as_points(self._qpos[:, :2])
            heading = np.exp(1j * np.arctan2(to_head[:, 1, :1], to_head[:, 0, :1]))
            heights_m = self.ground.heights_m(here + heading * HEIGHT_MAP_M)
            parts["height_map"] = heights_m - self.ground.heights_m(here)
        if self.world.place:
            vectors = [self.goals - self._qpos[:, :3]]
            if self.world.thing:
                offset = self._qpos[:, -7:-4] - self._qpos[:, :3]
                vectors[:0] = offset, self._qvel[:, -6:-3] - self._qvel[:, :3], self._qvel[:, -3:]
            parts["goal"] = (np.stack(vectors, axis=1) @ to_head).reshape(envs, -1)
        self._latest = {key: part.astype(np.float32) for key, part in parts.items()}
        return self._latest

    def _arrays(self) -> list[np.ndarray]:
        return [
            self.batch.state,
            self._episodes,
            self.steps,
            self.goals,
            self._totals,
            self._memory,
        ]

    def snapshot(self) -> dict[str, Any]:
        """With the observations, as sensors are read before the last substep, which is gone."""
        arrays = [each.copy() for each in self._arrays()]
        return {"seed": self._seed, "arrays": arrays, "observations": self._latest}

    def restore(self, snapshot: dict[str, Any]) -> Observations:
        self._seed, self._latest = snapshot["seed"], snapshot["observations"]
        for own, saved in zip(self._arrays(), snapshot["arrays"], strict=True):
            own[:] = saved
        for env in range(self.num_envs):
            self._draw_ground(env)
        return self._latest

    def close(self) -> None:
        pass


def _as_points(xy: np.ndarray) -> np.ndarray:
    return xy[:, :1] + 1j * xy[:, 1:]
