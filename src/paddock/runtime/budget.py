"""When a failed process is started again, and when that has stopped making sense."""

from collections import Counter

from paddock.runtime.heartbeat import Fault

_FIRST_PAUSE_S, _LONGEST_PAUSE_S = 0.25, 60.0
# Once may be chance: something has to be under way when the machine runs out of memory.
_DEATHS_TO_BE_FATAL = 2
_MOST_WORK_TOLD = 50
_PATIENCE_GROWTH, _MOST_PATIENCE = 4, 16


class RestartBudget:
    def __init__(self, limit: int) -> None:
        self._limit = limit
        self.restarts = 0
        self.fruitless = 0
        """Restarts since the last progress."""
        self.progress = -1
        """The furthest that any of the failed processes came."""
        self._findings = 0
        """Of fatal work, since the last progress."""
        self._spent = 0
        """Restarts since the last progress or finding."""
        self.patience = 1
        """The factor on the time limits. What times out twice in one place may only be slow."""
        self._last_fault = Fault.OWN
        self._deaths_by_work: Counter[str] = Counter()

    @property
    def fatal_work(self) -> list[str]:
        deaths = self._deaths_by_work
        return [work for work in deaths if deaths[work] >= _DEATHS_TO_BE_FATAL]

    @property
    def failed_work(self) -> list[str]:
        """The latest, as a briefing must fit into one variable."""
        return list(self._deaths_by_work)[-_MOST_WORK_TOLD:]

    @property
    def why_spent(self) -> str:
        tries = self.fruitless
        why = f"{tries} restarts brought no progress" if tries else "Restarts are off"
        return f"{why} (site.restarts)."

    def pause_after_failure_s(
        self, progress: int, work: str, fault: Fault = Fault.OWN
    ) -> float | None:
        """How long to wait before the next start, or None to give up.

        New `progress` renews the budget. So does finding out that some `work` is fatal, as the
        next process will avoid it. But if one piece after another is fatal, the fault lies
        elsewhere, so findings have the same limit as restarts.
        """
        if fault == self._last_fault == Fault.TIMEOUT and progress <= self.progress:
            self.patience = min(self.patience * _PATIENCE_GROWTH, _MOST_PATIENCE)
        self._last_fault = fault
        if fault != Fault.OWN:  # A kill or a limit of the site's must not change a result.
            work = ""
        if work:
            self._deaths_by_work[work] += 1
        if progress > self.progress:
            self.progress, self.fruitless, self._findings, self._spent = progress, 0, 0, 0
        if self._deaths_by_work[work] == _DEATHS_TO_BE_FATAL and self._findings < self._limit:
            self._findings, self._spent = self._findings + 1, 0
        if self._spent >= self._limit:
            return None
        pause_s = _FIRST_PAUSE_S * (2 ** min(self._spent, 16) - 1)
        self._spent += 1
        self.restarts += 1
        self.fruitless += 1
        return min(pause_s, _LONGEST_PAUSE_S)
