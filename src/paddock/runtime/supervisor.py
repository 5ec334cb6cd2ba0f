"""One supervisor for every kind of process."""

import contextlib
import json
import logging
import math
import os
import resource
import shutil
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NoReturn, Self, TypeVar

from paddock.config.settings import SiteSettings
from paddock.runtime.budget import RestartBudget
from paddock.runtime.fork_server import ForkServer
from paddock.runtime.heartbeat import BRIEFING_VARIABLE, Briefing, Fault, Heartbeat
from paddock.runtime.launchers import command_for
from paddock.runtime.logs import tail
from paddock.runtime.process import Process, ProcessFailed, end_strays, variables_for
from paddock.runtime.reservations import Reservations
from paddock.runtime.spec import ProcessSpec
from paddock.runtime.watch import Watch
from paddock.store.events import EventReader, append_event
from paddock.store.steps import RESULTS

log = logging.getLogger(__name__)
T = TypeVar("T")
_POLL_S = 0.05
# A longer gap between two looks means that the supervisor itself was suspended, perhaps with the
# whole machine. Its processes are not to blame for that time.
_LONGEST_TICK_S = 1.0
_LEAST_GRACE_S = 0.5
_GAUGE_EVERY_S = 1.0
_DESCRIPTORS = 2**16


@dataclass
class _Post:
    """A place that the supervisor keeps filled, by one process after another."""

    spec: ProcessSpec
    budget: RestartBudget
    watch: Watch | None = None
    due_s: float = 0.0
    replacing: dict[str, Any] | None = None

    @property
    def is_ready(self) -> bool:
        return bool(self.watch and self.watch.ready)


def _allow_many_descriptors() -> None:
    """A CARLA world takes nine, and the usual soft limit is 1,024."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, _DESCRIPTORS)), hard))


class Supervisor:
    """Keeps processes alive for the length of a `with` block, and none beyond it.

    Their logs go to `folder/logs/`. They are started, watched and replaced only while one of the
    `wait_` methods runs. On a `node` of a job that has several, their names begin with that.
    """

    def __init__(self, folder: Path, events_file: Path, site: SiteSettings, node: str = "") -> None:
        self._node, self._logs = node, folder / "logs" / node
        self._folder, self._events_file, self.site = folder, events_file, site
        self._events = EventReader(events_file)
        self._posts: dict[str, _Post] = {}
        self._budgets_handed_on: dict[str, RestartBudget] = {}
        self._started_s: dict[str, float] = {}
        self._gauged_s = -math.inf
        self.gauged = -1
        """The highest `progress` of any process that keeps no heartbeat."""
        self.reservations = Reservations()
        self.fork_server: ForkServer | None = None
        self.culprits: set[str] = set()
        """Those whose own failure led to the latest restart of their team."""

    def __enter__(self) -> Self:
        _allow_many_descriptors()
        self._logs.mkdir(parents=True, exist_ok=True)
        end_strays(self._logs, self.site.stop_timeout_s)
        self._events.news()
        # For sockets: only this user can enter it. Their paths are limited to 108 bytes.
        parent = None if len(os.fsencode(tempfile.gettempdir())) < 60 else "/tmp"
        self.private_folder = Path(tempfile.mkdtemp(prefix="paddock-", dir=parent))
        self._looked_s = time.monotonic()
        return self

    def __exit__(self, *_: object) -> None:
        running = {name: post.watch.process for name, post in self._posts.items() if post.watch}
        left, deadline_s = dict(running), time.monotonic() + self.site.stop_timeout_s
        while left:
            needed = {name for each in left for name in self._posts[each].spec.after}
            wave = [left.pop(name) for name in list(left) if name not in needed]
            for process in wave:
                process.ask_to_stop(max(deadline_s - time.monotonic(), _LEAST_GRACE_S))
            for process in wave:
                process.wait()
        if self.fork_server:
            self.fork_server.close()
        shutil.rmtree(self.private_folder, ignore_errors=True)
        self.reservations.release()
        with contextlib.suppress(OSError):  # A full disk must not hide why we are leaving.
            for name, process in running.items():
                self._record("stopped", name, process.pid)

    def add(self, spec: ProcessSpec, restart_cause: str = "") -> None:
        replacing = {"cause": restart_cause} if restart_cause else None
        team = self._team_of(spec)
        own = self._budgets_handed_on.get(spec.name) or RestartBudget(self.site.restarts)
        budget = team[0].budget if team else own
        self._posts[spec.name] = _Post(spec, budget, replacing=replacing)

    def remove(self, *names: str) -> None:
        """End at once those of these processes that there are."""
        posts = [self._posts.pop(name) for name in names if name in self]
        for name, watch in self._end(posts).items():
            self._record("stopped", name, watch.process.pid)

    def __contains__(self, name: str) -> bool:
        return name in self._posts

    def heartbeat_of(self, name: str) -> Heartbeat | None:
        post = self._posts.get(name)
        return post.watch.heartbeat if post and post.watch else None

    def is_ready(self) -> bool:
        return all(post.is_ready for post in self._posts.values())

    def label(self, name: str) -> str:
        return f"{self._node}/{name}" if self._node else name

    def announce(self, event: str, name: str, **details: Any) -> None:
        """About a process that is still to start, so it has this one's pid."""
        self._record(event, name, os.getpid(), **details)

    def log_of(self, name: str) -> Path:
        return self._logs / f"{name}.log"

    def wait_until(self, condition: Callable[[], T | None]) -> T:
        while not (found := condition()):
            self._look()
            time.sleep(_POLL_S)
        return found

    def wait_until_ready(self) -> None:
        self.wait_until(self.is_ready)

    def wait_for(self, *names: str, on_tick: Callable[[], None] = lambda: None) -> None:
        """Until these processes have finished their work, and exited with status 0."""
        for post in (self._posts[name] for name in names):
            post.spec = replace(post.spec, finishes=True)

        def have_finished() -> bool:
            on_tick()
            return not any(name in self for name in names)

        self.wait_until(have_finished)

    def _team_of(self, spec: ProcessSpec) -> list[_Post]:
        return [
            post
            for name, post in self._posts.items()
            if name == spec.name or (spec.together and post.spec.together == spec.together)
        ]

    def _look(self) -> None:
        elapsed_s = min(time.monotonic() - self._looked_s, _LONGEST_TICK_S)
        self._looked_s = time.monotonic()
        for name, post in list(self._posts.items()):
            if name not in self:  # It went with its team.
                continue
            if (watch := post.watch) is None:
                self._start_if_due(post)
                continue
            cause = watch.ailment(elapsed_s, self.site)
            if post.spec.finishes and watch.process.poll() == 0:
                del self._posts[name]
                self._record("finished", name, watch.process.pid)
            elif cause:
                self._replace(post, watch, cause)
            elif watch.has_become_ready():
                self._record("ready", name, watch.process.pid)
                self._start_fork_server(post.spec)
        if time.monotonic() - self._gauged_s > _GAUGE_EVERY_S:
            self._gauge()
        for event in self._events.news():
            if "warning" in event and event["step"] == self._folder.name:
                log.warning("Warning: %s", event["warning"])

    def _start_fork_server(self, spec: ProcessSpec) -> None:
        """Not before a process is ready, which has then compiled whatever they both need."""
        if spec.preload and not (spec.container or self.fork_server):
            log_file = self.log_of("fork-server")
            variables = variables_for({**spec.environment, "PYTHONUNBUFFERED": "1"}, log_file)
            variables.pop(BRIEFING_VARIABLE, None)
            self.fork_server = ForkServer(spec.preload, variables, log_file)

    def _gauge(self) -> None:
        gauges = {post.spec.progress for post in self._posts.values()}
        self.gauged = max([self.gauged, *(gauge() for gauge in gauges if gauge)])
        self._gauged_s = time.monotonic()

    def _start_if_due(self, post: _Post) -> None:
        spec, budget = post.spec, post.budget
        kind = spec.name.rpartition("-")[0]
        due_s = max(
            post.due_s,
            max(self._started_s.values(), default=-math.inf) + self.site.start_interval_s,
            self._started_s.get(kind, -math.inf) + spec.start_interval_s,
        )
        earlier = (self._posts[name] for name in spec.after if name in self)
        if time.monotonic() < due_s or any(e.spec.finishes or not e.is_ready for e in earlier):
            return
        if spec.before_start:
            spec.before_start()
        if spec.argv_now:
            spec = replace(spec, argv=[*spec.argv, *spec.argv_now()])
        heartbeat_file = self.private_folder / f"{spec.name}.heartbeat"
        heartbeat = Heartbeat.create(heartbeat_file)
        briefing = Briefing(
            name=self.label(spec.name),
            step_folder=str(self._folder.absolute()),
            heartbeat_file=str(heartbeat_file),
            events_file=str(self._events_file.resolve()),
            restarts=budget.restarts,
            progress=budget.progress,
            fatal_work=budget.fatal_work,
            failed_work=budget.failed_work,
            patience=budget.patience,
        )
        log_file, given = self.log_of(spec.name), {BRIEFING_VARIABLE: json.dumps(briefing)}
        process = Process(
            *command_for(spec, given, log_file, self._folders_in_use(), self.private_folder),
            log_file,
            self.private_folder,
            self.site.stop_timeout_s,
            self.reservations.held,
            self.fork_server if spec.preload else None,
        )
        post.watch = Watch(spec, process, heartbeat, budget.patience)
        self._started_s[kind] = time.monotonic()
        if not process.pid:
            self._give_up(spec.name, process, "could not be started.")
        if post.replacing:
            self._record("restarted", spec.name, process.pid, **post.replacing)
        else:
            self._record("started", spec.name, process.pid)

    def _folders_in_use(self) -> list[Path]:
        """By their real paths, as `results/` and the folders in it may be links."""
        stores = filter(None, [self.site.results_folder, self.site.datasets_folder])
        folders = [RESULTS, *stores, self._events_file.parent, self._folder.resolve().parent]
        return [self.private_folder, *(each.resolve() for each in folders if each.exists())]

    def _end(self, posts: list[_Post]) -> dict[str, Watch]:
        """Returns those that were running."""
        watches = {post.spec.name: post.watch for post in posts if post.watch}
        for watch in watches.values():
            watch.process.ask_to_stop(grace_s=0)
        for watch in watches.values():
            watch.process.wait()
        for name, watch in watches.items():
            if verdict := watch.heartbeat.verdict.decode():
                self._give_up(name, watch.process, f"cannot go on. {verdict}")
        return watches

    def _replace(self, post: _Post, watch: Watch, cause: str) -> None:
        name, team = post.spec.name, self._team_of(post.spec)
        self.culprits -= {each.spec.name for each in team}
        dead = {each.spec.name for each in team if each.watch and each.watch.process.poll()}
        self.culprits |= {name, *dead}
        # A client also dies when its server is killed, which is then no fault of its work.
        fault = max(each.watch.fault or Fault.OWN for each in team if each.watch)
        watches = self._end(team)
        for text, advice in post.spec.hopeless.items():
            if any(text in line for line in tail(self.log_of(name))):
                self._give_up(name, watch.process, f"cannot go on. {advice}")
        self._gauge()
        # A server has no heartbeat, but its client knows what it was at.
        if work := max(each.heartbeat.work for each in watches.values()).decode():
            cause += f" on {work}"
        progress = max(self.gauged, *(each.heartbeat.progress for each in watches.values()))
        pause_s = post.budget.pause_after_failure_s(progress, work, fault)
        if post.spec.on_failure:  # Another decides, and may add it again.
            pause_s, self._budgets_handed_on[name] = 0.0, post.budget
        if pause_s is None:
            self._give_up(name, watch.process, f"{cause}. {post.budget.why_spent}")

        self._record("failed", name, watch.process.pid, cause=cause)
        for each in team:
            if each.watch:
                pid, is_own = each.watch.process.pid, each is post
                told = cause if is_own else f"began again, as {self.label(name)} {cause}"
                each.replacing = {"cause": told, "replaces": pid}
                if not is_own:
                    self._record("stopped", each.spec.name, pid)
            each.watch, each.due_s = None, time.monotonic() + pause_s
        if post.spec.on_failure:
            self.remove(*(each.spec.name for each in team))
            post.spec.on_failure(cause)
            return
        whom = f"it and {len(team) - 1} more" if len(team) > 1 else "it"
        when = f" in {pause_s:g} s" if pause_s else ""
        log.warning("%s %s. Restarting %s%s. Log: %s", name, cause, whom, when, self.log_of(name))
        self._start_if_due(team[0])

    def _give_up(self, name: str, process: Process, story: str) -> NoReturn:
        process.wait()
        self._posts.pop(name, None)
        with contextlib.suppress(OSError):
            self._record("gave_up", name, process.pid, cause=story)
        raise ProcessFailed(f"{self.label(name)} {story}", self.log_of(name))

    def _record(self, event: str, name: str, pid: int, **details: Any) -> None:
        process = self.label(name)
        append_event(self._events_file, self._folder, event, process, pid, **details)
