"""The pool's connection to one host of chunks. It hides the replacement of a dead worker."""

import time
from collections import deque
from collections.abc import Sequence
from typing import Any

from paddock.envs.channels import Channel, HostLost
from paddock.envs.chunks import Requests
from paddock.envs.journal import Journal
from paddock.envs.layout import RowLayout
from paddock.envs.shared_rows import SharedRows
from paddock.runtime import heartbeat
from paddock.store.events import EPISODES_TRUNCATED

# The interval bounds the replay after a crash. It changes no result.
_SNAPSHOT_EVERY_S = 1.0


class Link:
    """Keeps a journal per chunk. A new worker replays those, then gets the unanswered requests."""

    def __init__(self, channel: Channel) -> None:
        self._channel = channel
        self._unanswered: deque[tuple[str, Requests]] = deque()
        self._shared: tuple[SharedRows, Requests] | None = None
        channel.connect()
        self.chunks: list[dict[str, Any]] = self._request_with_retry("describe", ())
        """Each chunk's size and spaces."""
        self.restore([Journal()] * len(self.chunks))

    def share(self, memory: SharedRows, layout: RowLayout, first_rows: Sequence[int]) -> None:
        """Have each chunk write its observations into `memory`, from its first row on."""
        place = {"shape": memory.rows.shape, "layout": layout.describe()}
        self._shared = memory, [(i, place | {"first": row}) for i, row in enumerate(first_rows)]
        if not self._hand_over_memory():
            self._reconnect()
            self.restore(self.journals)

    def send(self, command: str, requests: Requests) -> None:
        """Ask chunks to `reset` or `step`."""
        self._unanswered.append((command, requests))
        self._post(command, requests)

    def receive(self) -> list[Any]:
        """The results of the oldest request."""
        try:
            replies = self._channel.receive()
        except HostLost:
            replies = self._heal()
        command, requests = self._unanswered.popleft()
        for (index, argument), (result, fresh) in zip(requests, replies, strict=True):
            actions, slot = argument if command == "step" else (None, 0)
            journal = Journal(*fresh) if fresh else self.journals[index].after(actions, result)
            self.journals[index] = journal._replace(slot=slot)
        return [result for result, _ in replies]

    def restore(self, journals: Sequence[Journal]) -> None:
        self.journals = list(journals)
        self._saved_s: list[float | None] = [None] * len(journals)
        replies = self._request_with_retry("recover", list(enumerate(journals)))
        if lost := sum(self.chunks[i]["envs"] for i, (exact, _) in enumerate(replies) if not exact):
            warning = (
                f"{lost} episodes of {self._channel.name} cannot be restored, and end early. If "
                "state lasts between episodes, give the environment state_dict and load_state_dict."
            )
            heartbeat.announce(EPISODES_TRUNCATED, simulator=self._channel.name, warning=warning)

    def close(self) -> None:
        self._channel.close()

    def _post(self, command: str, requests: Requests) -> None:
        # The first call after a recovery may be the one that killed the worker. If it sets a route
        # aside or truncates episodes, a replay could not repeat that, so a snapshot follows.
        now_s, saved_s = time.monotonic(), [self._saved_s[index] for index, _ in requests]
        careful = None in saved_s
        is_old = any(each is None or now_s - each > _SNAPSHOT_EVERY_S for each in saved_s)
        if save := is_old or command == "reset":
            for index, _ in requests:
                self._saved_s[index] = now_s
        self._channel.send(command, requests, save, careful)

    def _reconnect(self) -> None:
        self._channel.connect()
        while not self._hand_over_memory():
            self._channel.connect()

    def _hand_over_memory(self) -> bool:
        """Returns whether the worker is still there."""
        if self._shared:
            memory, requests = self._shared
            self._channel.send("share", requests, descriptor=memory.descriptor)
            try:
                self._channel.receive()
            except HostLost:
                return False
        return True

    def _heal(self) -> list[Any]:
        while True:
            self._reconnect()
            self.restore(self.journals)
            for command, requests in self._unanswered:
                self._post(command, requests)
            try:
                replies = self._channel.receive()
            except HostLost:
                continue
            heartbeat.announce("stepping_again", simulator=self._channel.name)
            return replies

    def _request_with_retry(self, command: str, requests: Requests) -> list[Any]:
        """For a request that depends on no earlier one, so that any worker can answer it."""
        while True:
            self._channel.send(command, requests)
            try:
                return self._channel.receive()
            except HostLost:
                self._reconnect()
