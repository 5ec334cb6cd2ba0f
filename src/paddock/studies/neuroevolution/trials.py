"""Let chunks of a population play their episodes, here or wherever the parallel map puts them."""

import contextlib
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np

from paddock.runtime import heartbeat
from paddock.runtime.parallel.driver import Map, WorkerFunction
from paddock.store.steps import Step
from paddock.studies.neuroevolution.arenas.batched import Batched, batched_spec
from paddock.studies.neuroevolution.arenas.separate import Separate, make_task
from paddock.studies.neuroevolution.policies.design import Design, Genes
from paddock.studies.neuroevolution.policies.model import networks_of
from paddock.studies.neuroevolution.settings import SearchSettings, TaskSettings


class Arena(Protocol):
    inputs: np.ndarray
    """What each agent of each episode sees now."""
    infos: list[dict[str, float]]
    """What each episode has reported at its end."""

    def step(self, actions: np.ndarray, live: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each episode's reward, and whether it has ended. Only the `live` ones count."""

    def close(self) -> None: ...


class Outcomes(NamedTuple):
    """Members by episodes."""

    returns: np.ndarray
    lengths: np.ndarray


def design_of(settings: SearchSettings) -> Design:
    policy = settings.policy
    sizes = None if settings.strategy.name == "neat" else policy.hidden_sizes
    with contextlib.closing(make_task(settings.env)) as env:
        spaces = env.observation_space, env.action_space
        return Design(*spaces, settings.env.hidden, sizes, policy.recurrent)


def play(
    arena: Arena,
    design: Design,
    population: Sequence[Genes],
    episodes_each: int,
    watch: Callable[[], None] = heartbeat.beat,
) -> Outcomes:
    """`arena` has each member's episodes in turn. `watch` is called before every step."""
    episodes = len(population) * episodes_each
    agents = len(arena.inputs) // episodes
    networks = networks_of(design, population, episodes_each * agents)
    returns, lengths = np.zeros(episodes), np.zeros(episodes, np.int64)
    live, left, steps = np.ones(episodes, bool), episodes, 0
    while left:
        watch()
        rewards, ended = arena.step(design.actions_of(networks(arena.inputs)), live)
        np.add(returns, rewards, out=returns, where=live)
        steps += 1
        if count := int(np.count_nonzero(ended := ended & live)):
            lengths[ended], live[ended], left = steps, False, left - count
            networks.keep_only(live.repeat(agents))
    return Outcomes(*(each.reshape(-1, episodes_each) for each in (returns, lengths)))


def arena_for(task: TaskSettings, design: Design, seeds: Sequence[int]) -> Arena:
    spec = batched_spec(task)
    return Batched(spec, task, design, seeds) if spec else Separate(task, design, seeds)


def player(task: TaskSettings, design: Design) -> WorkerFunction:
    """It answers a chunk's members and their seeds with their `Outcomes`."""

    def answer(chunk: dict[str, Any]) -> Outcomes:
        with contextlib.closing(arena_for(task, design, chunk["seeds"].ravel().tolist())) as arena:
            return play(arena, design, chunk["members"], chunk["seeds"].shape[1])

    return answer


def make_worker(step: Step) -> WorkerFunction:
    settings = SearchSettings.parse(step.settings)
    return player(settings.env, design_of(settings))


def try_population(
    map_tasks: Map, population: Sequence[Genes], seeds: np.ndarray, chunk_size: int
) -> Outcomes:
    """`seeds` has a row for each member."""
    chunks = (slice(first, first + chunk_size) for first in range(0, len(population), chunk_size))
    answers = map_tasks({"members": population[each], "seeds": seeds[each]} for each in chunks)
    return Outcomes(*map(np.concatenate, zip(*answers, strict=True)))


def try_one(map_tasks: Map, genes: Genes, seeds: Sequence[int], chunk_size: int) -> Outcomes:
    """Each episode is played as its own member, so its result is bit-identical in any batch."""
    return try_population(map_tasks, [genes] * len(seeds), np.array(seeds)[:, None], chunk_size)
