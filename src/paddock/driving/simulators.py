"""The simulator that the settings choose."""

from collections.abc import Sequence

from paddock.driving.cameras.rig import Cameras
from paddock.driving.cameras.settings import CameraSettings
from paddock.driving.routes.stage import Stage
from paddock.driving.settings import CarlaSettings, TrafficSettings
from paddock.driving.sim.simulator import EmbeddedSimulator
from paddock.driving.task.simulator import Simulator
from paddock.driving.task.state import Rules


def make_simulator(
    stages: Sequence[Stage],
    traffic: TrafficSettings,
    carla: CarlaSettings | None,
    *,
    strict: bool,
    roach: bool = False,
) -> Simulator:
    """CARLA takes one stage, and only in a process that the supervisor has given a server."""
    if carla is None:
        return EmbeddedSimulator(stages, traffic, strict=strict, roach=roach)
    from paddock.driving.carla.simulator import CarlaSimulator  # Its client is an extra.

    [stage] = stages
    return CarlaSimulator(stage, traffic, carla, Rules(strict, traffic.signals, roach))


def make_cameras(simulator: Simulator, settings: CameraSettings) -> Cameras:
    if isinstance(simulator, EmbeddedSimulator):
        from paddock.driving.cameras.embedded import EmbeddedCameras  # SciPy is slow to load.

        return EmbeddedCameras(simulator, settings)
    from paddock.driving.carla.cameras import CarlaCameras
    from paddock.driving.carla.simulator import CarlaSimulator

    assert isinstance(simulator, CarlaSimulator)
    return CarlaCameras(simulator, settings)
