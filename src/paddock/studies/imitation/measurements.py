"""A frame's measurements, under the original's field names."""

import math
from typing import Any

import numpy as np

from paddock.driving.maps.town import Signal
from paddock.driving.task.simulator import Advice
from paddock.driving.task.state import EGO, SIGHT_M, STEP_S, Kind
from paddock.studies.imitation.controls import Control
from paddock.studies.imitation.drive import Drive

Fields = dict[str, Any]
_AGENTS = {Kind.VEHICLE: "vehicle", Kind.WALKER: "pedestrian"}
_POSE = ["x", "y", "z", "cos", "sin"]
_BODY = ["speed_mps", "half_length_m", "half_width_m", *_POSE]
_HALF_HEIGHT_M = 0.8
_WAYPOINTS = slice(0, 21, 2)


def measure(
    drive: Drive, frame: int, advice: Advice, policy: Control | None, applied: Control
) -> Fields:
    """Of the moment before `applied` takes effect."""
    expert, episode = Control.of_action(advice.steer, advice.pedal), drive.episode
    ahead = drive.waypoints[episode["passed_m"] :][_WAYPOINTS]
    return {
        **_controls("", expert),
        **_controls("_noise", applied),
        **_controls("_policy", policy),
        "hand_brake": False,
        "reverse": False,
        "directions": float(drive.direction),
        "stop_traffic_lights": round(advice.share_for_signals, 3),
        "stop_vehicle": round(advice.share_for_vehicles, 3),
        "stop_pedestrian": round(advice.share_for_walkers, 3),
        "waypoints_world": [[round(x, 3), round(y, 3)] for x, y in ahead[["x", "y"]].tolist()],
        "frameNumber": str(frame),
        "gameTimestamp": round(1000 * STEP_S * drive.steps),
        "playerMeasurements": _player(drive, expert),
        "nonPlayerAgents": [*_actors_in_sight(drive), *_next_light(drive)],
    }


def _controls(suffix: str, control: Control | None) -> Fields:
    return {f"{name}{suffix}": control and getattr(control, name) for name in Control._fields}


def _player(drive: Drive, expert: Control) -> Fields:
    episode, ego = drive.episode, drive.ego
    own_mps2 = complex(episode["acceleration_mps2"], episode["yaw_rate_rps"] * drive.speed_mps)
    acceleration = own_mps2 * complex(ego["cos"], ego["sin"])
    return {
        **_body(*ego[_BODY].tolist()),
        "acceleration": _vector(acceleration.real, acceleration.imag, 0.0),
        # The first collision ends an episode.
        **dict.fromkeys(["collisionVehicles", "collisionPedestrians", "collisionOther"], 0.0),
        "intersectionOtherlane": float(episode["outside_lanes"] and not episode["off_road"]),
        "intersectionOffroad": float(episode["off_road"]),
        "autopilotControl": {**expert._asdict(), "handBrake": False, "reverse": False},
    }


def _actors_in_sight(drive: Drive) -> list[Fields]:
    actors, ego = np.asarray(drive.simulator.actors[0]), drive.ego
    is_near = np.hypot(actors["x"] - ego["x"], actors["y"] - ego["y"]) < SIGHT_M
    slots = np.flatnonzero(is_near)[EGO + 1 :]
    columns = slots, actors["kind"][slots], actors[_BODY][slots]
    return [
        {"id": slot, _AGENTS[kind]: _body(*values)}
        for slot, kind, values in zip(*(each.tolist() for each in columns), strict=True)
        if kind in _AGENTS
    ]


def _next_light(drive: Drive) -> list[Fields]:
    """It stands at its stop line, and its id follows those of the actors."""
    simulator = drive.simulator
    town, lane = simulator.stages[0].town, simulator.next_stop_line(0)
    if lane < 0 or town.lanes["signal"][lane] != Signal.LIGHT:
        return []
    place = _transform(*town.points[_POSE][town.lanes["first_point"][lane]].tolist())
    light = {"transform": place, "state": simulator.light_of(0, lane).name}
    return [{"id": simulator.actors.shape[1] + lane, "trafficLight": light}]


def _body(speed_mps: float, half_length_m: float, half_width_m: float, *pose: float) -> Fields:
    return {
        "transform": _transform(*pose),
        "boundingBox": {"extent": _vector(half_length_m, half_width_m, _HALF_HEIGHT_M)},
        "forwardSpeed": round(speed_mps, 3),
    }


def _transform(x: float, y: float, z: float, cos: float, sin: float) -> Fields:
    yaw_deg = round(math.degrees(math.atan2(sin, cos)), 2)
    return {
        "location": _vector(x, y, z),
        "orientation": _vector(cos, sin, 0.0),
        "rotation": {"pitch": 0.0, "yaw": yaw_deg, "roll": 0.0},
    }


def _vector(x: float, y: float, z: float) -> Fields:
    return {"x": round(x, 3), "y": round(y, 3), "z": round(z, 3)}
