"""Processes start, are logged, and leave nothing behind."""

import os
import re
import signal
import socket
import subprocess
from pathlib import Path

import psutil
import pytest
from helpers import (
    events,
    family_of,
    is_running,
    python,
    supervisor_in,
    wait_until,
    wait_until_gone,
)

from paddock.runtime import logs
from paddock.runtime.process import ProcessFailed
from paddock.runtime.reservations import Reservations
from paddock.runtime.spec import ProcessSpec

# Behind a wrapper that forwards no signal, it leaves its session, listens, and ignores SIGTERM.
STUBBORN = """
import os, signal, socket, sys
os.setsid()
signal.signal(signal.SIGTERM, signal.SIG_IGN)
listener = socket.create_server(("127.0.0.1", 0))
open(sys.argv[1], "w").write(f"{os.getpid()} {listener.getsockname()[1]}")
signal.pause()
"""
OWNER = """
import sys
from pathlib import Path
from helpers import supervisor_in
from paddock.runtime.spec import ProcessSpec
with supervisor_in(Path(), stop_timeout_s=0.2) as supervisor:
    print(supervisor.private_folder, supervisor.reservations.ports(3).start, flush=True)
    supervisor.add(ProcessSpec("simulator", sys.argv[1:]))
    supervisor.wait_until(lambda: False)
"""


def stubborn(sign):
    return ["sh", "-c", '"$@" & wait', "sh", *python(STUBBORN), str(sign)]


def pid_and_port(sign):
    return [int(word) for word in wait_until(lambda: sign.exists() and sign.read_text()).split()]


@pytest.fixture
def owner(tmp_path):
    """A supervisor in a process of its own, with a stubborn simulator."""
    command = ["env", "--default-signal", *python(OWNER), *stubborn(tmp_path / "sign")]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, text=True) as process:
        folder, first_port = process.stdout.readline().split()
        process.private_folder, process.first_port = Path(folder), int(first_port)
        yield process
        process.kill()


def test_a_process_has_its_own_log_and_events(tmp_path):
    code = "import os, sys; print(os.getpid()); print(os.environ['WORD'], file=sys.stderr)"
    with supervisor_in(tmp_path) as supervisor:
        supervisor.add(ProcessSpec("talker", python(code), {"WORD": "$HOME; two words"}))
        supervisor.wait_for("talker")
    first, *_, last = events(tmp_path)
    assert (first["event"], last["event"]) == ("started", "finished")
    assert (tmp_path / "logs/talker.log").read_text() == f"{first['pid']}\n$HOME; two words\n"


def test_ready_means_that_the_probe_got_its_answer(tmp_path):
    with supervisor_in(tmp_path, stop_timeout_s=0.2) as supervisor:
        sign = tmp_path / "sign"
        supervisor.add(ProcessSpec("simulator", stubborn(sign), is_ready=sign.exists))
        supervisor.wait_until_ready()
        assert sign.exists()
        pid, _ = pid_and_port(sign)
    assert not is_running(pid)
    assert [each["event"] for each in events(tmp_path)] == ["started", "ready", "stopped"]


def test_an_orphan_that_ends_leaves_no_zombie_while_the_process_runs(tmp_path):
    script = '(true & echo $! 0 > "$0"); exec tail -f /dev/null'
    with supervisor_in(tmp_path) as supervisor:
        supervisor.add(ProcessSpec("wrapper", ["sh", "-c", script, str(sign := tmp_path / "sign")]))
        supervisor.wait_until_ready()
        orphan, _ = pid_and_port(sign)
        wait_until(lambda: not psutil.pid_exists(orphan), timeout_s=10)
        assert is_running(events(tmp_path, "started")[0]["pid"])


def test_a_missing_program_is_named(tmp_path):
    told = r"(?s)could not be started.*no-such-program"
    with pytest.raises(ProcessFailed, match=told), supervisor_in(tmp_path) as supervisor:
        supervisor.add(ProcessSpec("simulator", ["no-such-program"]))
        supervisor.wait_until_ready()


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM, signal.SIGINT], ids=str)
def test_nothing_outlives_the_supervisor_but_a_bystander_does(tmp_path, owner, number):
    with subprocess.Popen([*python(STUBBORN), tmp_path / "bystander"]) as bystander:
        try:
            pid, port = pid_and_port(tmp_path / "sign")
            family = family_of(owner.pid)
            assert pid in family
            owner.send_signal(number)
            wait_until_gone(family)
            assert not owner.private_folder.exists()
            socket.create_server(("127.0.0.1", port)).close()
            assert bystander.poll() is None
        finally:
            bystander.kill()


def test_the_supervisor_does_the_duty_of_a_killed_reaper(tmp_path, owner):
    pid, _ = pid_and_port(tmp_path / "sign")
    [reaper] = psutil.Process(owner.pid).children()
    reaper.kill()
    wait_until_gone([pid])
    assert wait_until(lambda: events(tmp_path, "restarted"))


def test_the_next_run_ends_what_lost_both_supervisor_and_reaper(tmp_path, owner):
    pid, _ = pid_and_port(tmp_path / "sign")
    [reaper] = psutil.Process(owner.pid).children()
    owner.send_signal(signal.SIGSTOP)
    reaper.kill()
    owner.kill()
    with supervisor_in(tmp_path / "another step"):
        assert is_running(pid)
    with supervisor_in(tmp_path, stop_timeout_s=0.2):
        wait_until_gone([pid])


def test_a_flood_of_output_neither_blocks_nor_fills_the_disk(tmp_path):
    flood = f"head -c {5 * logs.LIMIT_BYTES} /dev/zero >&2; echo; echo the end"
    with supervisor_in(tmp_path) as supervisor:
        supervisor.add(ProcessSpec("flood", ["sh", "-c", flood]))
        supervisor.wait_for("flood")
    assert sum(map(os.path.getsize, (tmp_path / "logs").iterdir())) < 2.1 * logs.LIMIT_BYTES
    assert logs.tail(tmp_path / "logs/flood.log")[-1] == "the end"


def test_jobs_get_disjoint_ports_which_a_death_frees(tmp_path, owner):
    pid_and_port(tmp_path / "sign")
    reservations, theirs = Reservations(), range(owner.first_port, owner.first_port + 3)
    # With its inode, since any job on this machine may be the next to reserve the port.
    sockets = Path("/proc/net/unix")
    [reservation] = re.findall(rf" \d+ @paddock port {theirs[0]}\n", sockets.read_text())
    ours = reservations.ports(3)
    assert len({*ours, *theirs}) == 6
    reservations.release()
    with socket.create_server(("127.0.0.1", ours[1])):
        assert ours[1] not in reservations.ports(3)
    family = family_of(owner.pid)
    owner.kill()
    wait_until_gone(family)
    wait_until(lambda: reservation not in sockets.read_text())
    reservations.release()


def test_jobs_get_disjoint_gpu_slots():
    ids = [f"test-{os.getpid()}-{index}" for index in range(2)]
    jobs = [Reservations() for _ in range(5)]
    assert [job.gpu(ids, slots_per_gpu=2) for job in jobs] == [*ids, *ids, None]
    jobs[1].release()
    assert jobs[4].gpu(ids, slots_per_gpu=2) == ids[1]


def test_the_descriptors_of_256_worlds_fit_under_a_soft_limit_of_1024(tmp_path):
    """Each world has three ports, and a server and a client. Only the last world's are started."""
    code = f"""import resource, socket
from pathlib import Path
from helpers import supervisor_in
from paddock.runtime.spec import ProcessSpec
resource.setrlimit(resource.RLIMIT_NOFILE, (1024, resource.getrlimit(resource.RLIMIT_NOFILE)[1]))
with supervisor_in(Path({str(tmp_path)!r}), restarts=0) as supervisor:
    ports = [supervisor.reservations.ports(3) for _ in range(256)]
    of_the_others = [socket.socket() for _ in range(255 * 6)]
    for name in ("server", "client"):
        supervisor.add(ProcessSpec(name, ["sleep", "0.2"]))
    supervisor.wait_for("server", "client")"""
    subprocess.run(python(code), check=True)
    assert len(events(tmp_path, "finished")) == 2
