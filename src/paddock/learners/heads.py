"""Action distributions.

A head turns the actor's features into the parameters of a distribution over *draws*, and a draw
into an action. Draws are what a rollout stores: unlike actions, they are not scaled or clipped.
Sampling takes a NumPy generator, so that it can be addressed like all other randomness.
"""

import math
from abc import ABC, abstractmethod

import numpy as np
import torch
from gymnasium import spaces
from torch import Tensor, nn

from paddock.experiment.errors import InputError

_LOG_SQRT_TAU = math.log(math.tau) / 2


def _halves(parameters: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    half = parameters.shape[1] // 2
    return parameters[:, :half], parameters[:, half:]


def _log_beta(alpha: Tensor, beta: Tensor) -> Tensor:
    return alpha.lgamma() + beta.lgamma() - (alpha + beta).lgamma()


class Head(nn.Module, ABC):
    def __init__(self, features: int, outputs: int) -> None:
        super().__init__()
        self.linear = nn.Linear(features, outputs)
        # Small weights make the first policy the same wide distribution in every state.
        nn.init.orthogonal_(self.linear.weight, 0.01)
        nn.init.zeros_(self.linear.bias)

    @abstractmethod
    def sample(self, parameters: np.ndarray, rng: np.random.Generator) -> np.ndarray: ...

    @abstractmethod
    def typical(self, parameters: np.ndarray) -> np.ndarray:
        """The draw that evaluation uses."""

    @abstractmethod
    def to_action(self, draws: np.ndarray) -> np.ndarray: ...

    @abstractmethod
    def log_prob(self, parameters: Tensor, draws: Tensor) -> Tensor: ...

    @abstractmethod
    def entropy(self, parameters: Tensor) -> Tensor: ...


class BetaHead(Head):
    """One Beta per dimension, with both parameters above 1 so that it has a single peak."""

    _MARGIN = 1e-7  # The density is zero at the ends of (0, 1).

    def __init__(self, features: int, space: spaces.Box) -> None:
        if not space.is_bounded():
            raise InputError(
                f"A Beta head needs bounded actions, not {space}. "
                "Set algo.network.continuous_head=gaussian."
            )
        super().__init__(features, 2 * space.low.size)
        self._space = space

    def forward(self, features: Tensor) -> Tensor:
        return nn.functional.softplus(self.linear(features)) + 1

    def sample(self, parameters: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        draws = rng.beta(*_halves(parameters))
        return draws.clip(self._MARGIN, 1 - self._MARGIN).astype(np.float32)

    def typical(self, parameters: np.ndarray) -> np.ndarray:
        alpha, beta = _halves(parameters)
        return alpha / (alpha + beta)

    def to_action(self, draws: np.ndarray) -> np.ndarray:
        low, high = self._space.low, self._space.high
        return low + draws.reshape(-1, *low.shape) * (high - low)

    def log_prob(self, parameters: Tensor, draws: Tensor) -> Tensor:
        alpha, beta = parameters.chunk(2, dim=1)
        unnormalised = (alpha - 1) * draws.log() + (beta - 1) * (-draws).log1p()
        return (unnormalised - _log_beta(alpha, beta)).sum(1)

    def entropy(self, parameters: Tensor) -> Tensor:
        alpha, beta = parameters.chunk(2, dim=1)
        return (
            _log_beta(alpha, beta)
            - (alpha - 1) * alpha.digamma()
            - (beta - 1) * beta.digamma()
            + (alpha + beta - 2) * (alpha + beta).digamma()
        ).sum(1)


class GaussianHead(Head):
    """A diagonal Gaussian whose deviation is learned but does not depend on the state."""

    def __init__(self, features: int, space: spaces.Box) -> None:
        super().__init__(features, space.low.size)
        self.log_deviation = nn.Parameter(torch.zeros(space.low.size))
        self._space = space

    def forward(self, features: Tensor) -> Tensor:
        mean = self.linear(features)
        return torch.cat([mean, self.log_deviation.expand_as(mean)], dim=1)

    def sample(self, parameters: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        mean, log_deviation = _halves(parameters)
        return mean + np.exp(log_deviation) * rng.standard_normal(mean.shape, np.float32)

    def typical(self, parameters: np.ndarray) -> np.ndarray:
        return _halves(parameters)[0]

    def to_action(self, draws: np.ndarray) -> np.ndarray:
        return draws.reshape(-1, *self._space.shape).clip(self._space.low, self._space.high)

    def log_prob(self, parameters: Tensor, draws: Tensor) -> Tensor:
        mean, log_deviation = parameters.chunk(2, dim=1)
        deviations = (draws - mean) / log_deviation.exp()
        return -(deviations.square() / 2 + log_deviation + _LOG_SQRT_TAU).sum(1)

    def entropy(self, parameters: Tensor) -> Tensor:
        return (parameters.chunk(2, dim=1)[1] + _LOG_SQRT_TAU + 0.5).sum(1)


class CategoricalHead(Head):
    def __init__(self, features: int, space: spaces.Discrete) -> None:
        super().__init__(features, int(space.n))
        self._first_action = int(space.start)

    def forward(self, features: Tensor) -> Tensor:
        return self.linear(features).log_softmax(1)

    def sample(self, parameters: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return (parameters + rng.gumbel(size=parameters.shape)).argmax(1)

    def typical(self, parameters: np.ndarray) -> np.ndarray:
        return parameters.argmax(1)

    def to_action(self, draws: np.ndarray) -> np.ndarray:
        return draws + self._first_action

    def log_prob(self, parameters: Tensor, draws: Tensor) -> Tensor:
        return parameters.gather(1, draws[:, None])[:, 0]

    def entropy(self, parameters: Tensor) -> Tensor:
        return -(parameters.exp() * parameters).sum(1)


def make_head(features: int, space: spaces.Space, continuous_head: str) -> Head:
    if isinstance(space, spaces.Discrete):
        return CategoricalHead(features, space)
    if isinstance(space, spaces.Box):
        return (BetaHead if continuous_head == "beta" else GaussianHead)(features, space)
    raise InputError(f"Actions must be Box or Discrete, not {space}.")
