"""A pool carries on when a worker fails."""

import numpy as np
import psutil
import pytest
from gymnasium.utils.env_checker import data_equivalence
from helpers import events, is_running, python, supervisor_in, wait_until, watched
from pools import SteppedPool

from paddock.envs.gymnasium_chunk import gymnasium_chunks
from paddock.envs.launch import add_workers
from paddock.envs.settings import EnvSettings, PoolSettings
from paddock.files import atomic_write
from paddock.runtime.process import ProcessFailed
from paddock.runtime.spec import ProcessSpec

ACTIONS = np.random.default_rng(0).integers(2, size=(80, 8))


def chunks_of(name):
    return gymnasium_chunks(
        EnvSettings(id=f"faulty_envs:{name}-v0"), PoolSettings(envs=8, chunk_size=2)
    )


@pytest.fixture
def plant(tmp_path, monkeypatch):
    monkeypatch.setenv("FAULT_FILE", str(tmp_path / "fault"))

    def plant(fault):
        with atomic_write(tmp_path / "fault") as file:
            file.write(fault.encode())

    return plant


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ("exit", "exited with status 0"),
        ("exception", "exited with status 1"),
        ("abort", "SIGABRT"),
        ("deadlock", "frozen"),
        ("suspend", "frozen"),
        ("bloat", "past its cap of 200 MB"),
    ],
)
def test_a_failed_worker_is_replaced_alone_and_exactly(tmp_path, plant, fault, cause):
    calm = SteppedPool.in_process(chunks_of("Faulty"))
    calm.reset(seed=0)
    expected = list(map(calm.step, ACTIONS))

    def play():
        pool = SteppedPool.connect(addresses)
        pool.reset(seed=0)
        steps = list(map(pool.step, ACTIONS[:30]))
        plant(fault)
        steps.append(pool.step(ACTIONS[30]))
        wait_until(lambda: events(tmp_path, "restarted"))
        return [*steps, *map(pool.step, ACTIONS[31:])]

    limit = {"freeze_timeout_s": 1} if cause == "frozen" else {"simulator_memory_mb": 200}
    with supervisor_in(tmp_path, **limit) as supervisor:
        addresses = add_workers(supervisor, chunks_of("Faulty"), cores=2)
        supervisor.wait_until_ready()
        steps = watched(supervisor, play)
    assert data_equivalence(steps, expected, exact=True)
    [restart] = events(tmp_path, "restarted")
    assert cause in restart["cause"]


def test_replacements_are_forked_while_the_fork_server_lives_and_leave_nothing(tmp_path, plant):
    calm = SteppedPool.in_process(chunks_of("Faulty"))
    calm.reset(seed=0)

    def play():
        pool, steps, commands = SteppedPool.connect(addresses), [], []
        pool.reset(seed=0)
        for number, fault in enumerate(["abort", "exception", "deadlock", "exit"]):
            if fault == "exit":
                supervisor.fork_server.process.kill()
            plant(fault)
            steps += map(pool.step, ACTIONS[20 * number :][:20])
            restart = wait_until(lambda: events(tmp_path, "restarted")[number:])[0]  # noqa: B023
            commands.append(psutil.Process(restart["pid"]).cmdline()[2])
        return steps, commands

    with supervisor_in(tmp_path, freeze_timeout_s=1) as supervisor:
        addresses = add_workers(supervisor, chunks_of("Faulty"), cores=1, forks=True)
        supervisor.wait_until(lambda: supervisor.fork_server and supervisor.fork_server.is_ready())
        steps, commands = watched(supervisor, play)
    assert data_equivalence(steps, list(map(calm.step, ACTIONS)), exact=True)
    assert commands == ["paddock.runtime.fork_server"] * 3 + ["paddock.envs.worker"]
    restarts = events(tmp_path, "restarted")
    for each, cause in zip(restarts, ["SIGABRT", "status 1", "frozen", "status 0"], strict=True):
        assert cause in each["cause"] and not is_running(each["pid"])
    assert "Traceback" in supervisor.log_of("simulator-0").read_text()


@pytest.mark.parametrize("name", ["Unrepeatable", "SecretlyUnrepeatable"])
def test_episodes_that_cannot_be_restored_are_truncated(tmp_path, plant, name):
    def play():
        pool = SteppedPool.connect(addresses)
        pool.reset(seed=0)
        before = pool.step(ACTIONS[0])
        plant("abort")
        return before, pool.step(ACTIONS[1]), pool.step(ACTIONS[2]), pool.snapshot()

    with supervisor_in(tmp_path) as supervisor:
        addresses = add_workers(supervisor, chunks_of(name), cores=2)
        before, during, after, journals = watched(supervisor, play)
    _, rewards, terminated, truncated, infos = during
    [restart] = events(tmp_path, "restarted")
    lost = np.arange(8) // 2 % 2 == int(restart["process"][-1])
    assert truncated.tolist() == lost.tolist() and not terminated.any()
    assert rewards.tolist() == (~lost).tolist()
    np.testing.assert_array_equal(np.stack(infos["final_obs"][lost]), before[0][lost])
    assert not after[3].any()
    assert sum(journal.episodes_lost for journal in journals) == 4


def test_truncated_episodes_are_no_progress(tmp_path):
    code = """import sys
from pathlib import Path
from pools import SteppedPool
pool = SteppedPool.connect([Path(sys.argv[1])])
pool.reset(seed=0)
while True:
    pool.step([0] * 8)"""
    with supervisor_in(tmp_path, restarts=2) as supervisor:
        [address] = add_workers(supervisor, chunks_of("Doomed"), cores=1)
        supervisor.add(ProcessSpec("learner", [*python(code), str(address)]))
        with pytest.raises(ProcessFailed, match="2 restarts brought no progress"):
            supervisor.wait_until(lambda: len(events(tmp_path, "restarted")) > 5)
