"""Tell a process that has failed from one that is only slow."""

from paddock.config.settings import SiteSettings
from paddock.runtime.heartbeat import Heartbeat
from paddock.runtime.process import Process, describe_exit
from paddock.runtime.spec import ProcessSpec

_EXAMINE_EVERY_S = 0.5


class Watch:
    """One life of a process, as the supervisor sees it."""

    def __init__(self, spec: ProcessSpec, process: Process, heartbeat: Heartbeat) -> None:
        self._spec, self.process, self.heartbeat = spec, process, heartbeat
        self.ready = False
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
        return self._silence(elapsed_s, site) or self._examine(elapsed_s)

    def _silence(self, elapsed_s: float, site: SiteSettings) -> str | None:
        beats = self.heartbeat.beats + self.heartbeat.beats_elsewhere
        self._silent_s = self._silent_s + elapsed_s if beats == self._beats else 0.0
        self._beats, self._age_s = beats, self._age_s + elapsed_s
        must_beat = self.ready and self._spec.has_heartbeat
        if self.heartbeat.is_leaving:  # Leaving has as long as starting.
            must_beat = self._silent_s > site.startup_timeout_s
        if self._silent_s > site.freeze_timeout_s and (must_beat or self.process.is_suspended()):
            return f"was frozen for {site.freeze_timeout_s:g} s (site.freeze_timeout_s)"
        if self._age_s > site.startup_timeout_s and not self.ready:
            limit = f"{site.startup_timeout_s:g} s of starting (site.startup_timeout_s)"
            return f"gave no answer within {limit}"
        return None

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
            if self._signless_s > watched.within_s:
                return f"had no heartbeat for {watched.within_s:g} s"
        return None
