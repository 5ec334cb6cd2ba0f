"""When a process is replaced, when it is left alone, and when the supervisor gives up."""

import itertools

import pytest
from helpers import events, python, supervisor_in

from paddock.runtime.process import ProcessFailed
from paddock.runtime.spec import ProcessSpec

HEARTBEAT = "import os, signal, time; from paddock.runtime import heartbeat\n"


def run(folder, code, **site):
    with supervisor_in(folder, **site) as supervisor:
        supervisor.add(ProcessSpec("simulator", python(HEARTBEAT + code), has_heartbeat=True))
        supervisor.wait_for("simulator")


def test_restarts_back_off_and_stop_with_the_whole_story(tmp_path):
    with pytest.raises(ProcessFailed) as failure:
        run(tmp_path, "raise OSError('no such map')", restarts=3)
    story = str(failure.value)
    assert story.startswith("simulator exited with status 1. 3 restarts brought no progress")
    assert str(tmp_path / "logs/simulator.log") in story
    assert "Traceback" in story and story.endswith("OSError: no such map")
    pairs = zip(events(tmp_path, "failed"), events(tmp_path, "restarted"), strict=True)
    _, second_s, third_s = (new["time"] - old["time"] for old, new in pairs)
    assert second_s >= 0.25 and third_s >= 0.75


@pytest.mark.parametrize(("progress", "restarts"), [("lives", 4), ("7", 1)])
def test_only_new_progress_renews_the_budget(tmp_path, progress, restarts):
    code = f"lives = heartbeat.briefing.restarts; heartbeat.report_progress(min({progress}, 3))\n"
    with pytest.raises(ProcessFailed, match="no progress"):
        run(tmp_path, code + "os._exit(1)", restarts=1)
    assert len(events(tmp_path, "restarted")) == restarts


def test_when_all_work_is_fatal_the_work_is_not_to_blame(tmp_path):
    code = """for route in range(1000):
    if not heartbeat.is_fatal(f"route {route}"):
        with heartbeat.working_on(f"route {route}"):
            os._exit(1)"""
    with pytest.raises(ProcessFailed, match=r"on route 2\. 5 restarts brought no progress"):
        run(tmp_path, code, restarts=2)


def test_the_debug_setting_stops_at_the_first_failure(tmp_path):
    with pytest.raises(ProcessFailed, match="killed by SIGABRT"):
        run(tmp_path, "heartbeat.report_progress(5); os.abort()", restarts=0)
    assert not events(tmp_path, "restarted")


def test_bad_input_is_not_retried(tmp_path):
    code = """from paddock.errors import InputError
with heartbeat.giving_up_if_hopeless():
    raise InputError("Town9.xodr is missing.")"""
    with pytest.raises(ProcessFailed, match=r"cannot go on\. Town9\.xodr is missing"):
        run(tmp_path, code)
    assert not events(tmp_path, "restarted")


def test_start_up_has_its_own_deadline(tmp_path):
    """Silence during start-up is no freeze, and waiting for a simulator does not count."""
    code = """time.sleep(1.2)
if not heartbeat.has_predecessor():
    signal.pause()
with heartbeat.waiting():
    time.sleep(3)"""
    run(tmp_path, code, freeze_timeout_s=1, startup_timeout_s=4)
    [restart] = events(tmp_path, "restarted")
    assert "no answer within 4 s" in restart["cause"]


def test_a_slow_process_is_left_alone(tmp_path):
    code = """heartbeat.report_progress(0)
for _ in range(4):
    time.sleep(0.4)
    heartbeat.beat()
with heartbeat.waiting():
    time.sleep(1.3)
heartbeat.report_leaving()
time.sleep(1.3)"""
    run(tmp_path, code, freeze_timeout_s=1)
    assert [each["event"] for each in events(tmp_path)] == ["started", "ready", "finished"]


def test_a_silent_process_that_computes_is_left_alone(tmp_path):
    code = """heartbeat.report_progress(0)
end_s = time.monotonic() + 2.5
while time.monotonic() < end_s:
    pass"""
    run(tmp_path, code, freeze_timeout_s=1)
    assert not events(tmp_path, "restarted")


def test_a_step_that_outlasts_the_limit_gets_longer_and_is_never_blamed(tmp_path):
    code = """heartbeat.report_progress(0)
def load_map():
    time.sleep(2.5)
assert not heartbeat.is_fatal("route 1")
with heartbeat.working_on("route 1"):
    load_map()"""
    run(tmp_path, code, freeze_timeout_s=1)
    causes = [each["cause"] for each in events(tmp_path, "restarted")]
    assert len(causes) == 2 and all("frozen" in e and "in load_map on route 1" in e for e in causes)


@pytest.mark.parametrize(
    "death", ["os.kill(os.getpid(), 9)", "os.kill(os.getpid(), 15)", "raise MemoryError"]
)
def test_a_kill_is_not_blamed_on_the_work(tmp_path, death):
    code = f"""assert not heartbeat.is_fatal("route 1")
with heartbeat.working_on("route 1"):
    if heartbeat.briefing.restarts < 3:
        {death}"""
    run(tmp_path, code)
    assert len(events(tmp_path, "restarted")) == 3


def test_starts_can_be_staggered(tmp_path):
    with supervisor_in(tmp_path, start_interval_s=0.4) as supervisor:
        for name in "abc":
            supervisor.add(ProcessSpec(name, ["sleep", "infinity"]))
        supervisor.wait_until_ready()
    times = [each["time"] for each in events(tmp_path, "started")]
    assert len(times) == 3
    assert all(later - earlier > 0.39 for earlier, later in itertools.pairwise(times))
