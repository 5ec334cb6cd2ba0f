"""The ego's motion. Either car is a kinematic bicycle with limited grip."""

import math

import numpy as np

from paddock.driving.sim.random import uniform
from paddock.driving.task import mkz, vehicle
from paddock.driving.task.geometry import boxes_overlap, clip, is_within
from paddock.driving.task.kernels import Record, routine
from paddock.driving.task.state import EGO, STEP_S, Event, Kind

# The share of the way to the commanded value that the generic car covers in one step.
_STEERING_RESPONSE, _PEDAL_RESPONSE = 0.5, 0.6
_HIT_BY_KIND = (0, Event.HIT_VEHICLE.value, Event.HIT_WALKER.value, Event.HIT_SCENERY.value)


@routine
def place_car(car: Record, waypoint: Record, right_m: float, is_mkz: bool) -> None:
    car.x, car.y = waypoint.x - right_m * waypoint.sin, waypoint.y + right_m * waypoint.cos
    car.z, car.cos, car.sin = waypoint.z, waypoint.cos, waypoint.sin
    car.half_length_m = mkz.HALF_LENGTH_M if is_mkz else vehicle.HALF_LENGTH_M
    car.half_width_m = mkz.HALF_WIDTH_M if is_mkz else vehicle.HALF_WIDTH_M
    car.kind = Kind.VEHICLE.value


@routine
def randomise_car(world: Record, spread: float) -> None:
    world.extra_throttle = uniform(world, -spread, spread)
    world.extra_brake = uniform(world, -spread, spread)
    world.extra_steer = uniform(world, -spread, spread)


@routine
def move_ego(
    world: Record, episode: Record, ego: Record, steer: float, pedal: float, is_mkz: bool
) -> None:
    """Positive `steer` turns right. Positive `pedal` is throttle, negative is brake."""
    episode.steer_before, episode.pedal_before = episode.steer, episode.pedal
    episode.steer, episode.pedal = clip(steer, -1.0, 1.0), clip(pedal, -1.0, 1.0)
    before_mps = ego.speed_mps
    steer, pedal = jolted(world, episode.steer, episode.pedal)
    if is_mkz:
        _move_mkz(world, episode, ego, steer * (1 + world.extra_steer), pedal)
    else:
        _move_generic(world, episode, ego, steer * (1 + world.extra_steer), pedal)
    episode.acceleration_mps2 = (ego.speed_mps - before_mps) / STEP_S


@routine
def jolted(world: Record, steer: float, pedal: float) -> tuple[float, float]:
    """The controls that reach the car. Noise on the throttle does not release the brake."""
    throttle = clip(pedal + world.throttle_jolt, 0.0, 1.0)
    return clip(steer + world.steer_jolt, -1.0, 1.0), pedal if pedal < 0 else throttle


@routine
def _move_generic(world: Record, episode: Record, ego: Record, steer: float, pedal: float) -> None:
    before_mps = ego.speed_mps
    full_mps2 = (
        vehicle.full_throttle_mps2(before_mps) * (1 + world.extra_throttle)
        if pedal > 0
        else vehicle.FULL_BRAKE_MPS2 * (1 + world.extra_brake)
    )
    world.drive_mps2 += _PEDAL_RESPONSE * (pedal * full_mps2 - world.drive_mps2)
    commanded_rad = steer * vehicle.full_steer_rad(before_mps)
    world.wheel_rad += _STEERING_RESPONSE * (commanded_rad - world.wheel_rad)
    ego.speed_mps = max(
        before_mps + (world.drive_mps2 - vehicle.drag_mps2(before_mps)) * STEP_S, 0.0
    )
    # The centre is midway between the axles.
    mean_mps, slip_tan = (before_mps + ego.speed_mps) / 2, math.tan(world.wheel_rad) / 2
    _roll(episode, ego, mean_mps, slip_tan, vehicle.WHEELBASE_M / 2)


@routine
def _move_mkz(world: Record, episode: Record, ego: Record, steer: float, pedal: float) -> None:
    ticks, mean_mps = round(STEP_S / mkz.TICK_S), 0.0
    for _ in range(ticks):
        before_mps, gain_mps2 = ego.speed_mps, mkz.acceleration_mps2(ego.speed_mps, pedal)
        gain_mps2 *= 1 + (world.extra_throttle if gain_mps2 > 0 else world.extra_brake)
        ego.speed_mps = max(before_mps + gain_mps2 * mkz.TICK_S, 0.0)
        mean_mps += (before_mps + ego.speed_mps) / (2 * ticks)
    slip_tan = math.tan(steer * mkz.FULL_STEER_RAD) * mkz.REAR_M / mkz.WHEELBASE_M
    _roll(episode, ego, mean_mps, slip_tan, mkz.REAR_M)


@routine
def _roll(episode: Record, ego: Record, mean_mps: float, slip_tan: float, rear_m: float) -> None:
    """The centre, `rear_m` ahead of the rear axle, moves at the slip angle to the heading."""
    most_sin = vehicle.GRIP_MPS2 * rear_m / max(mean_mps**2, 1.0)
    slip_sin = clip(slip_tan / math.sqrt(1 + slip_tan**2), -most_sin, most_sin)
    episode.yaw_rate_rps = mean_mps * slip_sin / rear_m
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
