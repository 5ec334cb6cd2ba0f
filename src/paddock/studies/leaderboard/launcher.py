"""Run an unmodified leaderboard evaluator, and report what its record does not say.

This file runs in the evaluator's own environment. So it imports only the standard library, and
runs on Python 3.8. Its argument is a folder with `launch.json`, in which it keeps two files:

    turn        whose turn it is, and a count that grows with each change of turn
    notes.json  the errors, the skipped scenarios, and why no attempt can succeed
"""

from __future__ import annotations

import functools
import importlib
import importlib.util
import json
import os
import re
import subprocess
import sys
import threading
import traceback
import types
from collections.abc import Callable
from pathlib import Path
from typing import Any

LAUNCH_FILE, TURN_FILE, NOTES_FILE = "launch.json", "turn", "notes.json"
LOADING, AGENT, SIMULATOR, LEAVING, ENDED = "loading", "agent", "simulator", "leaving", "ended"
_SKIPPED = re.compile(r"(?:Skipping|Ignoring) scenario '(.*?)'")
_CRASHED = re.compile("Error during the simulation|The scenario could not be loaded")
_AGENTS_METHODS = ("__init__", "set_global_plan", "setup", "sensors", "run_step", "destroy")
# With these, scripts find other people's servers by name or port, and kill them.
_PROCESS_FINDERS = ("ps", "pgrep", "pidof", "pkill", "killall", "fuser", "lsof")


class Reporter:
    def __init__(self, folder: Path) -> None:
        self._folder, self._count, self._lock = folder, 0, threading.Lock()
        self._turn = os.open(folder / TURN_FILE, os.O_WRONLY | os.O_CREAT)
        self.notes: dict[str, Any] = {"skipped": []}

    def turn(self, whose: str) -> None:
        self._count += 1
        os.pwrite(self._turn, f"{whose:<10}{self._count:>12}".encode(), 0)

    def note(self, **notes: Any) -> None:
        with self._lock:  # Scenarios are built in a thread.
            self.notes.update(notes)
            (partial := self._folder / "notes.partial").write_text(json.dumps(self.notes))
            partial.replace(self._folder / NOTES_FILE)


class Output:
    """Stands in for stdout, where alone the evaluator tells of a skip, or of a crash's cause."""

    def __init__(self, stream: Any, reporter: Reporter) -> None:
        self._stream, self._reporter = stream, reporter

    def write(self, text: str) -> int:
        if names := _SKIPPED.findall(text):
            self._reporter.note(skipped=[*self._reporter.notes["skipped"], *names])
        if _CRASHED.search(text) and (error := sys.exc_info()[1]):
            self._reporter.note(evaluator_error=in_words(error))
        return self._stream.write(text)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


def in_words(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}"[:500]


def first_cause(error: BaseException) -> BaseException:
    """After a failure, the evaluator's cleaning up often fails too."""
    return first_cause(error.__context__) if error.__context__ else error


def watch_agent(kind: type, reporter: Reporter) -> None:
    depth = 0

    def watched(name: str, method: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(method)
        def call(*arguments: Any, **keywords: Any) -> Any:
            nonlocal depth
            if name == "set_global_plan":
                reporter.note(first_junction=first_junction(arguments[2]))
            reporter.turn(AGENT)
            depth += 1
            try:
                return method(*arguments, **keywords)
            except BaseException as error:
                # The agent may catch what one of its own calls raises, and `destroy` costs nothing.
                if depth == 1 and name != "destroy":
                    reporter.note(agent_error=in_words(error))
                raise
            finally:
                if (depth := depth - 1) == 0:
                    reporter.turn(SIMULATOR if name in ("run_step", "destroy") else LOADING)

        return call

    for name in _AGENTS_METHODS:
        setattr(kind, name, watched(name, getattr(kind, name)))


def first_junction(plan: list[Any]) -> list[int]:
    """The number of points up to it and in the whole route, as Bench2Drive counts them."""
    provider = importlib.import_module("srunner.scenariomanager.carla_data_provider")
    town = provider.CarlaDataProvider.get_map()
    inside = (town.get_waypoint(pose.location).is_junction for pose, _ in plan)
    return [next((at for at, each in enumerate(inside, 1) if each), len(plan)), len(plan)]


def keep_to_own_processes(folder: Path) -> None:
    """Some scripts clear away "stale" servers, which on a shared node are other people's."""
    (shims := folder / "bin").mkdir(exist_ok=True)
    for name in _PROCESS_FINDERS:
        (shims / name).write_text(f"#!/bin/sh\necho 'paddock: {name} is disabled.' >&2\nexit 1\n")
        (shims / name).chmod(0o755)
    os.environ["PATH"] = f"{shims}{os.pathsep}{os.environ.get('PATH', os.defpath)}"

    def refuse_strangers(event: str, arguments: tuple[Any, ...]) -> None:
        if event in ("os.kill", "os.killpg") and arguments[1] and not _is_own(abs(arguments[0])):
            raise PermissionError(f"paddock: process {arguments[0]} is not the evaluator's.")

    sys.addaudithook(refuse_strangers)


def _is_own(pid: int) -> bool:
    while pid > 1 and pid != os.getpid():
        try:
            pid = int(Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[1])
        except FileNotFoundError:
            raise ProcessLookupError(pid) from None
    return pid == os.getpid()


def load_evaluator(script: str, traffic_manager_port: int) -> Any:
    """Forks that choose ports or start a server are held to those that paddock has given them."""
    spec = importlib.util.spec_from_file_location(Path(script).stem, script)
    assert spec and spec.loader
    evaluator: Any = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(evaluator)
    if hasattr(evaluator, "find_free_port"):  # Bench2Drive's, which also starts and kills servers.
        evaluator.find_free_port = lambda port: port
        evaluator.subprocess = types.SimpleNamespace(
            Popen=lambda *_, **__: subprocess.Popen(["true"], start_new_session=True)
        )
    evaluator.LeaderboardEvaluator.find_free_port = lambda *_: (
        traffic_manager_port
    )  # carla_garage's.
    return evaluator


def import_from(file: Path) -> Any:
    """As the evaluator does, which then finds it imported."""
    sys.path.insert(0, str(file.parent))
    return importlib.import_module(file.name.partition(".")[0])


def prepare(folder: Path, reporter: Reporter) -> Any:
    launch = json.loads((folder / LAUNCH_FILE).read_text())
    sys.argv = [launch["script"], *launch["arguments"]]
    sys.path[:1] = [str(Path(launch["script"]).parent), *launch["python_path"]]
    keep_to_own_processes(folder)
    evaluator = load_evaluator(launch["script"], launch["traffic_manager_port"])
    agent = import_from(Path(launch["agent"]))
    watch_agent(getattr(agent, agent.get_entry_point()), reporter)
    # Later, a package that these lack would look like a crash of the simulation.
    before = list(sys.path)
    for file in Path(os.environ["SCENARIO_RUNNER_ROOT"]).glob("srunner/scenarios/*.py"):
        import_from(file)
    sys.path[:] = before
    return evaluator


def evaluate(folder: Path, reporter: Reporter) -> None:
    sys.stdout = Output(sys.stdout, reporter)
    evaluator = None
    try:
        evaluator = prepare(folder, reporter)
        evaluator.main()
    except BaseException as error:
        if evaluator is None:
            traceback.print_exc()
            reporter.note(hopeless=in_words(error))
        elif not isinstance(error, SystemExit):
            traceback.print_exc()
            reporter.note(evaluator_error=in_words(first_cause(error)))
    reporter.turn(LEAVING)


def main(folder: Path) -> None:
    """The evaluator runs in a child, which exits as usual and so closes the agent's files.

    Its exit status means nothing, and its client may abort on the way out. So the supervisor
    watches this process instead, which stays until it is ended.
    """
    reporter = Reporter(folder)
    reporter.turn(LOADING)
    if child := os.fork():
        status = os.waitpid(child, 0)[1]
        if os.WIFSIGNALED(status):
            print(f"The evaluator was killed by signal {os.WTERMSIG(status)}.")
        reporter.turn(ENDED)
        threading.Event().wait()
    else:
        evaluate(folder, reporter)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
