"""Disturb the expert, so that its data shows how to recover. All times are simulated."""

import itertools
from collections.abc import Callable, Iterator

import numpy as np

from paddock.driving.task.state import STEP_S
from paddock.studies.imitation.controls import Control
from paddock.studies.imitation.settings import DatasetSettings, NoiseSettings

Noise = Callable[[Control, float], Control]
"""Takes the expert's control and the speed in m/s, once for each step."""


def triangular_noise(dataset: DatasetSettings, rng: np.random.Generator) -> Noise:
    for_steer, for_pedal = rng.spawn(2)
    steer = triangles(dataset.steer_noise, 25 / 61, (1.0, 2.5), for_steer)
    pedal = triangles(dataset.pedal_noise, 15 / 61, (2.5, 4.0), for_pedal)

    def disturb(control: Control, speed_mps: float) -> Control:
        gain = 25 / (2.3 * 3.6 * speed_mps + 5)
        return Control.of_action(control.steer + gain * next(steer), control.pedal + next(pedal))

    return disturb


def triangles(
    settings: NoiseSettings,
    chance_per_s: float,
    ramps_s: tuple[float, float],
    rng: np.random.Generator,
) -> Iterator[float]:
    """By step: nothing for some whole seconds, then a ramp away from zero and back, and so on."""
    if 100 * rng.random() >= settings.percentage:
        yield from itertools.repeat(0.0)
    slope_per_step = 0.03 * (settings.intensity + rng.uniform(-2, 2)) * STEP_S
    while True:
        yield from itertools.repeat(0.0, round(rng.geometric(chance_per_s) / STEP_S))
        sign, ramp = float(rng.choice([-1, 1])), round(rng.uniform(*ramps_s) / STEP_S)
        for step in range(1, 2 * ramp):
            yield sign * min(slope_per_step * min(step, 2 * ramp - step), settings.limit)


def gaussian_noise(covariance: np.ndarray, rng: np.random.Generator) -> Noise:
    """DART's (Laskey et al., 2017). `covariance` is of a policy's errors in the three controls."""
    variances, axes = np.linalg.eigh(covariance)
    root = axes * np.sqrt(variances.clip(min=0))

    def disturb(control: Control, _speed_mps: float) -> Control:
        steer, throttle, brake = control + root @ rng.standard_normal(3)
        return Control.of_action(steer, throttle - brake)

    return disturb
