"""An environment's `info["action_mask"]`, as one flag for each option of each choice."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium import spaces

from paddock.envs.actions import ChoiceActions, Choices
from paddock.errors import InputError

ACTION_MASK = "action_mask"


def option_counts(space: spaces.Space) -> list[int]:
    """For each choice that an action makes. A Box makes none."""
    if isinstance(space, spaces.Discrete):
        return [int(space.n)]
    return ChoiceActions(space).sizes.tolist() if isinstance(space, Choices) else []


def flat_mask(given: Any, counts: list[int], *, may_forbid_all: bool = False) -> np.ndarray:
    """`given` is flat, as Stable-Baselines3 has it, or a mask per choice, as Gymnasium does."""
    parts = given if isinstance(given, tuple | list) and len(given) else [given]
    flags = np.concatenate([np.ravel(each) for each in parts])
    if flags.size != sum(counts) or not ((flags == 0) | (flags == 1)).all():
        raise InputError(
            f"The {ACTION_MASK} must have a 0 or 1 for each of the {sum(counts)} options, but it "
            f"is {given!r:.80}."
        )
    mask = flags.astype(bool)
    for options in np.split(mask, np.cumsum(counts[:-1], dtype=int)):
        if not options.any():
            if not may_forbid_all:
                raise InputError(
                    f"The {ACTION_MASK} forbids every action. Allow one, or terminate."
                )
            options[:] = True
    return mask


def masks_in(infos: Mapping[str, Any]) -> np.ndarray | None:
    """Of a vector environment. One of its environments that gave no mask allows everything."""
    if ACTION_MASK not in infos:
        return None
    return infos[ACTION_MASK] | ~infos[f"_{ACTION_MASK}"][:, None]
