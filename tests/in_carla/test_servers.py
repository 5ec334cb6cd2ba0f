"""Starting CARLA's servers, and what happens when one fails."""

import contextlib
import os
import signal
import subprocess

import numpy as np
import pytest
from carla_helpers import STAND_IN, misbehave, port_of, stand_in
from helpers import events, family_of, supervisor_in, wait_until, wait_until_gone, watched
from pools import SteppedPool

from paddock.config.settings import SiteSettings
from paddock.driving.carla.one_off_client import call_with_carla
from paddock.driving.carla.server import SERVE, require_carla, server_spec
from paddock.envs.launch import add_workers
from paddock.envs.settings import ChunkSpec
from paddock.errors import InputError, PaddockError
from paddock.runtime.reservations import Reservations
from paddock.runtime.spec import is_listening

soak = pytest.mark.soak


@contextlib.contextmanager
def fleet(folder, stage, carla, servers=2, vehicles=0, **site):
    """Gives a supervisor, and a pool of worlds that have begun."""
    arguments = {"autoreset_mode": "SameStep", "carla": {}, "walkers": 1, "vehicles": vehicles}
    chunks = [
        ChunkSpec(
            factory="paddock.driving.env:DrivingVectorEnv",
            arguments={**arguments, "town": [each]},
            server=SERVE,
        )
        for each in (stage if isinstance(stage, list) else [stage] * servers)
    ]
    with supervisor_in(folder, carla=carla, **{"freeze_timeout_s": 4, **site}) as supervisor:
        addresses = add_workers(supervisor, chunks, cores=1)
        supervisor.wait_until_ready()
        pool = watched(supervisor, lambda: SteppedPool.connect(addresses))
        watched(supervisor, lambda: pool.reset(seed=0))
        yield supervisor, pool


def drive(supervisor, pool, steps=3):
    """Which worlds were terminated, and which truncated."""
    actions = np.tile([0.0, 0.3], (pool.num_envs, 1))
    ends = watched(supervisor, lambda: [pool.step(actions)[2:4] for _ in range(steps)])
    return np.any(ends, axis=0).tolist()


def stage_a_failure(folder, stage, fault, vehicles):
    with fleet(folder, stage, stand_in(), vehicles=vehicles) as (supervisor, pool):
        drive(supervisor, pool)
        pair = [events(folder, "started", name)[0]["pid"] for name in ("carla-1", "simulator-1")]
        family = [pid for each in pair for pid in family_of(each)]
        if isinstance(fault, str):
            misbehave(port_of(folder, "carla-1"), fault)
        else:
            os.kill(pair[1], fault)
        assert drive(supervisor, pool) == [[False, False], [False, True]]
        assert drive(supervisor, pool) == [[False, False], [False, False]]
        wait_until_gone(family)
    assert [each["process"] for each in events(folder, "restarted")] == ["carla-1", "simulator-1"]


@pytest.mark.parametrize(
    "fault",
    [
        "crash",
        pytest.param("drop_frames", marks=soak),
        pytest.param("freeze", marks=soak),
        pytest.param("crash_mid_tick", marks=soak),
        pytest.param("freeze_in_batch", marks=soak),
        pytest.param(signal.SIGABRT, marks=soak, id="the client aborts"),
    ],
)
def test_a_failed_server_is_replaced_with_its_client_alone(tmp_path, stage_of, fault):
    stage_a_failure(tmp_path, stage_of("Hazel", count=2, length_m=100), fault, vehicles=0)


@soak
@pytest.mark.own_network
@pytest.mark.parametrize(
    "fault",
    ["crash", "freeze", "refuse_traffic_manager", pytest.param(signal.SIGSTOP, id="a tick hangs")],
)
def test_the_same_with_a_traffic_manager(tmp_path, stage_of, fault):
    stage_a_failure(tmp_path, stage_of("Hazel", count=2, length_m=100), fault, vehicles=3)


def test_another_version_is_named_and_not_retried(tmp_path):
    site = SiteSettings(carla=stand_in("-version=0.9.15", "-start-after=1"))
    with pytest.raises(PaddockError, match=r"version 0\.9\.15, but the client is 0\.9\.16"):
        call_with_carla(site, "paddock.driving.carla.test_drive:drive", False)


def test_a_server_that_refuses_root_is_named_and_not_retried(tmp_path, stage_of):
    stage = stage_of("Hazel", count=1, length_m=100)
    with (
        pytest.raises(PaddockError, match="Unreal does not run as root"),
        fleet(tmp_path, stage, stand_in("-as-root"), servers=1),
    ):
        pass
    assert not events(tmp_path, "restarted")


def test_the_hero_may_wait_for_a_large_towns_tiles(tmp_path, stage_of):
    """It takes longer than a step may. With CARLA's own distance, longer than a start may too."""
    stage, carla = stage_of("Hazel", count=1, length_m=100), stand_in("-tiles=4.5")
    with fleet(tmp_path, stage, carla, servers=1, startup_timeout_s=20) as running:
        assert drive(*running) == [[False], [False]]
    assert not events(tmp_path, "restarted")


@soak
def test_a_server_that_starts_too_slowly_is_given_up_with_its_log(tmp_path, stage_of):
    stage, carla = stage_of("Hazel", count=1, length_m=100), stand_in("-start-after=600")
    with (
        pytest.raises(PaddockError, match=r"(?s)carla-0 gave no answer.*-carla-rpc-port"),
        fleet(tmp_path, stage, carla, servers=1, startup_timeout_s=3, restarts=1),
    ):
        pass
    assert not events(tmp_path, process="simulator-0")


@soak
def test_servers_of_one_install_generate_towns_in_turn(tmp_path, stage_of):
    stages = [stage_of(town, count=1, length_m=100) for town in ("Hazel", "Alder")]
    with fleet(tmp_path, stages, stand_in(f"-shared={tmp_path}/OpenDriveMap.xodr")) as running:
        assert drive(*running) == [[False, False], [False, False]]


@soak
def test_routes_with_no_room_for_the_ego_are_set_aside(tmp_path, stage_of):
    stage = stage_of("Hazel", count=2, length_m=100)
    with fleet(tmp_path, stage, stand_in(), servers=1) as (supervisor, pool):
        misbehave(port_of(tmp_path, "carla-0"), "no_room")
        with pytest.raises(PaddockError, match="Every route of Hazel"):
            watched(supervisor, lambda: pool.reset(seed=1))
    assert len(events(tmp_path, "route_set_aside")) == 2


@contextlib.contextmanager
def users_server(port, log_file):
    command = [STAND_IN / "CarlaUE4.sh", f"-carla-rpc-port={port}"]
    with (
        log_file.open("a") as log,
        subprocess.Popen(command, stdout=log, start_new_session=True) as server,
    ):
        try:
            wait_until(lambda: is_listening(port))
            yield server
        finally:
            os.killpg(server.pid, signal.SIGKILL)


@soak
def test_the_users_server_may_thaw_or_be_restarted_and_is_left_running(tmp_path, stage_of):
    stage, log = stage_of("Hazel", count=2, length_m=100), tmp_path / "server.log"
    port = (reservations := Reservations()).ports(2)[0]
    carla = {"addresses": [f"127.0.0.1:{port}"]}
    with pytest.raises(InputError, match="no server listens"), fleet(tmp_path, stage, carla, 1):
        pass
    with contextlib.ExitStack() as servers:
        server = servers.enter_context(users_server(port, log))
        with fleet(tmp_path, stage, carla, servers=1) as (supervisor, pool):
            with pytest.raises(InputError, match="is in use"):
                call_with_carla(SiteSettings(carla=carla), "builtins:print")
            os.killpg(server.pid, signal.SIGSTOP)
            pool.send(np.zeros((1, 2)))
            os.killpg(server.pid, signal.SIGCONT)
            assert not watched(supervisor, lambda: pool.finish_step(pool.whole)).truncated.any()

            servers.close()
            server = servers.enter_context(users_server(port, log))
            assert drive(supervisor, pool) == [[False], [True]]
        assert server.poll() is None and log.read_text().endswith("synchronous False\n")
    assert [each["process"] for each in events(tmp_path, "restarted")] == ["simulator-0"]
    reservations.release()


@pytest.mark.parametrize(
    ("engine", "render", "flag"),
    [
        (None, False, "-nullrhi"),
        (None, True, "-graphicsadapter=5"),
        ("apptainer", True, "-graphicsadapter=5"),
        ("docker", True, "-graphicsadapter=0"),
    ],
)
def test_a_server_gets_a_gpu_only_to_render(engine, render, flag):
    site = SiteSettings(
        carla={"render": render, "graphics_adapters": {2: 5}},
        containers={"carla": engine and {"engine": engine, "image": "carlasim/carla:0.9.16"}},
    )
    spec = server_spec(site, "carla-0", [2000, 2001, 2002], ["2"] * render)
    assert [each for each in spec.argv if each.startswith(("-null", "-graphics"))] == [flag]
    assert engine != "apptainer" or "--nv" in spec.container.flags
    assert spec.argv[:3] == ["bash", "CarlaUE4.sh", "-carla-rpc-port=2000"]


@pytest.mark.parametrize(
    ("carla", "told"),
    [
        ({}, "does not know where CARLA is"),
        ({"folder": "."}, "has no CarlaUE4.sh"),
        ({"addresses": ["localhost:2000"]}, "is 2, but site.carla.addresses has only 1"),
    ],
)
def test_a_missing_carla_is_found_before_anything_starts(carla, told):
    with pytest.raises(InputError, match=told):
        require_carla(SiteSettings(carla=carla), servers=2)
