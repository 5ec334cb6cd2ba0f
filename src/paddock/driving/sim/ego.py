"""The ego's motion: a kinematic bicycle with lagging controls and limited grip."""

import math

import numpy as np

from paddock.driving.task import vehicle
from paddock.driving.task.geometry import boxes_overlap, clip, is_within
from paddock.driving.task.kernels import Record, routine
from paddock.driving.task.state import EGO, STEP_S, Event, Kind

# The share of the way to the commanded value that is covered in one step.
_STEERING_RESPONSE, _PEDAL_RESPONSE = 0.5, 0.6
_HIT_BY_KIND = (0, Event.HIT_VEHICLE.value, Event.HIT_WALKER.value, Event.HIT_SCENERY.value)


@routine
def place_ego(ego: Record, waypoint: Record) -> None:
    ego.x, ego.y, ego.z = waypoint.x, waypoint.y, waypoint.z
    ego.cos, ego.sin = waypoint.cos, waypoint.sin
    ego.half_length_m, ego.half_width_m = vehicle.HALF_LENGTH_M, vehicle.HALF_WIDTH_M
    ego.kind = Kind.VEHICLE.value


@routine
def move_ego(world: Record, episode: Record, ego: Record, steer: float, pedal: float) -> None:
    """Positive `steer` turns right. Positive `pedal` is throttle, negative is brake."""
    episode.steer_before, episode.pedal_before = episode.steer, episode.pedal
    episode.steer, episode.pedal = clip(steer, -1.0, 1.0), clip(pedal, -1.0, 1.0)
    before_mps = ego.speed_mps
    full_mps2 = vehicle.full_throttle_mps2(before_mps) if pedal > 0 else vehicle.FULL_BRAKE_MPS2
    world.drive_mps2 += _PEDAL_RESPONSE * (episode.pedal * full_mps2 - world.drive_mps2)
    commanded_rad = (episode.steer + world.jolt) * vehicle.full_steer_rad(before_mps)
    world.wheel_rad += _STEERING_RESPONSE * (commanded_rad - world.wheel_rad)

    ego.speed_mps = max(
        before_mps + (world.drive_mps2 - vehicle.drag_mps2(before_mps)) * STEP_S, 0.0
    )
    mean_mps = (before_mps + ego.speed_mps) / 2
    # The centre, midway between the axles, moves at the slip angle to the heading.
    most_sin = vehicle.GRIP_MPS2 * vehicle.WHEELBASE_M / 2 / max(mean_mps**2, 1.0)
    slip_tan = math.tan(world.wheel_rad) / 2
    slip_sin = clip(slip_tan / math.sqrt(1 + slip_tan**2), -most_sin, most_sin)
    episode.yaw_rate_rps = mean_mps * slip_sin / (vehicle.WHEELBASE_M / 2)
    episode.acceleration_mps2 = (ego.speed_mps - before_mps) / STEP_S

    yaw, turn = math.atan2(ego.sin, ego.cos), episode.yaw_rate_rps * STEP_S
    travel = yaw + math.asin(slip_sin) + turn / 2
    ego.x += mean_mps * STEP_S * math.cos(travel)
    ego.y += mean_mps * STEP_S * math.sin(travel)
    ego.cos, ego.sin = math.cos(yaw + turn), math.sin(yaw + turn)


@routine
def collide(episode: Record, actors: np.ndarray, near: np.ndarray) -> None:
    """There are no contact forces: what the ego hits leaves the scene."""
    ego = actors[EGO]
    for index in near:
        other = actors[index]
        if index != EGO and is_within(ego, other, 6.0) and boxes_overlap(ego, other, 0.0):
            episode.events |= _HIT_BY_KIND[other.kind]
            other.kind = Kind.ABSENT.value
