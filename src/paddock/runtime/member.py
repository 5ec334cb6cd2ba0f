"""One node's part in a job that spans several. It does as `paddock.runtime.hub` orders."""

import dataclasses
import functools
import logging
import os
import socket
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import psutil

from paddock.config.factories import resolve
from paddock.config.settings import SiteSettings
from paddock.errors import PaddockError, explain
from paddock.runtime.endings import stop_on_signals
from paddock.runtime.heartbeat import Heartbeat
from paddock.runtime.job import log_to
from paddock.runtime.process import story_with_log
from paddock.runtime.spec import AcrossNodes, ProcessSpec
from paddock.runtime.supervised import supervisor_for
from paddock.runtime.supervisor import Supervisor
from paddock.runtime.wire import DONE, Line, Order, Report, State, parse_address, read_secret
from paddock.store.recording import start_recording
from paddock.store.steps import STORE, Step

log = logging.getLogger("paddock")
_RETRY_S = 0.5

WorkerSpecs = Callable[[Mapping[str, str]], Sequence[ProcessSpec]]
"""Describes a node's workers, given the variables that tell them where all meet."""
LaunchWorkers = Callable[[Step, Supervisor, int], WorkerSpecs]
"""It adds the processes that a node heals alone."""


def take_part(experiment_folder: Path, node: int, address: str, cores: int) -> None:
    """Until the job is done. This is all that its process does."""
    line, report, order = _reach_hub(experiment_folder, node, address)
    with line.socket:
        step = Step.load(experiment_folder.with_name(STORE.name) / Path(order.step).name)
        step = dataclasses.replace(step, cores=min(cores, len(os.sched_getaffinity(0))))
        log.info("Node %d of %d has joined %s.", node, step.site.nodes, step.folder)
        start_recording(step)
        member = _Member(line, report, step.site)
        try:
            with supervisor_for(step, f"node-{node}") as supervisor:
                launch_workers: LaunchWorkers = resolve(step.details_as(AcrossNodes).launch_workers)
                member.serve(supervisor, launch_workers(step, supervisor, node))
        except ConnectionError:
            raise PaddockError(f"Node {node} has lost the run at {address}.") from None
        except (PaddockError, OSError) as error:
            member.give_up(explain(error))
            raise
    if member.order.end != DONE:
        raise PaddockError(member.order.end)


def _reach_hub(folder: Path, node: int, address: str) -> tuple[Line, Report, Order]:
    """The nodes may start in any order, so this waits for as long as it takes."""
    log.info("Waiting for the run at %s.", address)
    while True:
        try:
            connection = socket.create_connection(parse_address(address), timeout=10)
        except socket.gaierror as error:
            raise PaddockError(f"Cannot find {address}: {error.strerror}.") from None
        except OSError:
            time.sleep(_RETRY_S)
            continue
        line, report = Line(connection), Report(read_secret(folder), node)
        try:
            line.send(report)
            while not (orders := line.receive(Order)):
                time.sleep(0.02)
        except ConnectionError:
            connection.close()
            time.sleep(_RETRY_S)
            continue
        if orders[0].end:
            raise PaddockError(f"Node {node} cannot join {address}. {orders[0].end}")
        return line, report, orders[0]


class _Member:
    def __init__(self, line: Line, report: Report, site: SiteSettings) -> None:
        self._line, self._report, self._site = line, report, site
        self.order, self._is_answered = Order(""), True
        self._workers: Sequence[ProcessSpec] = ()
        self._heartbeats: dict[str, Heartbeat] = {}

    def serve(self, supervisor: Supervisor, worker_specs: WorkerSpecs) -> None:
        self._supervisor, self._worker_specs = supervisor, worker_specs
        supervisor.wait_until(self._look)

    def give_up(self, cause: str) -> None:
        self._update(state=State.HOPELESS, cause=cause)
        try:
            self._line.send(self._report)
            # Closing with an answer unread would reset the connection, and could lose the cause.
            while self._line.silent_s < self._site.stop_timeout_s:
                if any(order.end for order in self._line.receive(Order)):
                    break
                time.sleep(0.02)
        except ConnectionError:
            pass

    def _look(self) -> bool:
        """Returns whether to leave."""
        self._note_workers()
        if self._is_answered:
            self._line.send(self._report)
        orders = self._line.receive(Order)
        self._is_answered = bool(orders)
        if orders:
            self.order = orders[-1]
            if not self.order.end:
                self._obey(self.order)
        elif self._line.silent_s > self._site.startup_timeout_s:
            raise ConnectionError
        return bool(self.order.end)

    def _note_workers(self) -> None:
        supervisor, workers = self._supervisor, self._workers
        for name in (each.name for each in workers if each.has_heartbeat):
            if heartbeat := supervisor.heartbeat_of(
                name
            ):  # Kept, as it is forgotten when the worker ends.
                self._heartbeats[name], heartbeat.beats_elsewhere = heartbeat, self.order.beats
        heartbeats = self._heartbeats.values()
        progress = [
            supervisor.gauged,
            self._report.progress,
            *(each.progress for each in heartbeats),
        ]
        self._update(beats=sum(each.beats for each in heartbeats), progress=max(progress))
        is_left = any(each.finishes and each.name in supervisor for each in workers)
        if self._report.state == State.WORKING and not is_left:
            self._update(state=State.FINISHED)

    def _obey(self, order: Order) -> None:
        supervisor = self._supervisor
        if order.round != self._report.round:
            if self._report.state != State.FAILED:  # Another node is to blame.
                supervisor.culprits -= {each.name for each in self._workers}
            supervisor.remove(*(each.name for each in self._workers))
            self._workers, self._heartbeats = (), {}
            self._update(round=order.round, state=State.STARTING, cause="", beats=0)
        if self._report.state == State.STARTING and supervisor.is_ready():
            self._update(state=State.READY)
        elif self._report.state == State.READY and order.rendezvous:
            self._workers = self._worker_specs(_rendezvous_variables(*order.rendezvous))
            for worker in self._workers:
                failed = functools.partial(self._failed, worker.name)
                spec = dataclasses.replace(worker, together="all nodes", on_failure=failed)
                supervisor.add(spec, order.cause and f"began again, as {order.cause}")
            self._update(state=State.WORKING)

    def _failed(self, name: str, cause: str) -> None:
        if self._report.state == State.WORKING:
            story = f"{self._supervisor.label(name)} {cause}"
            told = story_with_log(story, self._supervisor.log_of(name))
            self._update(state=State.FAILED, cause=told)

    def _update(self, **fields: object) -> None:
        self._report = self._report._replace(**fields)  # type: ignore[arg-type]


def _rendezvous_variables(host: str, port: int) -> dict[str, str]:
    """Left to itself, Gloo uses the address of the machine's name, which is often loopback."""
    with socket.socket(type=socket.SOCK_DGRAM) as probe:
        probe.connect((host, port))  # This only looks up the route.
        own = probe.getsockname()[0]
    interfaces = psutil.net_if_addrs()
    found = [name for name in interfaces if any(each.address == own for each in interfaces[name])]
    names = ("GLOO_SOCKET_IFNAME", "NCCL_SOCKET_IFNAME") if found else ()
    variables = {name: os.getenv(name, found[0]) for name in names}
    return {"MASTER_ADDR": host, "MASTER_PORT": str(port), **variables}


if __name__ == "__main__":
    stop_on_signals()
    log_to(logging.StreamHandler())
    try:
        take_part(Path(sys.argv[1]), int(sys.argv[2]), sys.argv[3], int(sys.argv[4]))
    except PaddockError as error:
        sys.exit(f"Error: {error}")
