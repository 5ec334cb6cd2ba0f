"""The stand-in's actors and their motion, in CARLA's units. They share no code with paddock.

Cars are bicycles with the lock and steering curve of CARLA's, and pedals unlike paddock's.
"""

import cmath
import math

import numpy as np
from blueprints import box_for

FULL_LOCK_DEG, WHEELBASE_M = 70.0, 2.9
STEERING_CURVE = [[0.0, 1.0], [20.0, 0.9], [60.0, 0.8], [120.0, 0.7]]  # By km/h.
_CURVE = np.array(STEERING_CURVE).T


class Actor:
    def __init__(self, number, description, place=0j, z=0.0, yaw_rad=0.0, parent=0):
        self.id, self.description, self.parent = number, description, parent
        self.place, self.z, self.yaw_rad = place, z, yaw_rad
        self.name = description[1]
        self.kind = self.name.partition(".")[0]
        self.attributes = {key: value for key, _, value in description[2]}
        self.above_m, self.half_sizes = box_for(self.name)
        self.is_solid = self.kind in ("vehicle", "walker", "static") and "debris" not in self.name
        self.control = [0.0, 0.0, 0.0, False, False, False, 0]
        self.speed_mps, self.lamps, self.limit_kmh = 0.0, 0, 30.0
        self.has_physics, self.constant_mps, self.follows_fits = True, None, False

    @property
    def way(self):
        return cmath.rect(1, self.yaw_rad)

    def touches(self, other):
        if abs(self.z - other.z) > 3:
            return False
        for axis in (self.way, 1j * self.way, other.way, 1j * other.way):
            reach_m = sum(
                each.half_sizes[0] * abs((each.way / axis).real)
                + each.half_sizes[1] * abs((each.way / axis).imag)
                for each in (self, other)
            )
            if abs(((other.place - self.place) / axis).real) > reach_m:
                return False
        return True

    def move(self, dt_s):
        if self.kind != "vehicle":
            self.place += self.speed_mps * dt_s * self.way
            return
        # The traffic manager sends NaN as the brake of a car that is to stay where it is.
        throttle, steer, brake = (0.0 if math.isnan(each) else each for each in self.control[:3])
        brake = max(brake, float(self.control[3]))
        if self.follows_fits:
            gain_mps2, rear_m = _fitted_mps2(3.6 * self.speed_mps, throttle, brake), 1.418
            slip_rad = math.atan(math.tan(0.3685 * steer) * rear_m / 1.327)
            most_rad = math.asin(min(9.5 * rear_m / max(self.speed_mps, 1) ** 2, 1))
            slip_rad = min(max(slip_rad, -most_rad), most_rad)
        else:
            gain_mps2 = 4.4 * throttle - 7.5 * brake - 0.03 * self.speed_mps
            lock_deg = FULL_LOCK_DEG * np.interp(3.6 * self.speed_mps, *_CURVE)
            slip_rad = math.atan(math.tan(math.radians(steer * lock_deg)) / 2)
            rear_m = WHEELBASE_M / 2
        self.speed_mps = max(self.speed_mps + gain_mps2 * dt_s, 0.0)
        if self.constant_mps is not None:
            self.speed_mps = self.constant_mps
        self.place += self.speed_mps * dt_s * cmath.rect(1, self.yaw_rad + slip_rad)
        self.yaw_rad += self.speed_mps * dt_s * math.sin(slip_rad) / rear_m


def _fitted_mps2(kmh, throttle, brake):
    """By PDM-Lite's fits to the Lincoln MKZ, which give the km/h after a twentieth of a second."""

    def with_throttle(t, u=min(kmh, 70)):  # noqa: B008
        terms = [u, u * u, t, t * t, u * t, u * t * t, u * u * t, u * u * t * t]
        weights = [0.963873, 4.37536e-4, -0.380193, 1.749501, 0.0916787, -0.0705462]
        after = np.dot([*weights, -1.059962e-3, 6.71079e-4], terms)
        return (after - u) / 0.18 - 0.04 * (kmh - u)

    u = min(kmh, 90)
    powers = [-4.9138194e-12, 2.4441928e-9, -4.9035723e-7, 5.0658747e-5, -2.8383243e-3]
    braking = (np.polyval([*powers, 8.2096743e-2, 9.3171137e-3, 0], u) - u) / 0.18
    if (pedal := -brake or throttle) >= 0.3:
        return with_throttle(pedal)
    coasting = min(with_throttle(0.3), -0.3)
    return np.interp(pedal, [-1, 0, 0.3], [min(braking, coasting), coasting, with_throttle(0.3)])
