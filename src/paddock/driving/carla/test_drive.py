"""A short drive that tries on a server all that a training will ask of it."""

import dataclasses
import tempfile
import time
from pathlib import Path
from typing import Any

from paddock.driving.carla.connection import connect, leaving_on_failure
from paddock.driving.carla.simulator import CarlaSimulator
from paddock.driving.maps.builtin import builtin_opendrive
from paddock.driving.routes.sources import random_stage
from paddock.driving.settings import BirdsEyeSettings, CarlaSettings, TrafficSettings
from paddock.driving.task.state import EGO, STEP_S, Kind, Outcome, Rules
from paddock.runtime import heartbeat

_GENERATED, _ROUTE_M, _MOST_STEPS = "Hazel", 100, 1500


@leaving_on_failure()
def drive(generates: bool) -> dict[str, Any]:
    """In the town that the server has open, or in one that it generates."""
    connection = connect(STEP_S)
    if generates:
        return _drive_in(_GENERATED, builtin_opendrive(_GENERATED))
    servers_map = connection.world.get_map()
    return _drive_in(servers_map.name.rpartition("/")[2], servers_map.to_opendrive().encode())


def _drive_in(name: str, opendrive: bytes) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as folder, heartbeat.waiting():
        (file := Path(folder, f"{name}.xodr")).write_bytes(opendrive)
        stage = random_stage(name, Path(folder), routes=1, length_m=_ROUTE_M)
        simulator = CarlaSimulator(
            dataclasses.replace(stage, opendrive=file),
            TrafficSettings(vehicles=10, walkers=5),
            CarlaSettings(),
            Rules(strict=False, signals=True, roach=False),
        )
    heartbeat.report_progress(0)
    simulator.start({0: (0, 0)})
    episode, others = simulator.episodes[0], simulator.actors[0, EGO + 1 :]
    moving: set[int] = set()
    worst_offset_m, start_s = 0.0, time.monotonic()
    while episode["outcome"] == Outcome.RUNNING and episode["steps"] < _MOST_STEPS:
        simulator.step(simulator.expert_actions())
        worst_offset_m = max(worst_offset_m, abs(float(episode["offset_m"])))
        moving.update(others["kind"][others["speed_mps"] > 0.5].tolist())
    steps_per_s = int(episode["steps"]) / (time.monotonic() - start_s)
    simulator.birds_eye_views(BirdsEyeSettings())
    return {
        "version": simulator.connection.version,
        "town": name,
        "lights": simulator.lights.disagreement,
        "outcome": Outcome(episode["outcome"]).name.lower(),
        "passed_m": int(episode["passed_m"]),
        "worst_offset_m": worst_offset_m,
        "steps_per_s": steps_per_s,
        "idle": [kind.name.lower() for kind in (Kind.VEHICLE, Kind.WALKER) if kind not in moving],
    }
