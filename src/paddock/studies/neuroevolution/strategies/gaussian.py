"""The three strategies of simple-es. Weights start at zero, and the noise on all is alike."""

from abc import ABC, abstractmethod
from typing import Generic, TypeVar

import numpy as np

from paddock.seeds import stream
from paddock.studies.neuroevolution.policies.design import Genes
from paddock.studies.neuroevolution.settings import EliteSettings, GaussianSettings, OpenAISettings

S = TypeVar("S", bound=GaussianSettings)
_ADAM_BETAS, _ADAM_EPSILON = (0.99, 0.999), 1e-8


class _Gaussian(ABC, Generic[S]):
    def __init__(self, settings: S, weights: int, seed: int) -> None:
        self._settings, self._weights, self._seed = settings, weights, seed
        self._state: dict[str, np.ndarray] = {}
        """What is absent is still zero. It is replaced, and never changed."""

    def ask(self, generation: int) -> list[Genes]:
        given = self._settings
        self._sigma = max(given.sigma * given.sigma_decay**generation, given.min_sigma)
        self._members = self._breed(stream(self._seed, "noise", generation))
        return [{"weights": row} for row in self._members]

    @abstractmethod
    def _breed(self, random: np.random.Generator) -> np.ndarray:
        """A row of weights for each member."""

    def _kept(self, key: str, *rows: int) -> np.ndarray:
        return self._state.get(key, np.zeros((*rows, self._weights), np.float32))

    def _noise(self, random: np.random.Generator, *rows: int) -> np.ndarray:
        return random.standard_normal((*rows, self._weights), np.float32)

    def _best(self, scores: np.ndarray, count: int) -> np.ndarray:
        return self._members[np.argsort(-scores, kind="stable")[:count]]

    def champion(self, scores: np.ndarray) -> int:
        return int(scores.argmax())

    def numbers(self) -> dict[str, float]:
        return {"sigma": self._sigma}

    def state(self) -> dict[str, np.ndarray]:
        return self._state

    def restore(self, state: dict[str, np.ndarray]) -> None:
        self._state = state


class SimpleGenetic(_Gaussian[EliteSettings]):
    """Each elite, and as many noisy copies of it as fit. The best become the elites."""

    def _breed(self, random: np.random.Generator) -> np.ndarray:
        count = self._settings.elites
        elites, copies = self._kept("elites", count), self._settings.population // count - 1
        children = elites + self._sigma * self._noise(random, copies, count)
        return np.concatenate([elites, *children])

    def tell(self, generation: int, scores: np.ndarray) -> None:
        self._state = {"elites": self._best(scores, self._settings.elites)}


class SimpleEvolution(_Gaussian[EliteSettings]):
    """The mean, the last generation's best, and noisy copies of the mean: that of its elites."""

    def _breed(self, random: np.random.Generator) -> np.ndarray:
        mean, noise = self._kept("mean"), self._noise(random, self._settings.population - 1)
        return np.vstack([mean, self._kept("best"), mean + self._sigma * noise])

    def tell(self, generation: int, scores: np.ndarray) -> None:
        elites = self._best(scores, self._settings.elites)
        self._state = {"mean": elites.mean(axis=0), "best": elites[0]}


class OpenAI(_Gaussian[OpenAISettings]):
    """The mean, and noisy copies whose ranks give Adam a gradient (Salimans et al., 2017)."""

    def _breed(self, random: np.random.Generator) -> np.ndarray:
        if self._settings.mirrored:
            half = self._noise(random, self._settings.population // 2)
            noise = np.vstack([half, -half])
        else:
            noise = self._noise(random, self._settings.population - 1)
        self._tried = np.vstack([np.zeros_like(noise[0]), noise])
        return self._kept("mean") + self._sigma * self._tried

    def champion(self, scores: np.ndarray) -> int:
        return 0

    def tell(self, generation: int, scores: np.ndarray) -> None:
        rate, (beta_1, beta_2) = self._settings.learning_rate, _ADAM_BETAS
        utilities = centred_ranks(scores)
        gradient = rate / (len(scores) * self._sigma) * (utilities @ self._tried)
        first = beta_1 * self._kept("first") + (1 - beta_1) * gradient
        second = beta_2 * self._kept("second") + (1 - beta_2) * gradient**2
        steps = generation + 1
        rate *= np.sqrt(1 - beta_2**steps) / (1 - beta_1**steps)
        mean = self._kept("mean") + rate * first / (np.sqrt(second) + _ADAM_EPSILON)
        self._state = {"mean": mean.astype(np.float32), "first": first, "second": second}


def centred_ranks(scores: np.ndarray) -> np.ndarray:
    """With mean 0 and deviation 1. Ties share a rank, or their order would pass for a signal."""
    ordered = np.sort(scores)
    ranks = np.searchsorted(ordered, scores, "left") + np.searchsorted(ordered, scores, "right")
    return (ranks - ranks.mean()) / (ranks.std() or 1)
