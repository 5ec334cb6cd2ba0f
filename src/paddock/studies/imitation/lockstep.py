"""Run episodes side by side, so that the policy answers a batch of images at a time."""

import contextlib
from collections.abc import Generator, Iterator, Mapping
from typing import TYPE_CHECKING, NamedTuple, TypeVar

import numpy as np

from paddock.studies.imitation.controls import Control, Direction

if TYPE_CHECKING:  # An expert alone needs no torch.
    from paddock.studies.imitation.policy import Ensemble


class Observation(NamedTuple):
    image: np.ndarray
    """The central camera's, at any size."""
    speed_mps: float
    direction: Direction


Outcome = TypeVar("Outcome")
Episode = Generator[Observation, Control, Outcome]
"""It yields whenever it needs the policy, and is sent the policy's control."""


def in_lockstep(
    episodes: Mapping[int, Episode[Outcome]], policy: "Ensemble | None", batch_size: int
) -> Iterator[tuple[int, Outcome]]:
    """Each episode's number and outcome, as it ends.

    Episode `n` always has row `n % batch_size` of a full batch. So the network rounds its controls
    alike, whichever episodes run beside it.
    """
    queues = [[n for n in episodes if n % batch_size == row] for row in range(batch_size)]
    controls: dict[int, Control] = {}
    with contextlib.ExitStack() as unfinished:
        for episode in episodes.values():
            unfinished.callback(episode.close)
        while any(queues):
            seen: dict[int, Observation] = {}
            for row, queue in enumerate(queues):
                while queue and row not in seen:
                    episode = episodes[queue[0]]
                    try:
                        is_waiting = row in controls
                        seen[row] = episode.send(controls.pop(row)) if is_waiting else next(episode)
                    except StopIteration as end:
                        yield queue.pop(0), end.value
            if seen:
                assert policy
                controls = policy.act(seen, batch_size)
