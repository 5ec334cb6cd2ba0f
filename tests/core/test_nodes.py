"""A job on two nodes, which here are two supervisors on loopback."""

import contextlib
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from helpers import events, processes_in, wait_until

from paddock.config.settings import SiteSettings
from paddock.errors import PaddockError
from paddock.runtime.hub import work_across_nodes
from paddock.runtime.reservations import Reservations
from paddock.runtime.wire import Line, Order, Report, parse_address, read_secret
from paddock.store.steps import Step

IDLE = "signal.pause()"


@pytest.fixture
def plan(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    [port] = (reservations := Reservations()).ports(1)

    def step_of(first, second, **site):
        site = {"nodes": 2, "rendezvous": f"127.0.0.1:{port}", "stop_timeout_s": 0.5, **site}
        step = Step.plan(
            Path("results/store/train"),
            {"rounds": [first, second]},
            experiment_folder=Path("results/Toy"),
            site=SiteSettings.parse(site),
            details={"launch_workers": "toy_nodes:launch_workers"},
        )
        step.experiment_folder.mkdir(parents=True)
        step.save()
        return step

    yield step_of
    reservations.release()


@contextlib.contextmanager
def second_node(step):
    arguments = [step.experiment_folder, "1", step.site.rendezvous, "1"]
    command = [sys.executable, "-m", "paddock.runtime.member", *arguments]
    with subprocess.Popen(command) as node:
        try:
            yield node
        finally:
            node.kill()


def restarted(step):
    return sorted(each["process"] for each in events(step.experiment_folder, "restarted"))


def test_when_one_worker_fails_all_start_again_and_the_simulators_stay(plan):
    step = plan([IDLE, "pass"], ["sys.exit(3)", "pass"])
    with second_node(step) as node:
        work_across_nodes(step)
        assert node.wait(10) == 0
    assert restarted(step) == ["node-0/learner", "node-1/learner"]
    causes = {each["cause"] for each in events(step.experiment_folder, "restarted")}
    assert causes == {"began again, as node-1/learner exited with status 3"}
    assert len(events(step.experiment_folder, "started", "node-1/simulator")) == 1


def test_waiting_for_a_slow_node_is_no_freeze(plan):
    slow = "for _ in range(50): heartbeat.beat(); time.sleep(0.05)\n(folder / 'late').touch()"
    step = plan(["wait_for('late')"], [slow], freeze_timeout_s=1.5)
    with second_node(step):
        work_across_nodes(step)
    assert not restarted(step)


@pytest.mark.parametrize(
    ("fault", "told", "restarts"),
    [
        ("sys.exit('No fuel')", r"(?s)node-1/learner exited.*1 restarts.*No fuel", 2),
        ("raise InputError('Bad route')", "node-1/learner cannot go on. Bad route", 0),
    ],
)
def test_one_nodes_error_ends_the_job_on_all(plan, tmp_path, fault, told, restarts):
    step = plan([IDLE], [fault], restarts=1)
    with second_node(step) as node:
        with pytest.raises(PaddockError, match=told):
            work_across_nodes(step)
        assert node.wait(10) == 1
    assert len(restarted(step)) == restarts
    wait_until(lambda: len(processes_in(tmp_path)) == 1, timeout_s=5)  # That is this test.


def answer_to(address, message):
    with socket.create_connection(address) as connection:
        connection.sendall(message) if isinstance(message, bytes) else Line(connection).send(
            message
        )
        connection.settimeout(10)
        return connection.makefile().readline()


def test_strangers_are_refused_and_an_absent_node_is_named(plan):
    step = plan([IDLE], [IDLE], startup_timeout_s=4)
    with ThreadPoolExecutor() as threads:
        job = threads.submit(work_across_nodes, step)
        wait_until(lambda: events(step.experiment_folder, "started"))
        address, secret = parse_address(step.site.rendezvous), read_secret(step.experiment_folder)
        assert "another run" in answer_to(address, Report("guess", 1))
        assert "no node 2" in answer_to(address, Report(secret, 2))
        assert answer_to(address, b"GET / HTTP/1.1\n") == ""
        assert "another run" in answer_to(address, Order("wrong", 1))
        with pytest.raises(PaddockError, match=r"Node 1 has been absent.*paddock join Toy"):
            job.result(30)
