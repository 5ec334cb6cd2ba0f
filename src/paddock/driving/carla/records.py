"""The half of a CARLA world that lives in paddock: its records, and the kernels that read them.

It needs neither client nor server, so the kernels can be compiled ahead of a run.
"""

import functools

import numpy as np

from paddock.driving.routes.course import Course
from paddock.driving.routes.scenarios.names import IN_CARLA
from paddock.driving.routes.stage import Stage
from paddock.driving.settings import TrafficSettings
from paddock.driving.sim.runner.kernel import Runner, run_scenarios
from paddock.driving.sim.spawning import Spawning, spawn_actors
from paddock.driving.sim.state import Worlds
from paddock.driving.task import mirror
from paddock.driving.task.birds_eye import Frame
from paddock.driving.task.kernels import bind
from paddock.driving.task.observation import CRITIC_SIZE, SCENE_SIZE
from paddock.driving.task.simulator import blank_lights
from paddock.driving.task.state import Rules


def _with_runnable_scenarios(stage: Stage) -> Course:
    """A stage may have been made for the embedded simulator. Its other scenarios do nothing."""
    scenarios = stage.course.scenarios.copy()
    lacking = ~np.isin(np.array(stage.scenario_types)[scenarios["type"]], IN_CARLA)
    scenarios["actor_count"][lacking] = 0
    scenarios["cue_is_first_actor"][lacking] = scenarios["must_yield"][lacking] = False
    scenarios["end_m"][lacking] = scenarios["start_right_m"][lacking] = 0
    return stage.course._replace(scenarios=scenarios)


class Records:
    """`actors` are as measured in CARLA, and `plan` has them as they should be."""

    def __init__(self, stage: Stage, traffic: TrafficSettings, rules: Rules) -> None:
        town, course = stage.town, _with_runnable_scenarios(stage)
        self.plan = plan = Worlds.blank([stage], traffic)
        self.actors, self.lights = np.zeros_like(plan.actors), blank_lights(town, rules)
        self.scenes = np.zeros((1, SCENE_SIZE), np.float32)
        self.critic_inputs = np.zeros((1, CRITIC_SIZE), np.float32)

        actors, spawning = self.actors[0], Spawning(town, course, traffic.radius_m, plan)
        outputs = self.scenes[0], self.critic_inputs[0]
        scratch = np.zeros(len(actors), np.int64), np.zeros_like(actors)
        seen = mirror.Mirror(
            town, course, rules, plan.episodes, actors, self.lights, *outputs, *scratch
        )

        def bound(kernel: object, first: object, *like: object) -> functools.partial[None]:
            return functools.partial(bind(kernel, first, *like), first)

        self._spawn_actors = bound(spawn_actors, spawning, True)
        # The traffic manager drives the vehicles, so the scenario runner is given none to direct.
        runner, mask = (
            Runner.of(town, course, plan, cars=0, keeps_background=False),
            np.ones(1, bool),
        )
        self._run_scenarios = bound(run_scenarios, runner, mask, mask)
        self.take_stock = bound(mirror.take_stock, seen, True, 0.0)
        self.drive_by_rule = bound(mirror.drive_by_rule, seen, True, np.zeros(2, np.float32))
        self.draw_view = bound(mirror.draw_view, seen, Frame(1.0, 1.0), np.zeros((1, 1, 1), "u1"))

    def advance_plan(self, *, starts: bool) -> None:
        self._run_scenarios(np.array([starts]), np.array([not starts]))
        self._spawn_actors(starts)
