"""Action distributions.

A head turns the actor's features into distribution parameters (`parameters` in this file), samples
raw actions from those, and turns raw actions into the environment's. Rollouts store raw actions,
which are not scaled or clipped. Sampling draws from torch's global generator.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable

import numpy as np
import torch
from gymnasium import spaces
from torch import Tensor, distributions, nn

from paddock.envs.action_masks import option_counts
from paddock.envs.actions import (
    MAPPING_VERSION,
    BoxActions,
    ChoiceActions,
    Choices,
    require_usable_actions,
)
from paddock.errors import InputError

_LOG_SQRT_TAU = math.log(math.tau) / 2
_NEVER = -1e9
"""The score of a forbidden action. Minus infinity would make the entropy NaN."""


def _masked(scores: Tensor, action_mask: Tensor | None) -> Tensor:
    return scores if action_mask is None else scores.masked_fill(~action_mask, _NEVER)


def _with_gumbel_noise(scores: Tensor) -> Tensor:
    """The largest of these is a sample of the softmax of `scores`."""
    return scores - torch.empty_like(scores).exponential_().clamp_(min=1e-30).log_()


def _log_beta(alpha: Tensor, beta: Tensor) -> Tensor:
    return alpha.lgamma() + beta.lgamma() - (alpha + beta).lgamma()


class Head(nn.Module, ABC):
    box: BoxActions
    """Only a head for a Box has it."""

    @abstractmethod
    def forward(self, features: Tensor, action_mask: Tensor | None = None) -> Tensor: ...

    @abstractmethod
    def deterministic_action(self, parameters: Tensor) -> Tensor:
        """The raw action that evaluation takes: the mean, or the likeliest Discrete action."""

    @abstractmethod
    def to_action(self, raw_actions: np.ndarray) -> np.ndarray: ...

    def linear_map(self) -> tuple[np.ndarray, np.ndarray]:
        """For a Box: the offset and the factor of `to_action`, before it rounds and clips."""
        return (self.box.low + self.box.high) / 2, (self.box.high - self.box.low) / 2


class DeterministicHead(Head):
    """For the user's learner, whose actor gives Box actions from -1 to 1, or a score per option."""

    def __init__(self, space: spaces.Space, mapping: int) -> None:
        super().__init__()
        require_usable_actions(space, "the environment")
        self._space, self._options = space, option_counts(space)
        self.outputs = sum(self._options) or spaces.flatdim(space)
        if isinstance(space, spaces.Box):
            self.box = BoxActions(space, mapping)

    def forward(self, features: Tensor, action_mask: Tensor | None = None) -> Tensor:
        return _masked(features, action_mask)

    def deterministic_action(self, parameters: Tensor) -> Tensor:
        if isinstance(self._space, Choices):
            return torch.stack([each.argmax(1) for each in parameters.split(self._options, 1)], 1)
        return parameters.argmax(1) if self._options else parameters

    def to_action(self, raw_actions: np.ndarray) -> np.ndarray:
        if isinstance(self._space, Choices):
            return ChoiceActions(self._space).from_indices(raw_actions)
        if isinstance(self._space, spaces.Discrete):
            return raw_actions + int(self._space.start)
        return self.box.from_shares((raw_actions + 1) / 2)


class StochasticHead(Head):
    def __init__(self, features: int, outputs: int) -> None:
        super().__init__()
        self.linear = nn.Linear(features, outputs)
        # Small weights make the first policy the same wide distribution in every state.
        nn.init.orthogonal_(self.linear.weight, 0.01)
        nn.init.zeros_(self.linear.bias)

    @abstractmethod
    def sample(self, parameters: Tensor) -> Tensor: ...


class ExactHead(StochasticHead):
    """A head whose density and entropy have a closed form, as PPO needs."""

    @abstractmethod
    def log_prob(self, parameters: Tensor, raw_actions: Tensor) -> Tensor: ...

    @abstractmethod
    def entropy(self, parameters: Tensor) -> Tensor: ...

    @abstractmethod
    def distribution(self, parameters: Tensor) -> distributions.Distribution:
        """Of the raw actions. It agrees with the methods above, which are faster."""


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

    def forward(self, features: Tensor, action_mask: Tensor | None = None) -> Tensor:
        return nn.functional.softplus(self.linear(features)) + 1

    def sample(self, parameters: Tensor) -> Tensor:
        gammas = distributions.Gamma(parameters, torch.ones_like(parameters), validate_args=False)
        return self.deterministic_action(gammas.sample()).clamp_(self._MARGIN, 1 - self._MARGIN)

    def deterministic_action(self, parameters: Tensor) -> Tensor:
        alpha, beta = parameters.chunk(2, dim=1)
        return alpha / (alpha + beta)

    def distribution(self, parameters: Tensor) -> distributions.Distribution:
        alpha, beta = parameters.chunk(2, dim=1)
        each = distributions.Beta(alpha, beta, validate_args=False)
        return distributions.Independent(each, 1, validate_args=False)

    def linear_map(self) -> tuple[np.ndarray, np.ndarray]:
        return self.box.low, self.box.high - self.box.low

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

    def forward(self, features: Tensor, action_mask: Tensor | None = None) -> Tensor:
        mean = self.linear(features)
        return torch.cat([mean, self.log_deviation.expand_as(mean)], dim=1)

    def sample(self, parameters: Tensor) -> Tensor:
        mean, log_deviation = parameters.chunk(2, dim=1)
        return torch.addcmul(mean, log_deviation.exp(), torch.randn_like(mean))

    def deterministic_action(self, parameters: Tensor) -> Tensor:
        return parameters.chunk(2, dim=1)[0]

    def distribution(self, parameters: Tensor) -> distributions.Distribution:
        mean, log_deviation = parameters.chunk(2, dim=1)
        each = distributions.Normal(mean, log_deviation.exp(), validate_args=False)
        return distributions.Independent(each, 1, validate_args=False)

    def linear_map(self) -> tuple[np.ndarray, np.ndarray]:
        return self.box.centre, self.box.deviation

    def to_action(self, raw_actions: np.ndarray) -> np.ndarray:
        return self.box.from_gaussian(raw_actions)

    def log_prob(self, parameters: Tensor, raw_actions: Tensor) -> Tensor:
        mean, log_deviation = parameters.chunk(2, dim=1)
        deviations = (raw_actions - mean) / log_deviation.exp()
        return -(deviations.square() / 2 + log_deviation + _LOG_SQRT_TAU).sum(1)

    def entropy(self, parameters: Tensor) -> Tensor:
        return (parameters.chunk(2, dim=1)[1] + _LOG_SQRT_TAU + 0.5).sum(1)


class SquashedHead(StochasticHead):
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

    def forward(self, features: Tensor, action_mask: Tensor | None = None) -> Tensor:
        return self.linear(features)

    def sample(self, parameters: Tensor) -> Tensor:
        mean, log_deviation = parameters.chunk(2, dim=1)
        deviation = log_deviation.clamp(*self._LOG_DEVIATIONS).exp()
        return torch.addcmul(mean, deviation, torch.randn_like(mean)).tanh()

    def deterministic_action(self, parameters: Tensor) -> Tensor:
        return parameters.chunk(2, dim=1)[0].tanh()

    def to_action(self, raw_actions: np.ndarray) -> np.ndarray:
        return self.box.from_shares((raw_actions + 1) / 2)

    def sample_with_gradient(self, parameters: Tensor) -> tuple[Tensor, Tensor]:
        """Reparameterised raw actions, and their log-probabilities."""
        mean, log_deviation = parameters.chunk(2, dim=1)
        log_deviation, noise = log_deviation.clamp(*self._LOG_DEVIATIONS), torch.randn_like(mean)
        unsquashed = torch.addcmul(mean, log_deviation.exp(), noise)
        # log(1 - tanh²), in a form that stays finite where tanh rounds to 1.
        log_slope = 2 * (math.log(2) - unsquashed - nn.functional.softplus(-2 * unsquashed))
        negative_log_probs = (noise.square() / 2 + _LOG_SQRT_TAU + log_deviation + log_slope).sum(1)
        return unsquashed.tanh(), -negative_log_probs


class CategoricalHead(ExactHead):
    def __init__(self, features: int, space: spaces.Discrete) -> None:
        super().__init__(features, int(space.n))
        self._first_action = int(space.start)

    def forward(self, features: Tensor, action_mask: Tensor | None = None) -> Tensor:
        return _masked(self.linear(features), action_mask).log_softmax(1)

    def sample(self, parameters: Tensor) -> Tensor:
        return _with_gumbel_noise(parameters).argmax(1)

    def deterministic_action(self, parameters: Tensor) -> Tensor:
        return parameters.argmax(1)

    def distribution(self, parameters: Tensor) -> distributions.Distribution:
        return distributions.Categorical(logits=parameters, validate_args=False)

    def to_action(self, raw_actions: np.ndarray) -> np.ndarray:
        return raw_actions + self._first_action

    def log_prob(self, parameters: Tensor, raw_actions: Tensor) -> Tensor:
        return parameters.gather(1, raw_actions[:, None])[:, 0]

    def entropy(self, parameters: Tensor) -> Tensor:
        return -(parameters.exp() * parameters).sum(1)


class MultiCategoricalHead(ExactHead):
    """Independent choices. Each is padded to the longest, with options that are never taken."""

    _is_option: Tensor
    _place_in_mask: Tensor

    def __init__(self, features: int, space: Choices) -> None:
        choices = ChoiceActions(space)
        is_option = torch.from_numpy(np.arange(choices.sizes.max()) < choices.sizes[:, None])
        super().__init__(features, is_option.numel())
        self._choices, self._shape = choices, tuple(is_option.shape)
        self.register_buffer("_is_option", is_option.flatten(), persistent=False)
        self.register_buffer("_place_in_mask", self._is_option.cumsum(0) - 1, persistent=False)

    def forward(self, features: Tensor, action_mask: Tensor | None = None) -> Tensor:
        allowed = self._is_option
        if action_mask is not None:
            allowed = allowed & action_mask[:, self._place_in_mask]
        logits = _masked(self.linear(features), allowed).unflatten(1, self._shape)
        return logits.log_softmax(2).flatten(1)

    def sample(self, parameters: Tensor) -> Tensor:
        return self.deterministic_action(_with_gumbel_noise(parameters))

    def deterministic_action(self, parameters: Tensor) -> Tensor:
        return parameters.unflatten(1, self._shape).argmax(2)

    def distribution(self, parameters: Tensor) -> distributions.Distribution:
        logits = parameters.unflatten(1, self._shape)
        each = distributions.Categorical(logits=logits, validate_args=False)
        return distributions.Independent(each, 1, validate_args=False)

    def to_action(self, raw_actions: np.ndarray) -> np.ndarray:
        return self._choices.from_indices(raw_actions)

    def log_prob(self, parameters: Tensor, raw_actions: Tensor) -> Tensor:
        return parameters.unflatten(1, self._shape).gather(2, raw_actions[:, :, None]).sum((1, 2))

    def entropy(self, parameters: Tensor) -> Tensor:
        return -(parameters.exp() * parameters).sum(1)


def make_head(
    features: int, space: spaces.Space, continuous_head: str, mapping: int = MAPPING_VERSION
) -> StochasticHead:
    require_usable_actions(space, "the environment")
    if isinstance(space, spaces.Discrete):
        return CategoricalHead(features, space)
    if isinstance(space, Choices):
        return MultiCategoricalHead(features, space)
    assert isinstance(space, spaces.Box)
    heads: dict[str, Callable[..., StochasticHead]] = {
        "beta": BetaHead,
        "gaussian": GaussianHead,
        "squashed": SquashedHead,
    }
    return heads[continuous_head](features, BoxActions(space, mapping))
