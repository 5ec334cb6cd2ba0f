"""Keep a trace of each of the policy's drives, and make the worst into `replays.html`."""

import shutil
from collections.abc import Sequence
from typing import Any

from paddock.driving.replays.page import MOST_ROUTES, Replay, packed, write_replays
from paddock.driving.replays.traces import Tracer
from paddock.driving.settings import TaskSettings
from paddock.driving.trials import trials_of
from paddock.files import atomic_write
from paddock.store.steps import Step

_FILE = "replays.html"


class Replays:
    def __init__(self, step: Step) -> None:
        """The reward is that of the policy's training. For a file or a planner it is CaRL's."""
        trainings = [
            each for role in ("train", "model") if role in step.after for each in step.earlier(role)
        ]
        known = (each.settings["task"] for each in trainings if "task" in each.settings)
        self.task = TaskSettings.parse(next(known, {}))
        self.tracer = Tracer(self.task)
        self._step, self._folder = step, step.folder / "traces"

    def keep(self, index: int, world: int) -> None:
        """Before its record is stored, so that a restart finds both or drives it again."""
        with atomic_write(self._folder / f"{index}.zlib") as file:
            file.write(packed(self.tracer.trace_of(world)))

    def write(self, records: Sequence[dict[str, Any]]) -> list[str]:
        """Returns the files written. A drive from before paddock kept traces has none."""
        trials, page = trials_of(self._step), self._step.folder / _FILE
        paths = {each["index"]: self._folder / f"{each['index']}.zlib" for each in records}
        traced = (each for each in records if paths[each["index"]].exists())
        worst = sorted(traced, key=lambda each: each["scores"]["score_composed"])[:MOST_ROUTES]
        if worst and not page.exists():
            replays = [Replay(trials[e["index"]], e, paths[e["index"]].read_bytes()) for e in worst]
            write_replays(replays, len(records), page)
        shutil.rmtree(self._folder, ignore_errors=True)
        return [_FILE] * page.exists()
