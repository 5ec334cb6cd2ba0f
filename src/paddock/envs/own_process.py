"""An environment in a process of its own, for engines that allow one instance in each."""

import contextlib
import faulthandler
import functools
import os
import signal
import socket
import subprocess
import sys
import traceback
from multiprocessing.connection import Connection, Pipe
from typing import Any

import gymnasium as gym

from paddock.config.factories import resolve, resolve_main
from paddock.envs.replayable import may_pass
from paddock.envs.settings import EnvSettings
from paddock.envs.spaces import build_space, describe_space
from paddock.errors import InputError, PaddockError
from paddock.runtime import heartbeat
from paddock.runtime.endings import stop_on_signals
from paddock.runtime.messages import decode, encode


class InOwnProcess(gym.Env):
    """Stands for `make(settings, *arguments)`, where `make` is a `module:function`."""

    def __init__(self, make: str, settings: EnvSettings, *arguments: Any) -> None:
        self._connection, theirs = Pipe()
        with theirs:
            socket.send_fds(_fork_server(), [b"."], [theirs.fileno()])
        own = settings.model_dump(mode="json", include=set(EnvSettings.model_fields))
        described, self.metadata = self._ask(make, own, *arguments)
        self.observation_space, self.action_space = map(build_space, described)

    def reset(self, *, seed: int | None = None, options: Any = None) -> Any:
        return tuple(self._ask("reset", seed))

    def step(self, action: Any) -> Any:
        return tuple(self._ask("step", action))

    def render(self) -> Any:
        return self._ask("render")

    def state_dict(self) -> Any:
        return self._ask("state_dict")

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._ask("load_state_dict", state)

    def close(self) -> None:
        with self._connection, contextlib.suppress(ChildProcessError):
            self._ask("close")

    def _ask(self, *request: Any) -> Any:
        try:
            self._connection.send_bytes(encode(request))
            outcome, value = decode(self._connection.recv_bytes())
        except (EOFError, OSError):
            raise ChildProcessError("Its process has died") from None
        if outcome != "done":
            raise {"input": InputError, "system": OSError}.get(outcome, RuntimeError)(value)
        return value


def _serve(connection: Connection) -> None:
    make, settings, *arguments = decode(connection.recv_bytes())
    with resolve(make)(EnvSettings.parse(settings), *arguments) as env:
        described = [describe_space(env.observation_space), describe_space(env.action_space)]
        plain = {k: v for k, v in env.metadata.items() if isinstance(v, int | float | str)}
        reply: Any = [described, plain]
        while True:
            try:
                connection.send_bytes(encode(["done", reply]))
                method, *given = decode(connection.recv_bytes())
            except (EOFError, OSError):
                return
            if method == "close":
                break
            reply = env.reset(seed=given[0]) if method == "reset" else getattr(env, method)(*given)
    connection.send_bytes(encode(["done", None]))


def _main(connection: Connection) -> None:
    stop_on_signals()
    faulthandler.enable()
    faulthandler.register(heartbeat.SHOW_STACK)
    try:
        _serve(connection)
    except Exception as error:
        if isinstance(error, PaddockError):
            failure = ["input", str(error)]
        else:
            traceback.print_exc()
            failure = ["system" if may_pass(error) else "code", repr(error)]
        with contextlib.suppress(OSError):
            connection.send_bytes(encode(failure))


@functools.cache
def _fork_server() -> socket.socket:
    """Importing Gymnasium takes a second, and neuroevolution makes an instance for each episode."""
    ours, theirs = socket.socketpair()
    with theirs:
        subprocess.Popen(
            [sys.executable, "-m", __name__, str(theirs.fileno())],
            pass_fds=[theirs.fileno()],
            # Only this process's beats may show that work is going on.
            env={k: v for k, v in os.environ.items() if k != heartbeat.BRIEFING_VARIABLE},
        )
    return ours


def _fork_for_each_request(requests: socket.socket) -> None:
    """The user's modules are imported after the fork, as some start their engine then."""
    resolve_main("paddock.envs.environments:make_env")
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # So that ended children leave no zombies.
    while descriptors := socket.recv_fds(requests, 1, 1)[1]:
        with Connection(descriptors[0]) as connection:
            if not os.fork():
                requests.close()
                signal.signal(signal.SIGCHLD, signal.SIG_DFL)
                os.set_inheritable(connection.fileno(), False)
                _main(connection)
                return


if __name__ == "__main__":
    _fork_for_each_request(socket.socket(fileno=int(sys.argv[1])))
