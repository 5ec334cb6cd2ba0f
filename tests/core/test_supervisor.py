import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest
from helpers import is_running, wait_until

from paddock.supervisor.events import read_events
from paddock.supervisor.process import ProcessFailed
from paddock.supervisor.spec import ProcessSpec
from paddock.supervisor.supervisor import Supervisor

# Behind a wrapper that forwards no signal, it leaves its session and ignores SIGTERM.
STUBBORN = """
import os, signal, sys
os.setsid()
signal.signal(signal.SIGTERM, signal.SIG_IGN)
open(sys.argv[1], "w").write(str(os.getpid()))
signal.pause()
"""
OWNER = """
import signal, sys
from pathlib import Path
from paddock.supervisor.spec import ProcessSpec
from paddock.supervisor.supervisor import Supervisor
with Supervisor(Path("logs"), Path("events")) as supervisor:
    print(supervisor.private_folder, flush=True)
    supervisor.start(ProcessSpec("simulator", sys.argv[1:]))
    signal.pause()
"""


def python(code):
    return [sys.executable, "-c", code]


def stubborn(pid_file):
    return ["sh", "-c", '"$@" & wait', "sh", *python(STUBBORN), str(pid_file)]


def pid_in(pid_file):
    return int(wait_until(lambda: pid_file.exists() and pid_file.read_text()))


@pytest.fixture
def supervisor(tmp_path):
    return Supervisor(tmp_path / "logs", tmp_path / "events")


def test_a_process_has_its_own_log_and_events(supervisor, tmp_path):
    code = "import os, sys; print(os.getpid()); print(os.environ['WORD'], file=sys.stderr)"
    with supervisor:
        supervisor.start(ProcessSpec("talker", python(code), {"WORD": "$HOME; two words"}))
        supervisor.wait_for("talker")
    events = read_events(tmp_path / "events")
    assert (events[0]["event"], events[-1]["event"]) == ("started", "finished")
    assert (tmp_path / "logs/talker.log").read_text() == f"{events[0]['pid']}\n$HOME; two words\n"


def test_ready_means_that_the_probe_got_its_answer(supervisor, tmp_path):
    with supervisor:
        sign = tmp_path / "pid"
        supervisor.start(ProcessSpec("simulator", stubborn(sign), is_ready=sign.exists))
        supervisor.wait_until_ready()
        assert sign.exists()
        pid = pid_in(sign)
    assert not is_running(pid)
    events = [each["event"] for each in read_events(tmp_path / "events")]
    assert events == ["started", "ready", "stopped"]


@pytest.mark.parametrize(
    ("argv", "told"),
    [
        (python("raise OSError('no such map')"), r"(?s)status 1.*doomed\.log.*no such map"),
        (python("import os; os.abort()"), "SIGABRT"),
        (python("import signal; signal.pause()"), "no answer within 1 s"),
        (["no-such-program"], r"(?s)could not be started.*no-such-program"),
    ],
)
def test_a_failure_is_told_with_its_cause(supervisor, argv, told):
    with pytest.raises(ProcessFailed, match=told), supervisor:
        supervisor.start(ProcessSpec("doomed", argv, is_ready=lambda: False, startup_timeout_s=1))
        supervisor.wait_until_ready()


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM, signal.SIGINT], ids=str)
def test_nothing_outlives_the_supervisor_but_a_bystander_does(tmp_path, number):
    with (
        subprocess.Popen([*python(STUBBORN), tmp_path / "bystander"]) as bystander,
        subprocess.Popen(
            [*python(OWNER), *stubborn(tmp_path / "pid")], cwd=tmp_path, stdout=subprocess.PIPE
        ) as owner,
    ):
        try:
            private_folder = Path(owner.stdout.readline().decode().strip())
            pid = pid_in(tmp_path / "pid")
            family = [each.pid for each in psutil.Process(owner.pid).children(recursive=True)]
            assert pid in family
            owner.send_signal(number)
            wait_until(lambda: not any(map(is_running, family)), timeout_s=5)
            wait_until(lambda: not private_folder.exists(), timeout_s=5)
            assert bystander.poll() is None
        finally:
            bystander.kill()
            owner.kill()
