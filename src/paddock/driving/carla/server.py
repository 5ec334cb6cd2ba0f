"""Give a client its CARLA server: one that paddock starts, or the user's. Imports no client."""

import dataclasses
import functools
import importlib.util
import itertools
import json
import os
import socket
from pathlib import Path
from typing import NamedTuple, Self

from paddock.config.settings import SiteSettings
from paddock.errors import InputError
from paddock.runtime.gpus import reserve_gpus
from paddock.runtime.spec import ProcessSpec, is_listening
from paddock.runtime.supervisor import Supervisor
from paddock.runtime.wire import parse_address

SERVE, SERVE_IN_TURN = f"{__name__}:serve", f"{__name__}:serve_in_turn"
_VARIABLE = "PADDOCK_CARLA"
# Left alone, each server starts threads for every core of the machine.
_THREADS = ("-RPCThreads=2", "-StreamingThreads=2", "-SecondaryThreads=2")
_GET_SETTINGS = b"\x94\x00\x00\xb4get_episode_settings\x91\x91\xc2"  # In msgpack-rpc.
_ANSWER_WITHIN_S = 5.0
_REFUSALS = {
    "Refusing to run with the root privileges": "Unreal does not run as root. Start paddock as "
    "another user, or run the server in Docker, with site.containers.carla."
}


class Link(NamedTuple):
    """What a client is told of its server."""

    host: str
    port: int
    traffic_manager_port: int
    renders: bool
    step_timeout_s: float
    loading_timeout_s: float
    image_timeout_s: float
    accepted_version: str | None
    install: str | None
    """The folder in which the server keeps a town that it generates, if that is known."""

    @classmethod
    def given(cls) -> Self:
        return cls(*json.loads(os.environ[_VARIABLE]))

    @classmethod
    def of(cls, client: ProcessSpec) -> Self:
        """For one that `serve` has returned."""
        return cls(*json.loads(client.environment[_VARIABLE]))

    def answers(self) -> bool:
        """Whether the server's game thread replies to a call. A frozen one still accepts it."""
        try:
            with socket.create_connection((self.host, self.port), _ANSWER_WITHIN_S) as connection:
                connection.sendall(_GET_SETTINGS)
                return bool(connection.recv(1))
        except OSError:
            return False


def require_carla(site: SiteSettings, servers: int) -> None:
    """What can be told before anything is started."""
    containers = site.containers
    if not (containers.simulators or containers.evaluator or importlib.util.find_spec("carla")):
        raise InputError(
            "CARLA's client is not installed: `make .venv/with-carla`, or `pip install "
            "carla==0.9.16`. It needs x86-64, and Python 3.12 at most."
        )
    require_servers(site, servers)


def require_servers(site: SiteSettings, servers: int) -> None:
    carla = site.carla
    if carla.addresses:
        if len(carla.addresses) < servers:
            raise InputError(
                f"Setting 'carla.servers' is {servers}, but site.carla.addresses has only "
                f"{len(carla.addresses)}. Make them agree."
            )
        if site.nodes > 1:
            raise InputError("Several nodes cannot share site.carla.addresses. Unset either.")
    elif carla.folder:
        if not (carla.folder / carla.script).is_file():
            raise InputError(
                f"Setting 'site.carla.folder': {carla.folder} has no {carla.script}. Name the "
                "folder that CARLA was unpacked in."
            )
    elif not site.containers.carla:
        raise InputError(
            "paddock does not know where CARLA is. Set site.carla.folder to its install, "
            "site.containers.carla.image to its image, or site.carla.addresses to your own servers."
        )


def serve(supervisor: Supervisor, client: ProcessSpec, index: int) -> ProcessSpec:
    """For `runtime.supervised.add_server`. A server renders on its client's GPU, if it has one."""
    site = supervisor.site
    *ports, traffic_manager_port = supervisor.reservations.ports(4)
    if site.carla.addresses:
        host, port = _attach(supervisor, site.carla.addresses[index])
    else:
        host, port = "127.0.0.1", ports[0]
        gpus = list(client.gpus) if site.carla.render else []
        if site.carla.render and not gpus:
            gpus = reserve_gpus(site, supervisor.reservations, 1)
        server = server_spec(site, f"carla-{index}", ports, gpus)
        supervisor.add(server)
        client = dataclasses.replace(client, after=[server.name], together=server.together)
    # Its own time-outs come a little before the supervisor's, as they say more.
    timeouts_s = 0.9 * site.freeze_timeout_s, site.startup_timeout_s, site.carla.image_timeout_s
    carla = site.carla
    install = [carla.folder.absolute()] if carla.folder else []
    facts = carla.accept_version, next(map(str, install), None)
    link = Link(host, port, traffic_manager_port, carla.render, *timeouts_s, *facts)
    if (container := client.container) and not container.network:
        container = container.model_copy(update={"network": "host"})
    variables = {**client.environment, _VARIABLE: json.dumps(link)}
    paths = [*client.needs_paths, *install]
    return dataclasses.replace(
        client, environment=variables, container=container, needs_paths=paths
    )


def serve_in_turn(supervisor: Supervisor, client: ProcessSpec, index: int) -> ProcessSpec:
    """For one of many jobs. If the servers are the user's, it waits for any that is free."""
    if addresses := supervisor.site.carla.addresses:
        order = [(index + turn) % len(addresses) for turn in range(len(addresses))]

        def take_one() -> list[int]:
            free = (
                each for each in order if supervisor.reservations.take(f"turn {addresses[each]}")
            )
            return list(itertools.islice(free, 1))

        [index] = supervisor.wait_until(take_one)
    return serve(supervisor, client, index)


def _attach(supervisor: Supervisor, address: str) -> tuple[str, int]:
    host, port = parse_address(address)
    try:
        host = socket.gethostbyname(host)
    except OSError as error:
        raise InputError(f"Setting 'site.carla.addresses': cannot find {host}: {error}") from None
    if not supervisor.reservations.take(f"carla {host}:{port}"):
        raise InputError(
            f"Setting 'site.carla.addresses': {address} is in use, and only one client may tick a "
            "server. Wait for the other run, or name another server."
        )
    if not is_listening(port, host):
        raise InputError(
            f"Setting 'site.carla.addresses': no server listens on {address}. Start it first."
        )
    return host, port


def server_spec(site: SiteSettings, name: str, ports: list[int], gpus: list[str]) -> ProcessSpec:
    carla, container = site.carla, site.containers.carla
    roles = "rpc", "streaming", "secondary"
    flags = [f"-carla-{role}-port={port}" for role, port in zip(roles, ports, strict=True)]
    flags += ["-nosound", "-RenderOffScreen", *_THREADS]
    in_docker = container is not None and container.engine == "docker"
    if not carla.render:
        flags.append("-nullrhi")
    elif gpus:  # Vulkan ignores CUDA_VISIBLE_DEVICES, but Docker really hides the others.
        adapter = 0 if in_docker else carla.graphics_adapters.get(gpus[0], gpus[0])
        flags.append(f"-graphicsadapter={adapter}")
    if container and not in_docker:  # As CaRL starts its servers, even with -nullrhi.
        container = container.model_copy(update={"flags": (*container.flags, "--nv")})
    elif container and not (carla.folder or container.user):  # The image's own is that user's.
        container = container.model_copy(update={"user": "carla"})
    folder = carla.folder.absolute() if carla.folder else None
    return ProcessSpec(
        name,
        ["bash", str((folder or Path()) / carla.script), *flags, *carla.flags],
        {"NVIDIA_DRIVER_CAPABILITIES": "all"} if gpus else {},
        folder=folder,
        together=name,
        is_ready=functools.partial(is_listening, ports[0]),
        memory_cap_mb=site.simulator_memory_mb,
        container=container,
        needs_paths=[folder] if folder else [],
        gpus=gpus,
        ports=ports,
        refuses_root=True,
        hopeless=_REFUSALS,
    )
