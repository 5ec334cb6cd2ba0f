"""Stands in for a Docker or Podman container: it has the container's output, status and lifetime.

A container is no descendant of ours, so no reaper can end it. Instead its first process reads from
a connection that this one holds. However this one dies, that closes, and the container ends and
removes itself.
"""

import contextlib
import json
import os
import signal
import socket
import sys
from typing import Any

import docker
from docker.errors import APIError, DockerException, ImageNotFound
from docker.models.containers import Container
from docker.types import DeviceRequest, Mount
from docker.utils.socket import STDOUT, frames_iter

from paddock.errors import PaddockError
from paddock.runtime import heartbeat
from paddock.runtime.launchers import Recipe

# Each line of input names a signal. The program's output goes to stdout, and its status to stderr.
_KEEPER = """
exec 3<&0
"$@" </dev/null 2>&1 3<&- &
child=$!
(while read -r name; do kill -s "$name" $child; done; kill -s KILL $child) <&3 >/dev/null 2>&1 &
wait $child
echo $? >&2
"""
_NOBODY = 65534
_KILLED = 128 + signal.SIGKILL


def connect(image: str) -> docker.DockerClient:
    """To an engine that has `image`. It is never pulled, since jobs may have no network."""
    try:
        client = docker.from_env()
        client.images.get(image)
    except ImageNotFound:
        raise PaddockError(
            f"The container engine has no image {image}. Get it first, with `docker pull` or "
            "`docker build`."
        ) from None
    except APIError as error:
        raise PaddockError(f"Cannot look up the image {image}: {error.explanation}") from None
    except DockerException as error:
        raise PaddockError(
            f"No container engine answers at {os.getenv('DOCKER_HOST', '/var/run/docker.sock')}. "
            f"Start Docker or `podman system service`, and name its socket in DOCKER_HOST. {error}"
        ) from None
    return client


def options_for(recipe: Recipe, is_rootless: bool) -> dict[str, Any]:
    """The arguments of `containers.create`."""
    # A rootless engine shows its owner as root.
    owner = "0:0" if is_rootless else f"{os.getuid()}:{os.getgid()}"
    if recipe.refuses_root and owner.startswith("0:"):
        owner = f"{_NOBODY}:0"  # With the owner's group, which can usually read an install.
    # The image has no account for the owner, and libraries look for a name and a home.
    variables = {} if recipe.user else {"USER": "paddock", "HOME": "/tmp"}
    options: dict[str, Any] = {
        "image": recipe.image,
        "entrypoint": ["sh", "-c", _KEEPER, "paddock"],
        "command": list(recipe.argv),
        "environment": variables | {key: os.environ[f"INSIDE_{key}"] for key in recipe.variables},
        "working_dir": recipe.folder,
        "user": recipe.user or owner,
        "mounts": [Mount(to, source, "bind", read_only) for source, to, read_only in recipe.mounts],
        "network_mode": recipe.network,
        "labels": {
            "paddock.process": recipe.name,
            "paddock.log": recipe.log_file,
            "paddock.host": socket.gethostname(),
        },
        "stdin_open": True,
        "auto_remove": True,
        "shm_size": "8g",  # A limit and no reservation. The default is too small for NCCL.
        "log_config": {"type": "none"},  # The engine's copy of the output would have no limit.
    }
    if not (recipe.user or is_rootless):  # A lab's disk is often writable through a group.
        options["group_add"] = list(map(str, os.getgroups()))
    if recipe.network != "host":
        options["ports"] = {f"{port}/tcp": ("127.0.0.1", port) for port in recipe.ports}
    if recipe.gpus:
        which = {"count": -1} if recipe.gpus == "all" else {"device_ids": list(recipe.gpus)}
        options["device_requests"] = [DeviceRequest(capabilities=[["gpu"]], **which)]
    if recipe.memory_cap_mb:
        options["mem_limit"] = options["memswap_limit"] = int(recipe.memory_cap_mb * 2**20)
    return options


def _remove(container: Container) -> None:
    with contextlib.suppress(APIError):  # It may be removing itself.
        container.remove(force=True)


def _start(recipe: Recipe, cleanup: contextlib.ExitStack) -> socket.SocketIO:
    client = connect(recipe.image)
    # A predecessor that was paused, or killed before it could start its container.
    filters = {"label": f"paddock.log={recipe.log_file}"}
    for earlier in client.containers.list(all=True, filters=filters, sparse=True):
        _remove(earlier)
    is_rootless = "name=rootless" in (client.info().get("SecurityOptions") or [])
    try:
        container = client.containers.create(**options_for(recipe, is_rootless))
        cleanup.callback(_remove, container)
        line = container.attach_socket(params={"stdin": 1, "stdout": 1, "stderr": 1, "stream": 1})
        container.start()
    except APIError as error:
        raise PaddockError(f"Cannot run {recipe.image}: {error.explanation}") from None
    return line


def main(recipe: Recipe) -> int:
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(128 + signal.SIGTERM))
    with contextlib.ExitStack() as cleanup:
        # An engine that has worked before may only be restarting.
        with (
            contextlib.nullcontext()
            if heartbeat.has_predecessor()
            else heartbeat.giving_up_if_hopeless()
        ):
            line = _start(recipe, cleanup)

        def pass_on(*_: object) -> None:
            with contextlib.suppress(OSError):
                os.write(line.fileno(), b"TERM\nCONT\n")

        signal.signal(signal.SIGTERM, pass_on)
        report = b""
        for stream, block in frames_iter(line, tty=False):
            if stream == STDOUT:
                sys.stdout.buffer.write(block)
                sys.stdout.buffer.flush()
            else:
                report += block
    *remarks, status = report.decode(errors="replace").splitlines() or [""]
    print(*remarks, sep="\n", end="\n" if remarks else "")
    return int(status) if status.isdigit() else _KILLED


if __name__ == "__main__":
    sys.exit(main(Recipe(*json.loads(sys.argv[1]))))
