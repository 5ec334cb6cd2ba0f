"""A learner's resumable checkpoints. Each rank writes its own, so saving waits for no other."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from paddock.algos.learner import Learner
from paddock.errors import InputError
from paddock.runtime import heartbeat
from paddock.training.checkpoints import drop_latest_after, latest_paths, load_latest, save_latest
from paddock.training.resuming import from_tensor, to_tensor

State = dict[str, Any]


class Saves:
    def __init__(self, learner: Learner, folder: Path, kept: int) -> None:
        ranks = learner.ranks
        self._learner, self._kept, self._step_folder = learner, kept, folder
        self._folder = folder if ranks.is_first else folder / f"rank_{ranks.index}"
        self._replay_folder = self._folder / "replay"

    def capture(self) -> State:
        """Quick, and still good for `write` in the middle of the next update."""
        replay = self._learner.replay
        return {**self._learner.state(), "replay": replay and replay.mark()}

    def write(self, state: State) -> None:
        replay = self._learner.replay
        stored = {
            **state,
            "arrays": to_tensor(state["arrays"]),
            "replay": replay and replay.save(self._replay_folder, state["replay"]),
        }
        save_latest(self._folder, state["updates"], stored, self._kept)
        if replay:
            replay.prune(self._replay_folder, self._kept)

    def resume(self, warn: Callable[[str], None]) -> State | None:
        """Restore the newest update that every rank has saved whole, if there is one."""
        ranks, at_most = self._learner.ranks, None
        # An early ending can leave ranks with one checkpoint or none, and not the same.
        names = ranks.gather([path.name for path in latest_paths(self._folder)])
        if max(map(len, names)) <= 1 and not set.intersection(*map(set, names)):
            drop_latest_after(self._folder, 0)
            return None
        while True:
            state = load_latest(self._folder, warn, self._restore_replay, at_most)
            updates = ranks.gather(state and state["updates"])
            if state is None or None in updates:
                raise InputError(
                    f"Rank {updates.index(None)} has no checkpoint in common with the others. "
                    f"Delete {self._step_folder} to start afresh."
                )
            if len(set(updates)) == 1:
                break
            at_most = min(updates)
        drop_latest_after(self._folder, state["updates"])
        self._learner.restore({**state, "arrays": from_tensor(state["arrays"])})
        heartbeat.beat()
        return state

    def _restore_replay(self, state: State) -> None:
        if self._learner.replay:
            self._learner.replay.restore(self._replay_folder, state["replay"])
