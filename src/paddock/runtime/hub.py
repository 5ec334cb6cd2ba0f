"""One job on several nodes, each with a supervisor of its own.

A node heals its simulators alone. But the workers, such as a learner's ranks, can only start
together. So they work in rounds: when one fails, or a node is lost, the hub has all stop, waits
until every node is ready, and begins the next.
"""

import contextlib
import ipaddress
import logging
import secrets
import socket
import sys
import time
from collections.abc import Sequence
from typing import Self

from paddock.errors import InputError, PaddockError
from paddock.runtime import slurm
from paddock.runtime.budget import RestartBudget
from paddock.runtime.heartbeat import BRIEFING_VARIABLE
from paddock.runtime.progress import ProgressDisplay
from paddock.runtime.spec import ProcessSpec
from paddock.runtime.supervisor import Supervisor
from paddock.runtime.wire import DONE, Line, Order, Report, State, make_secret, parse_address
from paddock.store.steps import Step

log = logging.getLogger(__name__)
RENDEZVOUS_PORTS = 2
"""How many are free on the first node, from the rendezvous's port on."""
_MEMBER = "paddock.runtime.member"
# Connections that have not yet said who they are: more than there can be nodes.
_MOST_STRANGERS = 600


def work_across_nodes(step: Step) -> None:
    """Under SLURM this starts every node's supervisor, and otherwise only the first's."""
    site, cores, name = step.site, step.cores, step.experiment_folder.name
    # Not `supervisor_for`: modules and the scratch folder are for each node to find.
    with Supervisor(step.folder, step.events_file, site) as supervisor:
        own_port, rendezvous_port, *_ = supervisor.reservations.ports(1 + RENDEZVOUS_PORTS)
        starters: Sequence[Sequence[str]] = [[]]
        if step.is_submitted:
            nodes = slurm.allocated_nodes()
            address = f"{slurm.address_of(nodes[0])}:{own_port}"
            starters = [slurm.on_node(node, cores) for node in nodes]
        elif site.rendezvous:
            address = site.rendezvous
            log.info("On each other node, with its number: %s", _join_command(name, address))
        else:
            raise InputError(
                f"Setting 'site.nodes' is {site.nodes}. Use --profile slurm, or set "
                "site.rendezvous to HOST:PORT of this machine."
            )
        for node, starter in enumerate(starters):
            # The heartbeat is in this machine's memory, so the hub keeps it for the node.
            member = ["env", "-u", BRIEFING_VARIABLE, sys.executable, "-m", _MEMBER]
            argv = [*starter, *member, str(step.experiment_folder), str(node), address, str(cores)]
            supervisor.add(
                ProcessSpec(f"node-{node}", argv, slurm.client_variables(), has_heartbeat=True)
            )

        display = ProgressDisplay(step)
        with Hub(step, address, rendezvous_port, started=len(starters)) as hub:

            def is_done() -> bool:
                display.show_if_due()
                hub.look()
                for node in hub.reports:
                    if heartbeat := supervisor.heartbeat_of(f"node-{node}"):
                        heartbeat.beats, heartbeat.progress = (
                            heartbeat.beats + 1,
                            max(hub.progress, 0),
                        )
                return hub.is_done

            supervisor.wait_until(is_done)
        display.show()


def _join_command(name: str, address: str, node: object = "N") -> str:
    return f"paddock join {name} --node-id {node} --rendezvous {address}"


class Hub:
    """The first `started` nodes have a supervisor to bring them back. The rest need a person."""

    def __init__(self, step: Step, address: str, rendezvous_port: int, started: int) -> None:
        self._step, self._site, self._address = step, step.site, address
        self._rendezvous_port, self._started = rendezvous_port, started
        self._secret = make_secret(step.experiment_folder)
        self._order = Order(step.folder.name)
        self._budget = RestartBudget(self._site.restarts)
        self._lines: dict[int, Line] = {}
        self._strangers: list[Line] = []
        self._due_s, self._complete_s = 0.0, time.monotonic()
        self.reports: dict[int, Report] = {}
        """The latest of each node that is present."""
        self.progress, self.is_done = -1, False

    def __enter__(self) -> Self:
        host, port = parse_address(self._address)
        try:
            ipaddress.ip_address(host)
        except ValueError:
            # A machine's own name often means loopback to itself, so listen everywhere.
            host = host if host == "localhost" else ""
        try:
            self._listener = socket.create_server((host, port), backlog=_MOST_STRANGERS)
        except OSError as error:
            raise InputError(
                f"Cannot listen on {self._address}: {error}. Setting 'site.rendezvous' must name "
                "this machine, and a free port."
            ) from None
        self._listener.setblocking(False)
        return self

    def __exit__(self, *_: object) -> None:
        """Nodes get the time to save, since srun would answer a signal by killing them."""
        self._listener.close()
        self._order = self._order._replace(end=DONE if self.is_done else "The run has stopped.")
        deadline_s = time.monotonic() + self._site.stop_timeout_s + 2
        while self._lines and time.monotonic() < deadline_s:
            self._hear_nodes()
            time.sleep(0.02)
        for line in [*self._lines.values(), *self._strangers]:
            line.socket.close()

    def look(self) -> None:
        """Raises if the job cannot go on."""
        losses = [*self._hear_nodes(), *self._admit()]
        current = {n: each for n, each in self.reports.items() if each.round == self._order.round}
        self.progress = max([self.progress, *(each.progress for each in current.values())])
        self._order = self._order._replace(beats=sum(each.beats for each in current.values()))
        for report in self.reports.values():
            if report.state == State.HOPELESS:
                raise PaddockError(report.cause)
        failures = [each.cause for each in current.values() if each.state == State.FAILED]
        finished = sum(each.state == State.FINISHED for each in current.values())
        if self._order.rendezvous is None:
            self._begin_if_ready(current)
        elif finished == self._site.nodes or (finished and self._step.result_file.exists()):
            self.is_done = True
        elif losses or failures:
            self._end_round([*losses, *failures][0])

    def _begin_if_ready(self, current: dict[int, Report]) -> None:
        nodes, limit_s = self._site.nodes, self._site.startup_timeout_s
        absent = [node for node in range(self._started, nodes) if node not in self.reports]
        if not absent:
            self._complete_s = time.monotonic()
        elif time.monotonic() - self._complete_s > limit_s:
            command = _join_command(self._step.experiment_folder.name, self._address, absent[0])
            raise PaddockError(
                f"Node {absent[0]} has been absent for {limit_s:g} s (site.startup_timeout_s). "
                f"Repeat this command, and run there: {command}"
            )
        ready = sum(each.state == State.READY for each in current.values())
        if ready == nodes and time.monotonic() >= self._due_s:
            # The address by which another machine has reached this one is sure to be a real one.
            host = self._lines[nodes - 1].socket.getsockname()[0]
            self._order = self._order._replace(rendezvous=(host, self._rendezvous_port))

    def _end_round(self, cause: str) -> None:
        pause_s = self._budget.pause_after_failure_s(self.progress, "")
        if pause_s is None:
            headline, _, log_tail = cause.partition("\n")
            raise PaddockError(f"{headline}. {self._budget.why_spent}\n{log_tail}".strip())
        cause = cause.partition("\n")[0]
        log.warning("%s. Starting again on all nodes, once they are ready.", cause)
        self._order = Order(self._order.step, self._order.round + 1, cause)
        self._due_s, self._complete_s = time.monotonic() + pause_s, time.monotonic()

    def _hear_nodes(self) -> list[str]:
        """Returns what became of those that are gone."""
        # A node is silent while it waits for a process to save.
        limit_s, losses = self._site.freeze_timeout_s + self._site.stop_timeout_s, []
        for node, line in list(self._lines.items()):
            try:
                for report in line.receive(Report):
                    self.reports[node] = report
                    line.send(self._order)
                if line.silent_s > limit_s:
                    losses.append(self._drop(node, f"was silent for {limit_s:g} s"))
            except ConnectionError:
                if self.reports[node].state != State.HOPELESS or self._order.end:
                    losses.append(self._drop(node, "was lost"))
        return losses

    def _admit(self) -> list[str]:
        """Returns what became of nodes whose place a newcomer has taken."""
        with contextlib.suppress(BlockingIOError, ConnectionError):
            while len(self._strangers) < _MOST_STRANGERS:
                self._strangers.append(Line(self._listener.accept()[0]))
        losses = []
        for line in list(self._strangers):
            try:
                if not (reports := line.receive(Report)):
                    if line.silent_s > self._site.freeze_timeout_s:
                        raise ConnectionError
                    continue
                report = reports[0]
                if refusal := self._refusal(report):
                    line.send(Order("", end=refusal))
                    raise ConnectionError
                line.send(self._order)
            except ConnectionError:
                line.socket.close()
            else:
                if report.node in self._lines:
                    with contextlib.suppress(ConnectionError):
                        farewell = f"Another process has joined as node {report.node}."
                        self._lines[report.node].send(Order("", end=farewell))
                    losses.append(self._drop(report.node, "was started anew"))
                self._lines[report.node], self.reports[report.node] = line, report
            self._strangers.remove(line)
        return losses

    def _refusal(self, report: Report) -> str | None:
        if not secrets.compare_digest(ascii(report.secret), ascii(self._secret)):
            return "That is another run's address, or the nodes do not share the results folder."
        if report.node not in range(self._site.nodes):
            return f"The run has nodes 0 to {self._site.nodes - 1}, and no node {report.node}."
        return None

    def _drop(self, node: int, fate: str) -> str:
        self._lines.pop(node).socket.close()
        del self.reports[node]
        return f"node-{node} {fate}"
