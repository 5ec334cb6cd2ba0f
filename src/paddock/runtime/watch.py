"""Tell a process that has failed from one that is only slow."""

from paddock.config.settings import SiteSettings
from paddock.runtime.heartbeat import Fault, Heartbeat
from paddock.runtime.process import Process, describe_exit, was_killed_from_outside
from paddock.runtime.spec import ProcessSpec

_EXAMINE_EVERY_S = 0.5
COMPUTING_MAY_TAKE, LEAST_SHARE_OF_A_CORE = 10, 0.05
"""A silent process that uses this much of a core, as to compile, gets that many times the limit."""


class Watch:
    """One life of a process, as the supervisor sees it."""

    def __init__(
        self, spec: ProcessSpec, process: Process, heartbeat: Heartbeat, patience: int
    ) -> None:
        self._spec, self.process, self.heartbeat = spec, process, heartbeat
        self.ready, self._patience = False, patience
        self._found: Fault | None = None
        self._last_look: tuple[float, float] | None = None
        """How long it had been silent, and its CPU time."""
        self._is_computing = False
        self._beats = 0
        self._sign: object = None
        self._age_s = self._silent_s = self._unexamined_s = self._signless_s = self._gone_s = 0.0

    def has_become_ready(self) -> bool:
        """True once."""
        if self.ready:
            return False
        probe = self._spec.is_ready
        self.ready = self.heartbeat.progress >= 0 or (
            probe() if probe else not self._spec.has_heartbeat
        )
        if self.ready:
            self._silent_s = 0.0
        return self.ready

    def ailment(self, elapsed_s: float, site: SiteSettings) -> str | None:
        """What is wrong with the process, `elapsed_s` after the last look."""
        if (status := self.process.poll()) is not None:
            self._gone_s += elapsed_s
            # It may have been dismissed by one of its team that is itself about to finish.
            if status == 0 and self._spec.together and self._gone_s < site.stop_timeout_s:
                return None
            return describe_exit(status) + ", though it is meant to keep running" * (status == 0)
        if cause := self._silence(elapsed_s, site):
            self._found = Fault.TIMEOUT
            has_stack = self._spec.has_heartbeat and not self.process.is_suspended()
            place = self.process.show_stack() if has_stack else None
            return f"{cause} at {place}" if place else cause
        if cause := self._examine(elapsed_s):
            self._found = Fault.OUTSIDE
        return cause

    @property
    def fault(self) -> Fault | None:
        """None if nothing is wrong with it. Ask before ending it."""
        if self._found is not None or (status := self.process.poll()) is None:
            return self._found
        return Fault.OUTSIDE if was_killed_from_outside(status) else Fault(self.heartbeat.fault)

    def _silence(self, elapsed_s: float, site: SiteSettings) -> str | None:
        beats = self.heartbeat.beats + self.heartbeat.beats_elsewhere
        self._silent_s = self._silent_s + elapsed_s if beats == self._beats else 0.0
        # Without a probe, beats before its first answer mean that it is waiting for a simulator.
        if self._spec.is_ready or beats == self._beats:
            self._age_s += elapsed_s
        self._beats, starting_s = beats, site.startup_timeout_s * self._patience
        must_beat = self.ready and self._spec.has_heartbeat
        if self.heartbeat.may_be_silent:  # Leaving and loading have as long as starting.
            must_beat = self._silent_s > starting_s
        factor = self._patience
        if must_beat and self._computes_in_silence(window_s=site.freeze_timeout_s / 4):
            factor = max(factor, COMPUTING_MAY_TAKE)
        if self._silent_s > site.freeze_timeout_s and (
            (must_beat and self._silent_s > factor * site.freeze_timeout_s)
            or self.process.is_suspended()
        ):
            return f"was frozen for {self._silent_s:.0f} s (site.freeze_timeout_s)"
        if self._age_s > starting_s and not self.ready:
            return f"gave no answer within {starting_s:g} s of starting (site.startup_timeout_s)"
        return None

    def _computes_in_silence(self, window_s: float) -> bool:
        if self._silent_s < window_s:
            self._last_look, self._is_computing = None, False
        elif not self._last_look or self._silent_s - self._last_look[0] > window_s:
            before, self._last_look = self._last_look, (self._silent_s, self.process.cpu_s())
            if before:
                share = (self._last_look[1] - before[1]) / (self._last_look[0] - before[0])
                self._is_computing = share > LEAST_SHARE_OF_A_CORE
        return self._is_computing

    def _examine(self, elapsed_s: float) -> str | None:
        """What is too costly to do at every look."""
        self._unexamined_s += elapsed_s
        if self._unexamined_s < _EXAMINE_EVERY_S:
            return None
        elapsed_s, self._unexamined_s = self._unexamined_s, 0.0
        cap_mb = self._spec.memory_cap_mb
        if cap_mb and (memory_mb := self.process.memory_mb()) > cap_mb:
            return f"grew to {memory_mb:.0f} MB, past its cap of {cap_mb:g} MB"
        if self.ready and (watched := self._spec.sign_of_life):
            before, self._sign = self._sign, watched.sign()
            self._signless_s = self._signless_s + elapsed_s if self._sign == before else 0.0
            return watched.ailment(self._sign, self._signless_s)
        return None
