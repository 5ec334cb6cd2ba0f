"""Addressed randomness: a stream depends on its address, never on what was drawn before."""

import zlib
from typing import Literal

import numpy as np

EpisodePurpose = Literal["training", "validation", "evaluation"]
# The first seed and the number of seeds. No test episode can then be one that was trained on.
_EPISODE_SEEDS = {
    "training": (0, 2**30),
    "validation": (2**30, 2**29),
    "evaluation": (2**30 + 2**29, 2**29),
}


def derive_seed(seed: int, purpose: str, *index: int) -> int:
    """A 63-bit seed for one purpose, such as ("episode", world, number)."""
    sequence = np.random.SeedSequence(seed, spawn_key=(zlib.crc32(purpose.encode()), *index))
    return int(sequence.generate_state(1, np.uint64)[0]) >> 1


def episode_seed(seed: int, purpose: EpisodePurpose, *index: int) -> int:
    """For an environment's `reset`. It has 31 bits, as NumPy's RandomState and SUMO require."""
    first, count = _EPISODE_SEEDS[purpose]
    return first + derive_seed(seed, purpose, *index) % count


def stream(seed: int, purpose: str, *index: int) -> np.random.Generator:
    return np.random.default_rng(derive_seed(seed, purpose, *index))
