"""The driving task as Gymnasium environments, under CaRL's training rules."""

import copy
import functools
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from paddock.driving.observers import ACTION_SPACE, Observations, Observer
from paddock.driving.rewards import Rewards
from paddock.driving.routes.stage import Stage
from paddock.driving.scene import Scene
from paddock.driving.settings import (
    VECTORS,
    CarlaSettings,
    CarSettings,
    RouteSettings,
    TaskSettings,
    TrafficSettings,
)
from paddock.driving.simulators import Conditions, make_simulator
from paddock.driving.task.state import STEP_S, Outcome
from paddock.errors import PaddockError
from paddock.runtime import heartbeat
from paddock.seeds import derive_seed, stream

Infos = dict[str, Any]

_METADATA = {"render_modes": ["rgb_array"], "render_fps": round(1 / STEP_S)}
_MOST_GUIDED_STEPS = 300
_ENDINGS = np.array([outcome.name.lower() for outcome in Outcome])


@functools.lru_cache(maxsize=4)  # Some users make an environment for every episode.
def _stage_in(town: str, towns_folder: Path | None, routes: RouteSettings) -> Stage:
    # Imported here so that workers, which only map finished stages, start without SciPy.
    from paddock.driving.routes.sources import random_stage

    return random_stage(
        town,
        towns_folder,
        routes.count,
        routes.length_m,
        routes.scenario_every_m,
        routes.scenario_types,
    )


class DrivingVectorEnv(VectorEnv):
    """Many worlds of the embedded simulator, or with `carla` settings one of CARLA.

    `town` is a name, or one `Stage` or stage folder per world. `task` and `car` hold those
    settings, and further keywords are the `traffic` settings. World `i` of `reset(seed=s)` is the
    single environment's `seed=s + i`. It also takes a list with a seed for each world.
    """

    takes_seed_lists = takes_out = True

    def __init__(
        self,
        num_envs: int = 1,
        town: str | int | Sequence[Stage | Path | str] = "Alder",
        towns_folder: Path | str | None = None,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        render_mode: str | None = None,
        task: Mapping[str, Any] = {},
        scenario_every_m: float | None = None,
        carla: Mapping[str, Any] | None = None,
        car: Mapping[str, Any] = {},
        scenario_types: Sequence[str] | str | None = None,
        **traffic: Any,
    ) -> None:
        settings, task_settings = TrafficSettings.parse(traffic), TaskSettings.parse(task)
        if isinstance(town, str | int):
            folder = Path(towns_folder) if towns_folder else None
            wanted = {
                "scenario_every_m": scenario_every_m or None,
                "scenario_types": scenario_types,
            }
            town = [_stage_in(str(town), folder, RouteSettings.parse(wanted))] * num_envs
        stages = [each if isinstance(each, Stage) else Stage.load(Path(each)) for each in town]
        roach = task_settings.reward.name == "roach"
        in_carla = None if carla is None else CarlaSettings.parse(carla)
        limit_s, self._jump_share = task_settings.max_episode_s, task_settings.jump_start
        conditions = Conditions(settings, in_carla, CarSettings.parse(car), None, roach, limit_s)
        self.simulator = make_simulator(stages, conditions)
        self.deterministic = self.simulator.deterministic
        self._scene = Scene(self.simulator, task_settings.birds_eye)
        self._observe = Observer(task_settings, stages[0], conditions)
        self._rewards = Rewards(task_settings, len(stages))
        cut_short = [Outcome.CRASHED, Outcome.CUT_OFF, *[Outcome.TIMED_OUT] * roach]
        cut_short += [Outcome.COMPLETED] * task_settings.bootstrap_route_end
        self._truncates = np.isin(list(Outcome), cut_short)
        self.num_envs, self.render_mode = len(stages), render_mode
        self._autoreset_mode = AutoresetMode(autoreset_mode)
        self.metadata = {**_METADATA, "autoreset_mode": self._autoreset_mode}
        self.single_observation_space = self._observe.space
        self.single_action_space = copy.deepcopy(ACTION_SPACE)  # A space has a generator.
        self.action_space = batch_space(self.single_action_space, self.num_envs)
        self.observation_space = batch_space(self.single_observation_space, self.num_envs)
        self._seeds = self.np_random.integers(2**63, size=self.num_envs, dtype=np.uint64)
        self._episodes_begun = np.zeros(self.num_envs, np.int64)
        self.set_aside: set[str] = set()
        """Routes that keep crashing the simulator, and are not driven again."""

    @classmethod
    def warm_up(
        cls, town: Sequence[str], task: Mapping[str, Any], background: str = "ambient", **_: Any
    ) -> None:
        """Load the kernels that a chunk with these arguments needs."""
        seen = task["observation"] if task["observation"] in VECTORS else "birds_eye"
        cls(town=town[:1], task={"observation": seen}, background=background).reset(seed=0)

    @property
    def careful(self) -> bool:
        return self.simulator.careful

    @careful.setter
    def careful(self, careful: bool) -> None:
        self.simulator.careful = careful

    @property
    def _may_abandon(self) -> bool:
        """Without a replay, a fatal place is met at any time and not just after a restart."""
        return self.careful or not self.deterministic

    def reset(
        self, *, seed: int | list[int] | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observations, Infos]:
        """Options: `route`, an index for all worlds instead of a random one; and `reset_mask`."""
        super().reset(seed=seed[0] if isinstance(seed, list) else seed)
        options = options or {}
        worlds = np.flatnonzero(options.get("reset_mask", np.ones(self.num_envs)))
        if seed is not None:
            seeds = seed if isinstance(seed, list) else range(seed, seed + self.num_envs)
            self._seeds[worlds] = [derive_seed(seeds[world], "world") for world in worlds]
            self._episodes_begun[worlds] = 0
        self._begin(worlds, options.get("route"))
        return self._observe(self._scene), {}

    def _begin(self, worlds: np.ndarray, route: int | None = None) -> None:
        episodes = {}
        for world in worlds:
            seed = derive_seed(int(self._seeds[world]), "episode", int(self._episodes_begun[world]))
            routes = self._usable_routes(self.simulator.stages[world])
            episodes[world] = (routes[seed % len(routes)] if route is None else route, seed)
        self._episodes_begun[worlds] += 1
        self._rewards.sums[worlds] = 0
        self.simulator.start(episodes)
        for world in worlds if self._jump_share else ():
            self._jump_start(world, *episodes[world])
        if self._may_abandon and len(crashed := self._set_crashed_routes_aside(worlds)):
            self._begin(crashed)

    def _jump_start(self, world: int, route: int, seed: int) -> None:
        """As in Uchendu et al. 2023, the learner takes over from a guide at a random point."""
        rng, episode = stream(seed, "jump start"), self.simulator.episodes[world]
        if rng.random() < self._jump_share:
            from_m, to_m = 0, episode["length_m"]
            if len(scenarios := self.simulator.stages[world].course.scenarios_of(route)):
                # A scenario's last third is the drive away from it, which teaches little.
                from_m, end_m = scenarios[["trigger_m", "end_m"]][rng.integers(len(scenarios))]
                to_m = from_m + (min(end_m, to_m) - from_m) * 2 / 3
            self.simulator.fast_forward(
                world, from_m + rng.random() * (to_m - from_m), _MOST_GUIDED_STEPS
            )
            if episode["outcome"] not in (Outcome.RUNNING, Outcome.CRASHED):  # Nothing is left.
                self.simulator.start({world: (route, seed)})

    def _usable_routes(self, stage: Stage) -> Sequence[int]:
        routes: Sequence[int] = range(len(stage.route_ids))
        if self.set_aside:
            routes = [route for route in routes if stage.route_name(route) not in self.set_aside]
        if not routes:
            raise PaddockError(f"Every route of {stage.town_name} crashes the simulator.")
        return routes

    def _set_crashed_routes_aside(self, worlds: np.ndarray) -> np.ndarray:
        """Also ends the other `worlds` that are on those routes. Returns all that it ended."""
        simulator, outcomes = self.simulator, self.simulator.episodes["outcome"]
        names = set(map(simulator.route_name, worlds[outcomes[worlds] == Outcome.CRASHED.value]))
        for name in sorted(names - self.set_aside):
            warning = f"{name} keeps crashing its simulator, which now leaves it out."
            heartbeat.announce("route_set_aside", route=name, warning=warning)
        self.set_aside |= names
        for world in worlds[outcomes[worlds] == Outcome.RUNNING.value] if names else ():
            if simulator.route_name(world) in names:
                simulator.abandon(world)
        return worlds[outcomes[worlds] == Outcome.CRASHED.value]

    def step(
        self, actions: np.ndarray, out: Observations | None = None
    ) -> tuple[Observations, np.ndarray, np.ndarray, np.ndarray, Infos]:
        if not self._episodes_begun.all():
            raise gym.error.ResetNeeded("Call reset before step.")
        episodes = self.simulator.episodes
        idle = episodes["outcome"] != Outcome.RUNNING.value
        self.simulator.step(actions)
        if self._may_abandon:
            self._set_crashed_routes_aside(np.arange(self.num_envs))
        if self._autoreset_mode == AutoresetMode.NEXT_STEP and idle.any():
            self._begin(np.flatnonzero(idle))

        rewards = self._rewards.pay(self._scene, ~idle)
        ended = episodes["outcome"] != Outcome.RUNNING.value
        truncated = self._truncates[episodes["outcome"]]
        observations, infos = self._observe(self._scene, out), {}
        if ended.any():
            infos = self._ending_infos(ended)
            if self._autoreset_mode == AutoresetMode.SAME_STEP:
                final = np.full(self.num_envs, None, object)
                for world in (worlds := np.flatnonzero(ended)):
                    final[world] = {key: rows[world].copy() for key, rows in observations.items()}
                infos = {
                    "final_obs": final,
                    "_final_obs": ended,
                    "final_info": infos,
                    "_final_info": ended,
                }
                self._begin(worlds)
                observations = self._observe(self._scene, out, changed=ended)
        return observations, rewards, ended & ~truncated, truncated, infos

    def _ending_infos(self, ended: np.ndarray) -> Infos:
        episodes = self.simulator.episodes
        outcomes, completion = (
            episodes["outcome"],
            100 * episodes["passed_m"] / episodes["length_m"],
        )
        return {
            "ending": _ENDINGS[outcomes],
            "_ending": ended,
            "route_completion": np.where(outcomes == Outcome.COMPLETED.value, 100.0, completion),
            "_route_completion": ended,
            "reward": self._rewards.by_term(self._scene),
            "_reward": ended,
        }

    def render(self) -> tuple[np.ndarray, ...] | None:
        if self.render_mode is None:
            return None
        from paddock.driving.pictures.drives import draw_scene

        return tuple(np.asarray(draw_scene(self.simulator, each)) for each in range(self.num_envs))

    def snapshot(self) -> list[Any]:
        counters = self._seeds.copy(), self._episodes_begun.copy(), self._rewards.sums.copy()
        return [*counters, sorted(self.set_aside), self.simulator.snapshot()]

    def restore(self, snapshot: list[Any]) -> Observations:
        self._seeds[:], self._episodes_begun[:], self._rewards.sums[:], set_aside, worlds = snapshot
        self.set_aside = set(set_aside)
        self.simulator.restore(worlds)
        return self._observe(self._scene)


class DrivingEnv(gym.Env):
    """One world. It takes the keywords of `DrivingVectorEnv`."""

    metadata = _METADATA

    def __init__(self, render_mode: str | None = None, **options: Any) -> None:
        self._batch = DrivingVectorEnv(
            autoreset_mode=AutoresetMode.DISABLED, render_mode=render_mode, **options
        )
        self.simulator, self.render_mode = self._batch.simulator, render_mode
        self.observation_space = self._batch.single_observation_space
        self.action_space = self._batch.single_action_space

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observations, Infos]:
        super().reset(seed=seed)
        observations, infos = self._batch.reset(seed=seed, options=options)
        return _only_row(observations), infos

    def step(self, action: np.ndarray) -> tuple[Observations, float, bool, bool, Infos]:
        observations, rewards, terminated, truncated, infos = self._batch.step(np.array([action]))
        info = {key: values.item() for key, values in infos.items() if not key.startswith("_")}
        if info:
            info["reward"] = dict(zip(infos["reward"].dtype.names, info["reward"], strict=True))
        return _only_row(observations), rewards.item(), terminated.item(), truncated.item(), info

    def render(self) -> np.ndarray | None:
        return frames[0] if (frames := self._batch.render()) else None


def _only_row(observations: Observations) -> Observations:
    return {key: rows[0] for key, rows in observations.items()}
