"""Memory that the workers write observations into, and that the learner reads in place.

It is an anonymous file, whose descriptor goes to each worker over its socket. So it needs no room
in /dev/shm, reaches into containers, and is freed with its last process, even after `kill -9`.
"""

import ctypes
import math
import mmap
import os
import weakref

import numpy as np

_MFD_CLOEXEC = 1


def _anonymous_file() -> int:
    """conda's Python is built for an old C library, and so has no `os.memfd_create`."""
    descriptor: int = ctypes.CDLL(None, use_errno=True).memfd_create(b"observations", _MFD_CLOEXEC)
    if descriptor < 0:
        raise OSError(number := ctypes.get_errno(), os.strerror(number))
    return descriptor


class SharedRows:
    def __init__(self, shape: tuple[int, ...], descriptor: int | None = None) -> None:
        """New memory, or that behind a `descriptor`, which this object then owns."""
        if descriptor is None:
            os.ftruncate(descriptor := _anonymous_file(), math.prod(shape))
        weakref.finalize(self, os.close, descriptor)
        self.descriptor = descriptor
        memory = mmap.mmap(descriptor, math.prod(shape))
        self.rows = np.frombuffer(memory, np.uint8).reshape(shape)
        """By (slot, environment, byte)."""
