"""Supervised processes in real containers, through Podman's Docker socket."""

import os
import signal
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

import psutil
import pytest
from carla_helpers import STAND_IN
from helpers import (
    digest_in,
    events,
    family_of,
    make_repository,
    python,
    samples_done,
    started,
    supervisor_in,
    wait_until,
)
from private_cluster import BARE_IMAGE, PYTHON_MOUNTS, in_containers

from paddock.config.settings import ContainerSettings, SiteSettings
from paddock.driving.carla.one_off_client import call_with_carla
from paddock.driving.routes.job import make_routes
from paddock.driving.routes.plan import plan_routes
from paddock.driving.settings import RouteSettings
from paddock.runtime.process import ProcessFailed
from paddock.runtime.spec import ProcessSpec

pytestmark = pytest.mark.cluster
BARE = ContainerSettings(image=BARE_IMAGE, python=sys.executable, mounts=PYTHON_MOUNTS)
OWNER = """
import sys
from pathlib import Path
from helpers import supervisor_in
from paddock.config.settings import ContainerSettings
from paddock.runtime.spec import ProcessSpec
stubborn = ["sh", "-c", "trap '' TERM; touch up; sleep infinity"]
container = ContainerSettings.model_validate_json(sys.argv[1])
with supervisor_in(Path(), stop_timeout_s=0.2) as supervisor:
    supervisor.add(ProcessSpec("simulator", stubborn, container=container))
    supervisor.wait_until(lambda: False)
"""


@pytest.fixture(autouse=True)
def no_container_remains(engine, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    yield
    wait_until(lambda: not engine.api.containers(all=True), timeout_s=5)


def container_of(engine, process):
    [container] = engine.containers.list(filters={"label": f"paddock.process={process}"})
    return container


@pytest.mark.parametrize(
    ("roles", "overrides"),
    [(["simulators"], ""), (["learner", "evaluator"], "algo.ranks=2")],
    ids=["simulators", "learner"],
)
def test_containers_change_no_bit_even_if_killed(engine, local_digest, tmp_path, roles, overrides):
    repository = make_repository(tmp_path / "my repository")
    results, victim = repository / "results/PPO_smoke", roles[0].replace("tors", "tor-0")
    site = f"{in_containers(*roles)} site.results_folder={tmp_path}/elsewhere"
    with started(repository, overrides=f"{overrides} {site}") as snakemake:
        snakemake.until(lambda: samples_done(results))
        container_of(engine, victim).kill()
        assert snakemake.wait(300) == 0, (repository / "output.txt").read_text()
    assert [each["process"] for each in events(results, "restarted")] == [victim]
    assert digest_in(repository) == local_digest(overrides)


def test_output_status_variables_user_and_mounts(tmp_path, tmp_path_factory, monkeypatch):
    (data := tmp_path_factory.mktemp("data")).chmod(0o777)
    (data / "fact").write_text("mounted")
    monkeypatch.setenv("PRIVATE", "not for containers")
    script = 'echo "$WORD$PRIVATE $(id -u) $(cat /data/fact)" >&2; touch /data/new || exit 7'
    mounts = [*PYTHON_MOUNTS, f"{data}:/data:ro"]
    container = ContainerSettings(image=BARE_IMAGE, mounts=mounts, user="1234")
    spec = ProcessSpec("talker", ["sh", "-c", script], {"WORD": "$HOME, a"}, container=container)
    tmp_path.chmod(0o755)
    told = r"(?s)exited with status 7.*\$HOME, a 1234 mounted.*Read-only"
    with pytest.raises(ProcessFailed, match=told), supervisor_in(tmp_path, restarts=0) as boss:
        boss.add(spec)
        boss.wait_for("talker")


def test_a_container_gets_the_time_to_save(tmp_path):
    script = "trap 'touch saved; exit' TERM; touch up; sleep infinity & wait"
    with supervisor_in(tmp_path, stop_timeout_s=30) as supervisor:
        argv, is_up = ["sh", "-c", script], (tmp_path / "up").exists
        supervisor.add(ProcessSpec("saver", argv, is_ready=is_up, container=BARE))
        supervisor.wait_until_ready()
    assert (tmp_path / "saved").stat().st_uid == os.getuid()


def test_ports_are_published_on_loopback_only(engine, tmp_path):
    def answers(host):
        try:
            with socket.create_connection((host, port), timeout=1) as connection:
                return connection.recv(2) == b"hi"
        except OSError:
            return False

    with supervisor_in(tmp_path, restarts=0) as supervisor:
        [port] = supervisor.reservations.ports(1)
        serve = python(
            f"import socket\nserver = socket.create_server(('', {port}))\n"
            "while True: server.accept()[0].sendall(b'hi')"
        )
        probe = {"is_ready": lambda: answers("127.0.0.1"), "ports": [port]}
        supervisor.add(ProcessSpec("server", serve, container=BARE, **probe))
        supervisor.wait_until_ready()
        assert not answers("127.0.0.2")
        [binding] = container_of(engine, "server").ports[f"{port}/tcp"]
        assert binding["HostIp"] == "127.0.0.1"


def test_a_container_that_outgrows_its_cap_is_ended(tmp_path):
    greedy = python("hoard = b'x' * 400 * 2**20")
    with (
        pytest.raises(ProcessFailed, match="status 137"),
        supervisor_in(tmp_path, restarts=0) as boss,
    ):
        boss.add(ProcessSpec("greedy", greedy, memory_cap_mb=200, container=BARE))
        boss.wait_for("greedy")


@pytest.mark.parametrize("victims", ["supervisor", "everything"])
def test_a_container_goes_away_after_kill_9(engine, tmp_path, victims):
    with subprocess.Popen([*python(OWNER), BARE.model_dump_json()]) as owner:
        try:
            wait_until((tmp_path / "up").exists)
            container = container_of(engine, "simulator")
            assert container.labels["paddock.log"] == str(tmp_path / "logs/simulator.log")
            family = family_of(owner.pid) if victims == "everything" else [owner.pid]
            for number in (signal.SIGSTOP, signal.SIGKILL):  # None may see another's end.
                for pid in family:
                    os.kill(pid, number)
        finally:
            owner.kill()
    wait_until(lambda: not engine.api.containers(all=True), timeout_s=5)
    assert not psutil.pid_exists(container.attrs["State"]["Pid"])


def test_a_missing_image_is_named_and_not_retried(tmp_path):
    absent = ContainerSettings(image="localhost/absent")
    told = "no image localhost/absent"
    with pytest.raises(ProcessFailed, match=told), supervisor_in(tmp_path) as supervisor:
        supervisor.add(ProcessSpec("simulator", ["true"], container=absent))
        supervisor.wait_for("simulator")
    assert not events(tmp_path, "restarted")


@pytest.fixture
def stand_in():
    """The server does not run as root, and so could not enter pytest's own folders."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o750)
        yield Path(folder)


def test_carla_runs_in_a_container_with_its_ports_on_loopback(stand_in, tmp_path, monkeypatch):
    pytest.importorskip("carla")
    script = f"'{sys.executable}' '{STAND_IN}/server.py' -host=0.0.0.0 \"$@\""
    (stand_in / "CarlaUE4.sh").write_text(script)
    monkeypatch.setenv("CARLA_CACHE_DIR", str(tmp_path / "cache"))
    container = {"image": BARE_IMAGE, "mounts": [*PYTHON_MOUNTS, f"{STAND_IN}:ro"]}
    site = SiteSettings(carla={"folder": stand_in}, containers={"carla": container})
    _, [routes] = plan_routes("train", ["Hazel"], RouteSettings(count=1, length_m=50), site)
    routes.save()
    make_routes(routes)
    nobody = {"vehicles": 0, "walkers": 0}
    [record] = call_with_carla(
        site, "carla_helpers:score", str(routes.folder), nobody, ["expert", 0]
    )
    assert record["status"] == "Perfect"
