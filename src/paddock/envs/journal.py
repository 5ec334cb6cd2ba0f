"""What it takes to bring a chunk back: the same after a worker's death and in a checkpoint."""

import zlib
from collections.abc import Sequence
from typing import Any, NamedTuple


class Journal(NamedTuple):
    """The learner holds each chunk's journal. It is immutable, so it needs no copying."""

    commands: Sequence[tuple[str, Any]] = ()
    """A `restore` to the latest snapshot, and every `step` since."""
    slot: int = 0
    """Of the observations that the commands led to. A replay that ends elsewhere is not exact."""
    set_aside: Sequence[str] = ()
    """Routes that keep crashing the chunk's simulator."""
    episodes_lost: int = 0
    """Episodes that were truncated because they could not be restored."""
    checksum: int | None = None
    """Of the rewards and endings of those steps. Checkpoints of version 1 have none."""

    def after(self, actions: Any, outcome: Sequence[Any]) -> "Journal":
        commands = [*self.commands, ("step", actions)]
        return self._replace(commands=commands, checksum=with_outcome(self.checksum, outcome))


def with_outcome(checksum: int | None, outcome: Sequence[Any]) -> int | None:
    """`outcome` starts with a step's rewards, terminations and truncations."""
    if checksum is not None:
        for part in outcome[:3]:
            checksum = zlib.crc32(part.tobytes(), checksum)
    return checksum
