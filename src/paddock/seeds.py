"""Addressed randomness: a stream depends on its address, never on what was drawn before."""

import zlib

import numpy as np


def derive_seed(seed: int, purpose: str, *index: int) -> int:
    """A 63-bit seed for one purpose, such as ("episode", world, number)."""
    sequence = np.random.SeedSequence(seed, spawn_key=(zlib.crc32(purpose.encode()), *index))
    return int(sequence.generate_state(1, np.uint64)[0]) >> 1


def stream(seed: int, purpose: str, *index: int) -> np.random.Generator:
    return np.random.default_rng(derive_seed(seed, purpose, *index))
