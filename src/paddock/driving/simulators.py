"""The simulator that the settings choose."""

from collections.abc import Sequence
from typing import NamedTuple

from paddock.driving.cameras.rig import Cameras
from paddock.driving.cameras.settings import CameraSettings
from paddock.driving.routes.stage import Stage
from paddock.driving.settings import CarlaSettings, CarSettings, ScoringRules, TrafficSettings
from paddock.driving.sim.simulator import EmbeddedSimulator
from paddock.driving.task.simulator import Simulator
from paddock.driving.task.state import SIGHT_M, STEP_S, Rules


class Conditions(NamedTuple):
    """All that decides a drive, beside its route, its seed and its driver."""

    traffic: TrafficSettings = TrafficSettings()
    carla: CarlaSettings | None = None
    """None for the embedded simulator."""
    car: CarSettings = CarSettings()
    scoring: ScoringRules | None = "leaderboard_2.0"
    """None for CaRL's training rules."""
    roach: bool = False
    max_episode_s: float | None = None


def make_simulator(stages: Sequence[Stage], conditions: Conditions) -> Simulator:
    """CARLA takes one stage, and only in a process that the supervisor has given a server."""
    if conditions.carla is None:
        return make_embedded(stages, conditions)
    from paddock.driving.carla.simulator import CarlaSimulator  # Its client is an extra.

    [stage] = stages
    return CarlaSimulator(stage, conditions.traffic, conditions.carla, rules_of(stages, conditions))


def make_embedded(stages: Sequence[Stage], conditions: Conditions) -> EmbeddedSimulator:
    spread = conditions.car.randomise if conditions.scoring is None else 0.0
    return EmbeddedSimulator(stages, conditions.traffic, rules_of(stages, conditions), spread)


def rules_of(stages: Sequence[Stage], conditions: Conditions) -> Rules:
    traffic, is_mkz = conditions.traffic, conditions.car.model == "mkz"
    has_scenarios = traffic.scenarios and any(stage.scenario_count for stage in stages)
    rules = Rules(
        conditions.scoring is None, traffic.signals, conditions.roach, is_mkz, has_scenarios
    )
    if traffic.background == "leaderboard":
        rules = rules._replace(has_hazards=True, traffic_m=float(SIGHT_M))
    if conditions.scoring == "bench2drive":  # Its 4,000 ticks are each half a step.
        rules = rules._replace(blocked_s=60.0, most_steps=2000)
    if conditions.max_episode_s:
        rules = rules._replace(most_steps=round(conditions.max_episode_s / STEP_S))
    return rules


def make_cameras(simulator: Simulator, settings: CameraSettings) -> Cameras:
    if isinstance(simulator, EmbeddedSimulator):
        from paddock.driving.cameras.embedded import EmbeddedCameras  # SciPy is slow to load.

        return EmbeddedCameras(simulator, settings)
    from paddock.driving.carla.cameras import CarlaCameras
    from paddock.driving.carla.simulator import CarlaSimulator

    assert isinstance(simulator, CarlaSimulator)
    return CarlaCameras(simulator, settings)
