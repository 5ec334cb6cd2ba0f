"""How fast populations play CartPole. Only steps of live episodes count."""

import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import gymnasium as gym
import neat
import numpy as np
import torch
from common import Figure, medians

from paddock.config.compose import compose
from paddock.runtime.parallel.driver import in_this_process
from paddock.studies.neuroevolution.settings import NeuroevolutionSettings
from paddock.studies.neuroevolution.strategies.interface import make_strategy
from paddock.studies.neuroevolution.strategies.neat_search import Neat
from paddock.studies.neuroevolution.trials import design_of, player, try_population

_UNIT, _GENERATIONS = "steps per CPU-second", 10


class _Run:
    def __init__(self, name: str, overrides: str = "") -> None:
        self._settings = NeuroevolutionSettings.parse(compose(Path("config"), name, overrides))
        self._design = design_of(self._settings)
        self._map = in_this_process(player(self._settings.env, self._design))

    def rate(self) -> float:
        """From the first generation on, when most episodes are short. Breeding is left out."""
        self.strategy = make_strategy(self._settings.strategy, self._design, seed=0)
        given, steps, spent_s = self._settings.evolution, 0, 0.0
        for generation in range(_GENERATIONS):
            start_s = time.process_time()
            population = self.strategy.ask(generation)
            seeds = np.arange(given.episodes) + given.episodes * generation
            returns, lengths = try_population(
                self._map, population, np.tile(seeds, (len(population), 1)), given.chunk_size
            )
            steps, spent_s = steps + lengths.sum(), spent_s + time.process_time() - start_s
            self.strategy.tell(generation, returns.mean(axis=1))
        return float(steps / spent_s)


def _one_by_one(policies: Sequence[Callable[[np.ndarray], int]]) -> float:
    env, steps, start_s = gym.make("CartPole-v1"), 0, time.process_time()
    for seed, policy in enumerate(policies):
        observation, _ = env.reset(seed=seed)
        has_ended = False
        while not has_ended:
            observation, _, terminated, truncated, _ = env.step(policy(observation))
            steps, has_ended = steps + 1, terminated or truncated
    return steps / (time.process_time() - start_s)


def populations() -> Iterator[Figure]:
    torch.set_num_threads(1)
    layers = torch.nn.Sequential(torch.nn.Linear(4, 32), torch.nn.Tanh(), torch.nn.Linear(32, 2))

    @torch.no_grad()
    def in_torch(observation: np.ndarray) -> int:
        return int(layers(torch.from_numpy(observation)).argmax())

    mlp = _Run("ES_base", "evolution.chunk_size=97")
    ours, peer = medians(mlp.rate, lambda: _one_by_one([in_torch] * 300))
    yield Figure("MLP population", _UNIT, ours, "a torch call per step", peer)

    graphs = _Run("NEAT_000", "evolution.chunk_size=150")

    def in_neat_python() -> float:
        """The population that our round has just bred. Building its networks is left out."""
        search = graphs.strategy
        assert isinstance(search, Neat)
        networks = [neat.nn.FeedForwardNetwork.create(g, search.config) for g in search.genomes]
        return _one_by_one(list(map(_policy_of, networks)))

    ours, peer = medians(graphs.rate, in_neat_python)
    yield Figure("NEAT population", _UNIT, ours, "neat-python's networks", peer)


def _policy_of(network: Any) -> Callable[[np.ndarray], int]:
    def act(observation: np.ndarray) -> int:
        left, right = network.activate(observation.tolist())
        return int(right > left)

    return act
