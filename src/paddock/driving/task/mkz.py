"""CARLA's Lincoln MKZ 2020 under raw actions, by the fits that PDM-Lite forecasts with.

They are from carla_garage (Beisswenger 2024), and the steering from World on Rails (Chen et al.
2021). Each gives the speed in km/h after a twentieth of a second.
"""

import math

from paddock.driving.task.geometry import clip
from paddock.driving.task.kernels import routine

HALF_LENGTH_M, HALF_WIDTH_M = 2.4508, 1.0642
TICK_S = 0.05
FULL_STEER_RAD = 0.36848336
REAR_M = 1.4178275
WHEELBASE_M = REAR_M - 0.090769015

_TO_MPS2 = 1 / 3.6 / TICK_S
_BRAKE_FIT = (
    *(9.3171137e-3, 8.20967431e-2, -2.83832427e-3, 5.06587474e-5),
    *(-4.90357228e-7, 2.44419284e-9, -4.91381935e-12),
)
# Past these speeds the fits turn round: a light throttle would gain speed, and the brake too.
_THROTTLE_FIT_KMH, _BRAKE_FIT_KMH = 70.0, 90.0
# From there on, every throttle loses as much per km/h as the full one does in the fit.
_FADING_MPS2 = 0.04
# The fit has no lighter throttle than this, and no coasting.
_LEAST_THROTTLE, _ROLLING_MPS2 = 0.3, -0.3


@routine
def _throttle_fit_mps2(kmh: float, throttle: float) -> float:
    u, t = min(kmh, _THROTTLE_FIT_KMH), throttle
    after_kmh = (
        u * (0.963873001 + 4.37535692e-4 * u)
        + t * (-0.380192912 + u * (0.0916787414 - 1.05996152e-3 * u))
        + t**2 * (1.74950069 + u * (-0.070546153 + 6.71079346e-4 * u))
    )
    return (after_kmh - u) * _TO_MPS2 - _FADING_MPS2 * (kmh - u)


@routine
def _full_brake_mps2(kmh: float) -> float:
    u, after_kmh = min(kmh, _BRAKE_FIT_KMH), 0.0
    for coefficient in _BRAKE_FIT[::-1]:
        after_kmh = (after_kmh + coefficient) * u
    return (after_kmh - u) * _TO_MPS2


@routine
def acceleration_mps2(speed_mps: float, pedal: float) -> float:
    """Between the full brake, coasting and the fit's least throttle, it is taken to be linear."""
    kmh = 3.6 * speed_mps
    if pedal >= _LEAST_THROTTLE:
        return _throttle_fit_mps2(kmh, pedal)
    least_mps2 = _throttle_fit_mps2(kmh, _LEAST_THROTTLE)
    coasting_mps2 = min(least_mps2, _ROLLING_MPS2)
    if pedal >= 0:
        return coasting_mps2 + (least_mps2 - coasting_mps2) * pedal / _LEAST_THROTTLE
    return coasting_mps2 - pedal * min(_full_brake_mps2(kmh) - coasting_mps2, 0.0)


@routine
def pedal_for(speed_mps: float, wanted_mps2: float) -> float:
    low, high = -1.0, 1.0
    for _ in range(10):
        middle = (low + high) / 2
        if acceleration_mps2(speed_mps, middle) < wanted_mps2:
            low = middle
        else:
            high = middle
    return (low + high) / 2


@routine
def steer_for(curvature: float) -> float:
    return clip(math.atan(curvature * WHEELBASE_M) / FULL_STEER_RAD, -1.0, 1.0)
