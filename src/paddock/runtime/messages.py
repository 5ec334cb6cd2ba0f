"""Trees of arrays and JSON values as bytes. Nothing that is decoded can run code."""

import functools
import json
import math
import struct
from typing import Any

import numpy as np
from numpy.lib.format import descr_to_dtype, dtype_to_descr

_HEADER_LENGTH = struct.Struct("<I")


@functools.cache
def _described(dtype: np.dtype) -> Any:
    return dtype_to_descr(dtype)


def encode(tree: Any) -> bytes:
    """A JSON header in which each array is a placeholder, then the arrays' raw bytes."""
    buffers: list[bytes] = []

    def placeholder(value: Any) -> Any:
        if isinstance(value, np.generic):
            return value.item()
        if not isinstance(value, np.ndarray):
            raise TypeError(f"A {type(value).__name__} cannot be sent between processes.")
        if value.dtype == object:
            return {"$objects": list(value)}
        buffers.append(value.tobytes())
        return {"$array": _described(value.dtype), "shape": value.shape}

    header = json.dumps(tree, default=placeholder).encode()
    return b"".join([_HEADER_LENGTH.pack(len(header)), header, *buffers])


def decode(message: bytes) -> Any:
    offset = _HEADER_LENGTH.size + _HEADER_LENGTH.unpack_from(message)[0]

    def fill(node: dict[str, Any]) -> Any:
        nonlocal offset
        if "$objects" in node:
            return np.fromiter(node["$objects"], object)
        if "$array" not in node:
            return node
        kind = node["$array"]  # The plain kinds go by a name, which is quicker to look up.
        dtype = kind if isinstance(kind, str) else descr_to_dtype(kind)
        array = np.frombuffer(message, dtype, math.prod(node["shape"]), offset)
        offset += array.nbytes
        return array.reshape(node["shape"]).copy()

    return json.loads(message[_HEADER_LENGTH.size : offset], object_hook=fill)
