"""What paddock reads from CARLA's client, as plain numbers.

An exported leaderboard agent has a copy of this file. So it runs on Python 3.8, with no paddock.
"""

from __future__ import annotations

from typing import Any

import carla

_LIGHTS = {carla.TrafficLightState.Yellow: 1, carla.TrafficLightState.Red: 2}
# By the bits of paddock's `Lamp`.
_LAMPS = {
    1: int(carla.VehicleLightState.Special1) | int(carla.VehicleLightState.Special2),
    2: int(carla.VehicleLightState.LeftBlinker),
    4: int(carla.VehicleLightState.RightBlinker),
    8: int(carla.VehicleLightState.Brake),
}


def lights_in(world: Any) -> list[Any]:
    return list(world.get_actors().filter("traffic.traffic_light"))


def lanes_of(light: Any) -> list[tuple[float, float, float]]:
    """The x, y and yaw of each lane that it guards."""
    poses = (each.transform for each in light.get_affected_lane_waypoints() if each)
    return [(each.location.x, each.location.y, each.rotation.yaw) for each in poses]


def state_of(light: Any) -> tuple[int, float]:
    """As paddock's `Light`, with the seconds of yellow that are left. It makes no call."""
    state = _LIGHTS.get(light.get_state(), 0)
    return state, light.get_yellow_time() - light.get_elapsed_time() if state == 1 else 0.0


def lamps_by_id(world: Any) -> dict[int, int]:
    return {
        actor_id: sum(lamp for lamp, wanted in _LAMPS.items() if int(bits) & wanted)
        for actor_id, bits in world.get_vehicles_light_states().items()
    }


def steering_locks_deg(vehicle: Any) -> list[tuple[float, float]]:
    """At some speeds in km/h, the angle of its wheels at full steer."""
    physics = vehicle.get_physics_control()
    return [(e.x, e.y * physics.wheels[0].max_steer_angle) for e in physics.steering_curve]
