"""Memory that the workers write observations into, and that the learner reads in place.

It is an anonymous file, whose descriptor goes to each worker over its socket. So it needs no room
in /dev/shm, reaches into containers, and is freed with its last process, even after `kill -9`.
"""

import math
import mmap
import os
import weakref

import numpy as np


class SharedRows:
    def __init__(self, shape: tuple[int, ...], descriptor: int | None = None) -> None:
        """New memory, or that behind a `descriptor`, which this object then owns."""
        if descriptor is None:
            os.ftruncate(descriptor := os.memfd_create("observations"), math.prod(shape))
        weakref.finalize(self, os.close, descriptor)
        self.descriptor = descriptor
        memory = mmap.mmap(descriptor, math.prod(shape))
        self.rows = np.frombuffer(memory, np.uint8).reshape(shape)
        """By (slot, environment, byte)."""
