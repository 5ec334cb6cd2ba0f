"""A biped that follows a leader whom it only feels, choosing a gait for each stride.

The model is paddock's own: a point with a heading and a speed, which the gait and the force turn
and hurry. Its constants are those of Chand, Veer and Poulakakis's logs (RA-L 2022), whose
nine-jointed simulator is not public. Places and directions are complex numbers, x + iy.
"""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from PIL import Image

from paddock.seeds import stream
from paddock.studies.pac_bayes.robots.sketches import draw_walk
from paddock.studies.pac_bayes.settings import BipedSettings

GAITS_RAD = np.radians(np.arange(-45, 46, 5))
_LAYERS = list(itertools.pairwise((6, 10, 20, len(GAITS_RAD))))
_STRIDE_S, _TICKS = 1.1, 4
_TICK_S = _STRIDE_S / _TICKS
_LEADER_MPS, _LEADER_TURNS_RAD, _SEGMENTS = 0.65, np.radians(np.arange(-45, 46, 15)), 5
_TURN_S = 2.2
_OWN_MPS, _SPEED_RANGE_MPS, _MPS_PER_N = 0.69 / _STRIDE_S, (0.54, 0.75), 0.05
_SHARE_TURNED, _RAD_PER_NS, _WOBBLE_RAD = 0.89, np.radians(6.5), np.radians(4.2)
_STIFFNESS_X, _STIFFNESS_Y = 10.0, 1.0
"""In N/m, and also the damping in N s/m."""
_FALLS_AT_N = 30.0


class Moment(NamedTuple):
    """Of all policies, after a tick."""

    leader: complex
    places: np.ndarray
    yaws_rad: np.ndarray
    has_fallen: np.ndarray


def leader_velocities(seed: int, ticks: int) -> np.ndarray:
    """Each of five equal segments opens with a smooth turn."""
    turns = stream(seed, "leader").choice(_LEADER_TURNS_RAD, _SEGMENTS)
    since_s = (np.arange(ticks)[:, None] - np.arange(_SEGMENTS) * ticks / _SEGMENTS) * _TICK_S
    shares = (1 - np.cos(np.pi * np.clip(since_s / _TURN_S, 0, 1))) / 2
    return _LEADER_MPS * np.exp(1j * shares @ turns)


def choose_gaits(policies: np.ndarray, senses: np.ndarray) -> np.ndarray:
    """Each layer has its weight, output by input, and then its bias."""
    values, end = senses[..., None].astype(np.float32), 0
    for layer, (inputs, outputs) in enumerate(_LAYERS):
        weight = policies[:, end : (end := end + inputs * outputs)].reshape(-1, outputs, inputs)
        bias = policies[:, end : (end := end + outputs), None]
        values = weight @ (np.tanh(values) if layer else values) + bias
    return values[..., 0].argmax(axis=1)


class Biped:
    weights = sum((inputs + 1) * outputs for inputs, outputs in _LAYERS)

    def __init__(self, settings: BipedSettings) -> None:
        self._settings = settings

    def costs(self, seed: int, policies: np.ndarray) -> np.ndarray:
        """The share of the time that it is outside the tube about the leader, or has fallen."""
        radius_m, moments = self._settings.tube_radius_m, self.walk(seed, policies)
        outside = [(abs(now.places - now.leader) > radius_m) | now.has_fallen for now in moments]
        return np.mean(outside, axis=0)

    def walk(self, seed: int, policies: np.ndarray) -> Iterator[Moment]:
        strides, count = self._settings.strides, len(policies)
        pulls = leader_velocities(seed, strides * _TICKS).reshape(strides, _TICKS)
        wobbles = _WOBBLE_RAD * stream(seed, "wobble").standard_normal(strides)
        leader, places, impulses = 0j, np.zeros(count, complex), np.zeros(count, complex)
        yaws, turned, speeds = np.zeros(count), np.zeros(count), np.full(count, _OWN_MPS)
        has_fallen = np.zeros(count, bool)
        for velocities, wobble in zip(pulls, wobbles, strict=True):
            # The leash is stiffer along x than along y, so it must know which way it faces.
            senses = [impulses.real, impulses.imag, np.cos(yaws), np.sin(yaws), turned, speeds]
            turn = _SHARE_TURNED * GAITS_RAD[choose_gaits(policies, np.transpose(senses))] + wobble
            impulses, before = np.zeros(count, complex), yaws
            for velocity in velocities:
                heading = np.exp(1j * yaws)
                stretch = leader - places + velocity - speeds * heading
                force = _STIFFNESS_X * stretch.real + 1j * _STIFFNESS_Y * stretch.imag
                has_fallen = has_fallen | (abs(force) > _FALLS_AT_N)
                felt = force / heading  # Forward, and leftward.
                impulses = impulses + felt * _TICK_S
                yaws = yaws + ~has_fallen * (turn / _TICKS + _RAD_PER_NS * felt.imag * _TICK_S)
                speeds = np.clip(_OWN_MPS + _MPS_PER_N * felt.real, *_SPEED_RANGE_MPS)
                leader += velocity * _TICK_S
                places = places + ~has_fallen * speeds * np.exp(1j * yaws) * _TICK_S
                yield Moment(leader, places, yaws, has_fallen)
            turned = yaws - before

    def film(self, seed: int, policy: np.ndarray) -> list[Image.Image]:
        moments, [cost] = list(self.walk(seed, policy[None])), self.costs(seed, policy[None])
        leader, places, yaws_rad, _ = (np.ravel(each) for each in zip(*moments, strict=True))
        caption, radius_m = f"seed {seed}, cost {cost:.2f}", self._settings.tube_radius_m
        return [
            draw_walk(leader, places[:end], yaws_rad[:end], radius_m, caption)
            for end in range(2, len(places) + 1, _TICKS // 2)
        ]
