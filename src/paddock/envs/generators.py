"""Give each environment its own state of the global generators of NumPy, Python and torch."""

import contextlib
import random
import sys
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.random.mtrand import get_bit_generator, set_bit_generator

_PYTHON: Any = random.gauss.__self__  # type: ignore[attr-defined]


class GlobalGenerators:
    """Within a `with` block, global draws continue this object's streams, and no other's."""

    def __init__(self, seed: int) -> None:
        self._numpy = np.random.MT19937(0)
        self.seed(seed)

    def seed(self, seed: int) -> None:
        """Libraries that share an algorithm get different seeds, or they would draw alike."""
        set_bit_generator(self._numpy)
        np.random.seed([seed % 2**32, 1])  # noqa: NPY002
        random.seed(seed)
        self._keep_python()
        self._seed, self._torch = seed, None

    def __enter__(self) -> None:
        self.install()

    def install(self) -> None:
        set_bit_generator(self._numpy)
        random.setstate(self._python)
        if generator := _generator_of_torch():
            if self._torch is None:
                generator.manual_seed(self._seed)
            else:
                generator.set_state(self._torch)

    def __exit__(self, *_: object) -> None:
        # Reading Python's state takes as long as a step of CartPole, so one draw shows if it moved.
        # `gauss` draws two numbers at a time, and keeps the second apart from that stream.
        if _PYTHON.gauss_next != self._python[2] or random.getrandbits(64) != self._next_of_python:
            self._keep_python()
        if generator := _generator_of_torch():
            self._torch = generator.get_state()

    def _keep_python(self) -> None:
        self._python, self._next_of_python = random.getstate(), random.getrandbits(64)


@contextlib.contextmanager
def generators_preserved() -> Iterator[None]:
    """For whoever draws from them too, in the process of such environments."""
    of_numpy, of_python, generator = get_bit_generator(), random.getstate(), _generator_of_torch()
    of_torch = generator.get_state() if generator else None
    yield
    if get_bit_generator() is not of_numpy:
        set_bit_generator(of_numpy)
        random.setstate(of_python)
        if generator:
            generator.set_state(of_torch)


def _generator_of_torch() -> Any:
    """None unless torch is loaded. Most simulators do without it."""
    return getattr(sys.modules.get("torch"), "default_generator", None)
