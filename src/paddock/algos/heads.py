"""Action distributions.

A head turns the actor's features into distribution parameters (`parameters` in this file), samples
raw actions from those, and turns raw actions into the environment's. Rollouts store raw actions,
which are not scaled or clipped. Sampling takes a NumPy generator, seeded like all other randomness.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable

import numpy as np
import torch
from gymnasium import spaces
from torch import Tensor, nn

from paddock.envs.actions import (
    MAPPING_VERSION,
    BoxActions,
    ChoiceActions,
    Choices,
    require_usable_actions,
)
from paddock.errors import InputError

_LOG_SQRT_TAU = math.log(math.tau) / 2


def _halves(parameters: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    half = parameters.shape[1] // 2
    return parameters[:, :half], parameters[:, half:]


def _log_beta(alpha: Tensor, beta: Tensor) -> Tensor:
    return alpha.lgamma() + beta.lgamma() - (alpha + beta).lgamma()


class Head(nn.Module, ABC):
    box: BoxActions
    """Only a head for a Box has it."""

    def __init__(self, features: int, outputs: int) -> None:
        super().__init__()
        self.linear = nn.Linear(features, outputs)
        # Small weights make the first policy the same wide distribution in every state.
        nn.init.orthogonal_(self.linear.weight, 0.01)
        nn.init.zeros_(self.linear.bias)

    @abstractmethod
    def sample(self, parameters: np.ndarray, rng: np.random.Generator) -> np.ndarray: ...

    @abstractmethod
    def deterministic_action(self, parameters: np.ndarray) -> np.ndarray:
        """The raw action that evaluation takes: the mean, or the likeliest Discrete action."""

    @abstractmethod
    def to_action(self, raw_actions: np.ndarray) -> np.ndarray: ...


class ExactHead(Head):
    """A head whose density and entropy have a closed form, as PPO needs."""

    @abstractmethod
    def log_prob(self, parameters: Tensor, raw_actions: Tensor) -> Tensor: ...

    @abstractmethod
    def entropy(self, parameters: Tensor) -> Tensor: ...


class BetaHead(ExactHead):
    """One Beta per dimension, with both parameters above 1 so that it has a single peak."""

    _MARGIN = 1e-7  # The density is zero at the ends of (0, 1).

    def __init__(self, features: int, box: BoxActions) -> None:
        if not box.is_bounded:
            raise InputError(
                f"A Beta head needs bounded actions, not {box.space}. "
                "Set algo.network.continuous_head=gaussian."
            )
        super().__init__(features, 2 * box.low.size)
        self.box = box

    def forward(self, features: Tensor) -> Tensor:
        return nn.functional.softplus(self.linear(features)) + 1

    def sample(self, parameters: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        raw_actions = rng.beta(*_halves(parameters))
        return raw_actions.clip(self._MARGIN, 1 - self._MARGIN).astype(np.float32)

    def deterministic_action(self, parameters: np.ndarray) -> np.ndarray:
        alpha, beta = _halves(parameters)
        return alpha / (alpha + beta)

    def to_action(self, raw_actions: np.ndarray) -> np.ndarray:
        return self.box.from_shares(raw_actions)

    def log_prob(self, parameters: Tensor, raw_actions: Tensor) -> Tensor:
        alpha, beta = parameters.chunk(2, dim=1)
        unnormalised = (alpha - 1) * raw_actions.log() + (beta - 1) * (-raw_actions).log1p()
        return (unnormalised - _log_beta(alpha, beta)).sum(1)

    def entropy(self, parameters: Tensor) -> Tensor:
        alpha, beta = parameters.chunk(2, dim=1)
        return (
            _log_beta(alpha, beta)
            - (alpha - 1) * alpha.digamma()
            - (beta - 1) * beta.digamma()
            + (alpha + beta - 2) * (alpha + beta).digamma()
        ).sum(1)


class GaussianHead(ExactHead):
    """A diagonal Gaussian whose deviation is learned but does not depend on the state.

    It starts in the middle of any Box, and spans it.
    """

    def __init__(self, features: int, box: BoxActions) -> None:
        super().__init__(features, box.low.size)
        self.log_deviation = nn.Parameter(torch.zeros(box.low.size))
        self.box = box

    def forward(self, features: Tensor) -> Tensor:
        mean = self.linear(features)
        return torch.cat([mean, self.log_deviation.expand_as(mean)], dim=1)

    def sample(self, parameters: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        mean, log_deviation = _halves(parameters)
        return mean + np.exp(log_deviation) * rng.standard_normal(mean.shape, np.float32)

    def deterministic_action(self, parameters: np.ndarray) -> np.ndarray:
        return _halves(parameters)[0]

    def to_action(self, raw_actions: np.ndarray) -> np.ndarray:
        return self.box.from_gaussian(raw_actions)

    def log_prob(self, parameters: Tensor, raw_actions: Tensor) -> Tensor:
        mean, log_deviation = parameters.chunk(2, dim=1)
        deviations = (raw_actions - mean) / log_deviation.exp()
        return -(deviations.square() / 2 + log_deviation + _LOG_SQRT_TAU).sum(1)

    def entropy(self, parameters: Tensor) -> Tensor:
        return (parameters.chunk(2, dim=1)[1] + _LOG_SQRT_TAU + 0.5).sum(1)


class SquashedHead(Head):
    """SAC's head: tanh of a Gaussian with a state-dependent deviation, so within (-1, 1)."""

    _LOG_DEVIATIONS = -20.0, 2.0

    def __init__(self, features: int, box: BoxActions) -> None:
        if not box.is_bounded:
            raise InputError(
                f"SAC needs bounded actions, not {box.space}. Give the environment bounds, or use "
                "PPO with algo.network.continuous_head=gaussian."
            )
        super().__init__(features, 2 * box.low.size)
        self.box = box

    def forward(self, features: Tensor) -> Tensor:
        return self.linear(features)

    def sample(self, parameters: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        mean, log_deviation = _halves(parameters)
        deviation = np.exp(log_deviation.clip(*self._LOG_DEVIATIONS))
        return np.tanh(mean + deviation * rng.standard_normal(mean.shape, np.float32))

    def deterministic_action(self, parameters: np.ndarray) -> np.ndarray:
        return np.tanh(_halves(parameters)[0])

    def to_action(self, raw_actions: np.ndarray) -> np.ndarray:
        return self.box.from_shares((raw_actions + 1) / 2)

    def sample_with_gradient(self, parameters: Tensor, noise: Tensor) -> tuple[Tensor, Tensor]:
        """Raw actions reparameterised by standard normal `noise`, and their log-probabilities."""
        mean, log_deviation = parameters.chunk(2, dim=1)
        log_deviation = log_deviation.clamp(*self._LOG_DEVIATIONS)
        unsquashed = torch.addcmul(mean, log_deviation.exp(), noise)
        # log(1 - tanh²), in a form that stays finite where tanh rounds to 1.
        log_slope = 2 * (math.log(2) - unsquashed - nn.functional.softplus(-2 * unsquashed))
        negative_log_probs = (noise.square() / 2 + _LOG_SQRT_TAU + log_deviation + log_slope).sum(1)
        return unsquashed.tanh(), -negative_log_probs


class CategoricalHead(ExactHead):
    def __init__(self, features: int, space: spaces.Discrete) -> None:
        super().__init__(features, int(space.n))
        self._first_action = int(space.start)

    def forward(self, features: Tensor) -> Tensor:
        return self.linear(features).log_softmax(1)

    def sample(self, parameters: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return (parameters + rng.gumbel(size=parameters.shape)).argmax(1)

    def deterministic_action(self, parameters: np.ndarray) -> np.ndarray:
        return parameters.argmax(1)

    def to_action(self, raw_actions: np.ndarray) -> np.ndarray:
        return raw_actions + self._first_action

    def log_prob(self, parameters: Tensor, raw_actions: Tensor) -> Tensor:
        return parameters.gather(1, raw_actions[:, None])[:, 0]

    def entropy(self, parameters: Tensor) -> Tensor:
        return -(parameters.exp() * parameters).sum(1)


class MultiCategoricalHead(ExactHead):
    """Independent choices. Each is padded to the longest, with options that are never taken."""

    _NEVER = -1e9
    _padding: Tensor

    def __init__(self, features: int, space: Choices) -> None:
        choices = ChoiceActions(space)
        is_padding = np.arange(choices.sizes.max()) >= choices.sizes[:, None]
        super().__init__(features, is_padding.size)
        self._choices, self._shape = choices, is_padding.shape
        self.register_buffer("_padding", torch.from_numpy(is_padding), persistent=False)

    def forward(self, features: Tensor) -> Tensor:
        logits = self.linear(features).unflatten(1, self._shape)
        return logits.masked_fill(self._padding, self._NEVER).log_softmax(2).flatten(1)

    def sample(self, parameters: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return self.deterministic_action(parameters + rng.gumbel(size=parameters.shape))

    def deterministic_action(self, parameters: np.ndarray) -> np.ndarray:
        return parameters.reshape(-1, *self._shape).argmax(2)

    def to_action(self, raw_actions: np.ndarray) -> np.ndarray:
        return self._choices.from_indices(raw_actions)

    def log_prob(self, parameters: Tensor, raw_actions: Tensor) -> Tensor:
        return parameters.unflatten(1, self._shape).gather(2, raw_actions[:, :, None]).sum((1, 2))

    def entropy(self, parameters: Tensor) -> Tensor:
        return -(parameters.exp() * parameters).sum(1)


def make_head(
    features: int, space: spaces.Space, continuous_head: str, mapping: int = MAPPING_VERSION
) -> Head:
    require_usable_actions(space, "the environment")
    if isinstance(space, spaces.Discrete):
        return CategoricalHead(features, space)
    if isinstance(space, Choices):
        return MultiCategoricalHead(features, space)
    assert isinstance(space, spaces.Box)
    heads: dict[str, Callable[..., Head]] = {
        "beta": BetaHead,
        "gaussian": GaussianHead,
        "squashed": SquashedHead,
    }
    return heads[continuous_head](features, BoxActions(space, mapping))
