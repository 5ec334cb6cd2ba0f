"""One node's part in a job that spans several. It does as `paddock.supervisor.hub` orders."""

import dataclasses
import logging
import os
import socket
import sys
import time
from collections.abc import Callable
from pathlib import Path

import psutil

from paddock.experiment.endings import stop_on_signals
from paddock.experiment.errors import PaddockError, explain
from paddock.experiment.factories import resolve
from paddock.experiment.job import log_to
from paddock.experiment.settings import SiteSettings
from paddock.experiment.steps import Step
from paddock.supervisor.process import story_with_log
from paddock.supervisor.pulse import Pulse
from paddock.supervisor.spec import ProcessSpec
from paddock.supervisor.steps import supervisor_for
from paddock.supervisor.supervisor import Supervisor
from paddock.supervisor.wire import DONE, Line, Order, Report, State, parse_address, read_secret

log = logging.getLogger("paddock")
_RETRY_S = 0.5

Staff = Callable[[Step, Supervisor, int], ProcessSpec]
"""Named by a step's `staff`. It adds a node's own processes, and describes its worker."""


def take_part(experiment_folder: Path, node: int, address: str, cores: int) -> None:
    """Until the job is done."""
    line, report, order = _reach_hub(experiment_folder, node, address)
    with line.socket:
        step = Step.load(experiment_folder / "steps" / Path(order.step).name)
        step.context["cores"] = min(cores, len(os.sched_getaffinity(0)))
        log.info("Node %d of %d has joined %s.", node, step.site.nodes, step.folder)
        member = _Member(line, report, step.site)
        try:
            with supervisor_for(step, f"node-{node}") as supervisor:
                staff: Staff = resolve(step.context["staff"])
                member.serve(supervisor, staff(step, supervisor, node))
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
        self._pulse: Pulse | None = None

    def serve(self, supervisor: Supervisor, worker: ProcessSpec) -> None:
        self._supervisor, self._worker = supervisor, worker
        supervisor.wait_until(self._look, may_finish=worker.name)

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
        self._note_worker()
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

    def _note_worker(self) -> None:
        if self._report.state == State.WORKING:
            name = self._worker.name
            # Kept, as the supervisor forgets it when the worker ends.
            self._pulse = self._supervisor.pulse_of(name) or self._pulse
            if name not in self._supervisor:
                self._update(state=State.FINISHED)
        if self._pulse is not None:
            self._update(beats=self._pulse.beats, progress=self._pulse.progress)
            self._pulse.beats_elsewhere = self.order.beats

    def _obey(self, order: Order) -> None:
        supervisor, name = self._supervisor, self._worker.name
        if order.round != self._report.round:
            supervisor.remove(name)
            self._pulse = None
            self._update(round=order.round, state=State.STARTING, cause="", beats=0)
        if self._report.state == State.STARTING and supervisor.is_ready():
            self._update(state=State.READY)
        elif self._report.state == State.READY and order.meeting:
            variables = {**self._worker.environment, **_meeting_variables(*order.meeting)}
            spec = dataclasses.replace(self._worker, environment=variables, on_failure=self._failed)
            supervisor.add(spec, restart_cause=order.cause and f"began again, as {order.cause}")
            self._update(state=State.WORKING)

    def _failed(self, cause: str) -> None:
        name = self._worker.name
        story = f"{self._supervisor.label(name)} {cause}"
        self._update(state=State.FAILED, cause=story_with_log(story, self._supervisor.log_of(name)))

    def _update(self, **fields: object) -> None:
        self._report = self._report._replace(**fields)  # type: ignore[arg-type]


def _meeting_variables(host: str, port: int) -> dict[str, str]:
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
