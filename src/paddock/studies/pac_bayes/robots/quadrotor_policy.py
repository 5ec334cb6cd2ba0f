"""The quadrotor's network. Its weights are in the original's order, so that its priors load."""

import math
from itertools import accumulate

import numpy as np

from paddock.studies.pac_bayes.robots.compiled import kernel, routine

GRID = 5
"""The primitives' columns and rows, and the pixels of a block's side."""
_CHOICES, _FIRST_PX, _SECOND_PX = GRID**2, 24, 23
_SIZES = (2 * 16, 2, 2 * 4, 1, _CHOICES * _SECOND_PX**2, _CHOICES, _CHOICES**2, _CHOICES)
_BIAS_1, _CONV_2, _BIAS_2, _LINEAR_1, _BIAS_3, _LINEAR_2, _BIAS_4, WEIGHTS = accumulate(_SIZES)
_TOP_PX, _LEFT_PX, _GAIN_M = 9, 13, 1000.0
# Beyond it, an ELU is -1 to float32's precision. Most are, and an exponential is dear.
_ELU_FLOOR = -17.0


@routine
def _elu(values: np.ndarray) -> None:
    for at in range(len(values)):
        if _ELU_FLOOR < values[at] < 0:
            values[at] = np.exp(values[at]) - np.float32(1)
        else:
            values[at] = max(values[at], np.float32(-1))


@routine
def _linear(weights: np.ndarray, biases: np.ndarray, inputs: np.ndarray, out: np.ndarray) -> None:
    for unit in range(len(out)):
        row, total = weights[unit * len(inputs) :], biases[unit]
        for at in range(len(inputs)):
            total += row[at] * inputs[at]
        out[unit] = total


@routine
def _patches_of(image: np.ndarray) -> np.ndarray:
    """For each of the first filter's 16 places, the pixels that pass under it."""
    patches = np.empty((16, _FIRST_PX**2), np.float32)
    for place in range(16):
        for row in range(_FIRST_PX):
            for column in range(_FIRST_PX):
                pixel = image[2 * row + place // 4, 2 * column + place % 4]
                patches[place, row * _FIRST_PX + column] = pixel
    return patches


@routine
def _convolve(policy: np.ndarray, patches: np.ndarray, first: np.ndarray, out: np.ndarray) -> None:
    out[:] = policy[_BIAS_2]
    for channel in range(2):
        first[:] = policy[_BIAS_1 + channel]
        for place in range(16):
            weight, pixels = policy[16 * channel + place], patches[place]
            for at in range(len(first)):
                first[at] += weight * pixels[at]
        _elu(first)
        a, b, c, d = policy[_CONV_2 + 4 * channel : _CONV_2 + 4 * channel + 4]
        for row in range(_SECOND_PX):
            upper, lower = first[row * _FIRST_PX :], first[(row + 1) * _FIRST_PX :]
            sums = out[row * _SECOND_PX :]
            for at in range(_SECOND_PX):
                sums[at] += a * upper[at] + b * upper[at + 1] + c * lower[at] + d * lower[at + 1]
    _elu(out)


@routine
def _mean_of(block: np.ndarray) -> np.float32:
    """numba's own `mean` is not inlined."""
    total = np.float32(0)
    for value in block.flat:
        total += value
    return total / block.size


@kernel
def choose(policies: np.ndarray, members: np.ndarray, image: np.ndarray) -> np.ndarray:
    """The primitive of each of `members`: towards the deepest block, once its network is added."""
    blocks_m = np.empty(_CHOICES, np.float32)
    for cell in range(_CHOICES):
        top, left = _TOP_PX + GRID * (cell // GRID), _LEFT_PX + GRID * (cell % GRID)
        blocks_m[cell] = _mean_of(image[top : top + GRID, left : left + GRID])
    patches, chosen = _patches_of(image), np.empty(len(members), np.int64)
    first, second = np.empty(_FIRST_PX**2, np.float32), np.empty(_SECOND_PX**2, np.float32)
    hidden, scores = np.empty(_CHOICES, np.float32), np.empty(_CHOICES, np.float32)
    for index in range(len(members)):
        policy = policies[members[index]]
        _convolve(policy, patches, first, second)
        _linear(policy[_LINEAR_1:], policy[_BIAS_3:], second, hidden)
        _elu(hidden)
        _linear(policy[_LINEAR_2:], policy[_BIAS_4:], hidden, scores)
        for cell in range(_CHOICES):
            scores[cell] = blocks_m[cell] + _GAIN_M * math.tanh(scores[cell])
        row, column = divmod(scores.argmax(), GRID)
        chosen[index] = GRID * column + GRID - 1 - row
    return chosen
