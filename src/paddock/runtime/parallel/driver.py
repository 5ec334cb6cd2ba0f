"""What a study gives the parallel map, and the driver's side of it on one machine."""

import contextlib
from collections import deque
from collections.abc import Callable, Iterable
from multiprocessing.connection import Client, Connection, wait
from typing import Any

from paddock.config.factories import resolve, resolve_main
from paddock.runtime import heartbeat
from paddock.runtime.messages import decode, encode
from paddock.runtime.parallel.plan import ParallelMap
from paddock.store.steps import Result, Step

WorkerFunction = Callable[[Any], Any]
"""From a task to its answer, both trees of arrays and JSON values. It beats as it works."""
WorkerFactory = Callable[[Step], WorkerFunction]
"""Is called once in each worker."""
Map = Callable[[Iterable[Any]], list[Any]]
"""The answers, in the order of their tasks."""
Driver = Callable[[Step, Map], Result]
"""Does the step's work. It reports progress, and resumes from the step's folder."""

_LOOK_EVERY_S = 0.05


def worker_function_of(step: Step) -> WorkerFunction:
    make_worker: WorkerFactory = resolve(step.details_as(ParallelMap).make_worker)
    return make_worker(step)


def run_driver(step: Step, map_tasks: Map) -> Result:
    driver: Driver = resolve_main(step.details_as(ParallelMap).driver)
    return driver(step, map_tasks)


def drive_locally(step: Step, *addresses: str) -> Result:
    if addresses:
        return run_driver(step, Workers(addresses).map)
    return run_driver(step, in_this_process(worker_function_of(step)))


def in_this_process(answer: WorkerFunction) -> Map:
    """Through the same bytes as on a worker, so that tuples become lists here too."""
    return lambda tasks: [decode(encode(answer(decode(encode(task))))) for task in tasks]


class Workers:
    """The task of one that dies goes to the next that is free. Its successor joins when it can."""

    def __init__(self, addresses: Iterable[str]) -> None:
        self._absent = set(addresses)
        self._addresses: dict[Connection, str] = {}

    def map(self, tasks: Iterable[Any]) -> list[Any]:
        requests = [encode(["answer", task]) for task in tasks]
        answers: list[Any] = [None] * len(requests)
        waiting = deque(range(len(requests)))
        busy: dict[Connection, int] = {}
        with heartbeat.waiting():  # Judging the workers is the supervisor's job.
            while waiting or busy:
                for worker in self._free(busy):
                    if waiting:
                        busy[worker] = waiting.popleft()
                        with contextlib.suppress(OSError):  # A loss shows in receiving.
                            worker.send_bytes(requests[busy[worker]])
                for worker in self._done(busy):
                    index = busy.pop(worker)
                    try:
                        answers[index] = decode(worker.recv_bytes())
                    except (OSError, EOFError):
                        worker.close()
                        self._absent.add(self._addresses.pop(worker))
                        waiting.appendleft(index)
        return answers

    def _free(self, busy: dict[Connection, int]) -> list[Connection]:
        for address in sorted(self._absent):
            with contextlib.suppress(FileNotFoundError, ConnectionError):
                self._addresses[Client(address, "AF_UNIX")] = address
                self._absent.remove(address)
        return [worker for worker in self._addresses if worker not in busy]

    @staticmethod
    def _done(busy: dict[Connection, int]) -> list[Any]:
        return wait(list(busy), _LOOK_EVERY_S)
