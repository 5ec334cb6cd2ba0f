"""Gymnasium spaces as plain data, for messages and checkpoints."""

from typing import Any

import numpy as np
from gymnasium import spaces

from paddock.errors import InputError

CRITIC_ONLY = "critic_only"
"""The entry of a Dict observation that a critic sees and no policy does."""


def describe_space(space: spaces.Space) -> dict[str, Any]:
    if isinstance(space, spaces.Box):
        low, high = _compact(space.low), _compact(space.high)
        return {"box": list(space.shape), "low": low, "high": high, "dtype": str(space.dtype)}
    if isinstance(space, spaces.Discrete):
        return {"discrete": int(space.n), "start": int(space.start)}
    if isinstance(space, spaces.MultiDiscrete):
        sizes, start = space.nvec.tolist(), space.start.tolist()
        return {"multi_discrete": sizes, "start": start, "dtype": str(space.dtype)}
    if isinstance(space, spaces.MultiBinary):
        return {"multi_binary": np.asarray(space.n).tolist()}
    if isinstance(space, spaces.Dict):
        return {"dict": {key: describe_space(part) for key, part in space.items()}}
    if isinstance(space, spaces.Tuple):
        return {"tuple": list(map(describe_space, space))}
    raise InputError(
        f"The space {space} is not supported. Wrap the environment so that it uses Box, "
        "Discrete, MultiDiscrete, MultiBinary or a Dict of those."
    )


def build_space(description: dict[str, Any]) -> spaces.Space:
    if "box" in description:
        shape, dtype = description["box"], np.dtype(description["dtype"])
        low, high = (np.full(shape, description[key], dtype) for key in ("low", "high"))
        return spaces.Box(low, high, dtype=dtype.type)
    if "discrete" in description:
        return spaces.Discrete(description["discrete"], start=description["start"])
    if "multi_discrete" in description:
        sizes, start = (np.array(description[key]) for key in ("multi_discrete", "start"))
        return spaces.MultiDiscrete(sizes, description["dtype"], start=start)
    if "multi_binary" in description:
        return spaces.MultiBinary(description["multi_binary"])
    if "tuple" in description:
        return spaces.Tuple(map(build_space, description["tuple"]))
    return spaces.Dict([(key, build_space(part)) for key, part in description["dict"].items()])


def _compact(bound: np.ndarray) -> Any:
    """One number if all are equal: an image's bounds would otherwise be as large as it is."""
    bound = np.asarray(bound)
    return bound.flat[0].item() if (bound == bound.flat[0]).all() else bound.tolist()
