"""An environment in a process of its own, for engines that allow one instance in each."""

import contextlib
import os
import subprocess
import sys
import traceback
from multiprocessing.connection import Connection, Pipe
from typing import Any

import gymnasium as gym

from paddock.config.factories import resolve
from paddock.envs.settings import EnvSettings
from paddock.envs.spaces import build_space, describe_space
from paddock.errors import InputError, PaddockError
from paddock.runtime import heartbeat
from paddock.runtime.endings import stop_on_signals
from paddock.runtime.messages import decode, encode
from paddock.runtime.process import describe_exit


class InOwnProcess(gym.Env):
    """Stands for `make(settings, *arguments)`, where `make` is a `module:function`."""

    def __init__(self, make: str, settings: EnvSettings, *arguments: Any) -> None:
        self._connection, theirs = Pipe()
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-m", __name__, str(theirs.fileno())],
                pass_fds=[theirs.fileno()],
                # Only this process's beats may show that work is going on.
                env={k: v for k, v in os.environ.items() if k != heartbeat.BRIEFING_VARIABLE},
            )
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
        self._connection.close()
        self._process.wait()

    def _ask(self, *request: Any) -> Any:
        try:
            self._connection.send_bytes(encode(request))
            outcome, value = decode(self._connection.recv_bytes())
        except (EOFError, OSError):
            raise ChildProcessError(f"Its process {describe_exit(self._process.wait())}") from None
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
            reply = env.reset(seed=given[0]) if method == "reset" else getattr(env, method)(*given)


def _main(connection: Connection) -> None:
    stop_on_signals()
    try:
        _serve(connection)
    except Exception as error:
        if isinstance(error, PaddockError):
            failure = ["input", str(error)]
        else:
            traceback.print_exc()
            failure = ["system" if isinstance(error, OSError) else "code", repr(error)]
        with contextlib.suppress(OSError):
            connection.send_bytes(encode(failure))


if __name__ == "__main__":
    _main(Connection(int(sys.argv[1])))
