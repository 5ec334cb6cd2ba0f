"""One MPI rank: `python -m paddock.runtime.parallel.ranks STEP_FOLDER RANKS`.

The first rank is the driver. MPI cannot replace a rank, so any failure ends them all, and the
supervisor starts them again. Nothing here blocks in MPI while others work, since that spins.
"""

import functools
import os
import socket
import sys
import threading
import time
import traceback
from collections.abc import Iterable
from concurrent.futures import FIRST_EXCEPTION, Executor, wait
from pathlib import Path
from typing import Any, NoReturn

from mpi4py import MPI
from mpi4py.futures import MPICommExecutor

from paddock.errors import InputError, PaddockError
from paddock.runtime import heartbeat
from paddock.runtime.messages import decode, encode
from paddock.runtime.parallel.driver import WorkerFunction, run_driver, worker_function_of
from paddock.runtime.supervised import do_work
from paddock.runtime.watch import COMPUTING_MAY_TAKE, LEAST_SHARE_OF_A_CORE
from paddock.store.steps import Result, Step

_SIGN_EVERY_S, _LOOK_EVERY_S = 0.25, 0.1
_is_idle = threading.Event()


class RankFailed(Exception):
    """No `PaddockError`, as starting again may well help."""


@functools.cache
def _answer_here() -> WorkerFunction:
    return worker_function_of(Step.load(Path(sys.argv[1])))


def _do_task(message: bytes) -> bytes:
    _is_idle.clear()
    try:
        return encode(_answer_here()(decode(message)))
    finally:
        _is_idle.set()


def _give_signs_of_life(signs: MPI.Comm, is_over: threading.Event, limit_s: float) -> None:
    """The supervisor cannot see another node's heartbeat, so the driver is told that it beats."""
    beats, silent_s, cpu_s = None, 0.0, 0.0
    while not is_over.wait(_SIGN_EVERY_S):
        has_beaten = _is_idle.is_set() or heartbeat.beats() != beats
        silent_s = 0 if has_beaten else silent_s + _SIGN_EVERY_S
        is_computing = time.process_time() - cpu_s > LEAST_SHARE_OF_A_CORE * _SIGN_EVERY_S
        if has_beaten or (is_computing and silent_s < (COMPUTING_MAY_TAKE - 1) * limit_s):
            signs.send(socket.gethostname(), dest=0)
        beats, cpu_s = heartbeat.beats(), time.process_time()


class _Ranks:
    def __init__(self, executor: Executor, signs: MPI.Comm, freeze_timeout_s: float) -> None:
        self._executor, self._signs, self._freeze_timeout_s = executor, signs, freeze_timeout_s
        self._hosts: dict[int, str] = {}
        self._silent_s = dict.fromkeys(range(1, signs.size), 0.0)
        while len(self._hosts) < len(self._silent_s):  # This counts as the driver's start-up.
            time.sleep(_LOOK_EVERY_S)
            self.listen()

    def map(self, tasks: Iterable[Any]) -> list[Any]:
        futures = [self._executor.submit(_do_task, encode(task)) for task in tasks]
        while True:
            done, left = wait(futures, _LOOK_EVERY_S, FIRST_EXCEPTION)
            for error in filter(None, (future.exception() for future in done)):
                # Its cause has the rank's own traceback, which is what the log should end with.
                is_known = isinstance(error, PaddockError | OSError)
                raise error if is_known else RankFailed(error.__cause__ or error) from None
            self.listen()
            heartbeat.beat()
            if not left:
                return [decode(future.result()) for future in futures]
            for rank in self._silent_s:
                # Counting looks leaves out any time for which the whole job was suspended.
                self._silent_s[rank] += _LOOK_EVERY_S
                if self._silent_s[rank] > self._freeze_timeout_s:
                    self._give_up_on(rank)

    def _give_up_on(self, rank: int) -> NoReturn:
        warning = (
            f"Rank {rank} on {self._hosts[rank]} was frozen for {self._freeze_timeout_s:g} s "
            "(site.freeze_timeout_s)."
        )
        heartbeat.announce("rank_frozen", rank=rank, warning=warning)
        heartbeat.report_fault(heartbeat.Fault.TIMEOUT)
        raise RankFailed(warning)

    def listen(self) -> None:
        status = MPI.Status()
        while message := self._signs.improbe(status=status):
            self._hosts[status.source], self._silent_s[status.source] = message.recv(), 0.0


def _lead(executor: Executor, signs: MPI.Comm, step: Step) -> Result:
    if signs.size != (wanted := int(sys.argv[2])):
        raise InputError(
            f"{wanted} ranks were started, but MPI sees {signs.size}: the launcher is not that of "
            "mpi4py's library. See site.mpi in docs/clusters.md."
        )
    ranks = _Ranks(executor, signs, step.site.freeze_timeout_s * heartbeat.patience())
    result = run_driver(step, ranks.map)
    ranks.listen()
    return result


def main(folder: Path) -> None:
    signs, is_over = MPI.COMM_WORLD.Dup(), threading.Event()
    arguments = signs, is_over, Step.load(folder).site.freeze_timeout_s
    signer = threading.Thread(target=_give_signs_of_life, args=arguments, daemon=True)
    if signs.rank:
        heartbeat.keep_to_self()
        try:
            _answer_here()
        except Exception:  # Its first task raises it again, and so takes it to the driver.
            traceback.print_exc()
        _is_idle.set()
        signer.start()
    executor: Any
    with MPICommExecutor() as executor:
        if executor:
            try:
                do_work(folder, functools.partial(_lead, executor, signs))
            except BaseException as error:  # Leaving the block would wait for the other ranks.
                if isinstance(error, Exception):
                    traceback.print_exc()
                os._exit(1)  # The launcher ends them. MPI's Abort would cut the traceback off.
    is_over.set()
    if signs.rank:
        signer.join()


if __name__ == "__main__":
    main(Path(sys.argv[1]))
