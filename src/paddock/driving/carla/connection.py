"""A process's one connection to CARLA: its town, its clock, its traffic manager and its actors.

When the server is lost, the client's objects may block or abort even as they are freed. So any
failed call ends the process on the spot, and the supervisor replaces both.
"""

import atexit
import contextlib
import functools
import gzip
import math
import os
import sys
import tempfile
import time
import traceback
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import carla
import numpy as np
from defusedxml.ElementTree import fromstring, tostring

from paddock.driving.carla.server import Link
from paddock.driving.maps.town import Surface
from paddock.driving.routes.stage import Stage
from paddock.errors import InputError, PaddockError
from paddock.runtime import heartbeat
from paddock.store.locks import lock

_PHYSICS_STEP_S = 0.01
_LONGEST_GREETING_S = 10.0
# The leaderboard's. With CARLA's 3 km, a large town loads most of its tiles for every route.
_STREAMING_M = 650.0
# A tick that follows the last one at once can deadlock the traffic manager (CARLA's issue 9172).
_BREATH_S = 0.002
_SPOT_CHECKS, _SAME_ROAD_M, _LEAST_AGREEMENT = 40, 1.0, 0.9


@contextlib.contextmanager
def leaving_on_failure() -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        traceback.print_exc()
        print(f"CARLA failed: {error}", file=sys.stderr, flush=True)
        if "time-out" in str(error):
            heartbeat.report_fault(heartbeat.Fault.TIMEOUT)
        os._exit(1)


@functools.cache
def connect(tick_s: float) -> "Connection":
    """Every tick steps all of a process's traffic managers, so it can have only one server."""
    connection = Connection(Link.given(), tick_s)
    atexit.register(connection.close)
    return connection


class Connection:
    def __init__(self, link: Link, tick_s: float) -> None:
        self._link, self.tick_s, self.image_timeout_s = link, tick_s, link.image_timeout_s
        self.client, self.version = _greet(link)
        self._timeout_s = link.loading_timeout_s
        self.world = self.client.get_world()
        self._settings_before = self.world.get_settings()
        settings = self.world.get_settings()
        settings.synchronous_mode, settings.fixed_delta_seconds = True, tick_s
        settings.substepping, settings.max_substep_delta_time = True, _PHYSICS_STEP_S
        settings.max_substeps, settings.no_rendering_mode = 10, not link.renders
        self.world.apply_settings(settings)
        self.stage: Stage | None = None
        self._traffic_manager: Any = None
        self.sensors: list[Any] = []
        self.actor_ids: set[int] = set()
        """Of all that this client has spawned, but for the sensors."""

    def enter(self, stage: Stage) -> bool:
        """Returns whether its town had to be loaded, which also clears what others have left."""
        if self.stage and self.stage.opendrive == stage.opendrive:
            return False
        self.clear()
        self._end_traffic_manager()
        with self.loading():
            own = {name.rpartition("/")[2] for name in self.client.get_available_maps()}
            is_own = stage.town_name in own
            with contextlib.nullcontext() if is_own else self._turn_to_generate(stage):
                self.world = (
                    self.client.load_world(stage.town_name, reset_settings=False)
                    if is_own
                    else self._generate(stage)
                )
                servers_map = self.world.get_map()
            _require_same_roads(servers_map, stage)
            settings = self.world.get_settings()  # Loading a town resets these two.
            settings.tile_stream_distance = settings.actor_active_distance = _STREAMING_M
            self.world.apply_settings(settings)
            self.tick()
        self.stage = stage
        return True

    @contextlib.contextmanager
    def loading(self) -> Iterator[None]:
        """Calls within it have as long as a server has to start."""
        self._set_timeout(self._link.loading_timeout_s)
        with heartbeat.loading():
            yield
        self._set_timeout(self._link.step_timeout_s * heartbeat.patience())

    def _set_timeout(self, timeout_s: float) -> None:
        self._timeout_s = timeout_s
        self.client.set_timeout(timeout_s)

    def _turn_to_generate(self, stage: Stage) -> contextlib.AbstractContextManager[None]:
        """A server writes the town to one file in its install, and reads that for `get_map`."""
        if not (install := self._link.install):
            return lock(Path(tempfile.gettempdir(), f"paddock-generating-{os.getuid()}"), math.inf)
        if not os.access(install, os.W_OK):
            raise InputError(
                f"CARLA has no {stage.town_name}, and to generate it must write in {install}. "
                "Make that writable, or choose CARLA's own towns."
            )
        return lock(Path(install), math.inf)

    def _generate(self, stage: Stage) -> Any:
        path = stage.opendrive
        assert path is not None
        with gzip.open(path) if path.suffix == ".gz" else path.open("rb") as file:
            text = tostring(fromstring(file.read()), encoding="unicode")
        parameters = carla.OpendriveGenerationParameters()
        parameters.wall_height = 0.0  # paddock's referee judges who leaves the road.
        parameters.enable_pedestrian_navigation = False
        return self.client.generate_opendrive_world(text, parameters, reset_settings=False)

    @property
    def traffic_manager(self) -> Any:
        """It starts at the first use, as it listens on every interface."""
        if self._traffic_manager is None:
            self._traffic_manager = self.client.get_trafficmanager(self._link.traffic_manager_port)
            self._traffic_manager.set_synchronous_mode(True)
        return self._traffic_manager

    def tick(self) -> Any:
        """Returns the snapshot of the new frame."""
        if self._traffic_manager:
            time.sleep(_BREATH_S)
        self.world.tick(self._timeout_s)
        heartbeat.beat()
        return self.world.get_snapshot()

    def spawn(self, commands: Sequence[Any]) -> list[int]:
        """The new ids, with 0 where there was no room."""
        replies = self.client.apply_batch_sync(commands) if commands else []
        ids = [0 if reply.error else reply.actor_id for reply in replies]
        self.actor_ids.update(filter(None, ids))
        return ids

    def destroy(self, ids: Sequence[int]) -> None:
        if ids:
            self.client.apply_batch_sync([carla.command.DestroyActor(each) for each in ids])
            self.actor_ids.difference_update(ids)

    def clear(self) -> None:
        """Sensors go before what they are attached to, and autopilots before their vehicles."""
        if not (self.sensors or self.actor_ids):
            return
        for sensor in self.sensors:
            sensor.stop()
        if self._traffic_manager:
            port = self._link.traffic_manager_port
            cars = self.world.get_actors(sorted(self.actor_ids)).filter("vehicle.*")
            self.client.apply_batch_sync(
                [carla.command.SetAutopilot(car.id, False, port) for car in cars]
            )
        self.destroy([*(each.id for each in self.sensors), *sorted(self.actor_ids, reverse=True)])
        self.sensors.clear()
        self.tick()

    def _end_traffic_manager(self) -> None:
        if self._traffic_manager:
            self._traffic_manager.set_synchronous_mode(False)
            self._traffic_manager.shut_down()
            self._traffic_manager = None

    @leaving_on_failure()
    def close(self) -> None:
        self.clear()
        self._end_traffic_manager()
        # Whatever a killed client left, the server must not go on waiting for a tick.
        self._settings_before.synchronous_mode = False
        self.world.apply_settings(self._settings_before)


def _greet(link: Link) -> tuple[Any, str]:
    """Versions are compared first, as any other call to another version crashes the client."""
    patience_s = 1.0
    while True:
        client = carla.Client(link.host, link.port, 2)  # One that has failed never works again.
        client.set_timeout(patience_s)
        try:
            theirs, ours = client.get_server_version(), client.get_client_version()
        except RuntimeError:
            print(f"No answer from CARLA at {link.host}:{link.port} yet.")
            patience_s = min(2 * patience_s, _LONGEST_GREETING_S)
            continue
        if _release(theirs) != _release(ours) and theirs != link.accepted_version:
            raise PaddockError(
                f"The CARLA server at {link.host}:{link.port} is version {theirs}, but the client "
                f"is {ours}. Run a {ours} server, or install that server's client. "
                "If both are builds of one source, name the server's in site.carla.accept_version."
            )
        client.set_timeout(link.loading_timeout_s)
        return client, ours


def _release(version: str) -> str:
    """A build from source adds to it, as in 0.9.16-dirty."""
    return version.partition("-")[0]


def _require_same_roads(servers_map: Any, stage: Stage) -> None:
    points = stage.town.points[stage.town.points["surface"] == Surface.DRIVING]
    agreements = []
    for point in points[:: max(len(points) // _SPOT_CHECKS, 1)]:
        place = carla.Location(*(float(point[axis]) for axis in "xyz"))
        nearest = servers_map.get_waypoint(place, lane_type=carla.LaneType.Any)
        agreements.append(
            bool(nearest) and nearest.transform.location.distance(place) < _SAME_ROAD_M
        )
    if np.mean(agreements) < _LEAST_AGREEMENT:
        raise InputError(
            f"The CARLA server's {stage.town_name} has other roads than paddock's. Set "
            "site.towns_folder to the server's install, or rename your own town's file."
        )
