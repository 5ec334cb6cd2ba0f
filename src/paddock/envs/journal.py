"""What it takes to bring a chunk back: the same after a worker's death and in a checkpoint."""

import zlib
from collections.abc import Sequence
from typing import Any, NamedTuple


class Journal(NamedTuple):
    """The learner holds each chunk's journal. It is immutable, so it needs no copying."""

    commands: Sequence[tuple[str, Any]] = ()
    """A `restore` to the latest snapshot, and every `step` since."""
    observations: Any = None
    """What the commands led to. A replay that ends elsewhere has not restored the episodes."""
    set_aside: Sequence[str] = ()
    """Routes that keep crashing the chunk's simulator."""
    episodes_lost: int = 0
    """Episodes that were truncated because they could not be restored."""
    checksum: int | None = None
    """Of the rewards and endings of those steps. Checkpoints of version 1 have none."""


def with_outcome(checksum: int | None, transition: Sequence[Any]) -> int | None:
    if checksum is not None:
        for part in transition[1:4]:
            checksum = zlib.crc32(part.tobytes(), checksum)
    return checksum
