"""An actor and a critic, sized from Gymnasium spaces."""

import itertools
import math
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from gymnasium import spaces
from torch import Tensor, nn

from paddock.experiment.checkpoints import load_checkpoint
from paddock.experiment.errors import InputError
from paddock.learners.heads import make_head
from paddock.learners.settings import NetworkSettings
from paddock.pool.spaces import build_space, describe_space

CRITIC_ONLY = "critic_only"
"""The entry of a Dict observation that the critic sees and the actor does not."""


def _mlp(inputs: int, settings: NetworkSettings) -> nn.Sequential:
    layers: list[nn.Module] = []
    for before, after in itertools.pairwise([inputs, *settings.hidden_sizes]):
        linear = nn.Linear(before, after)
        nn.init.orthogonal_(linear.weight, math.sqrt(2))
        nn.init.zeros_(linear.bias)
        layers += [linear, nn.Tanh() if settings.activation == "tanh" else nn.ReLU(inplace=True)]
    return nn.Sequential(*layers)


class Agent(nn.Module):
    """Both networks read one row of `inputs`. The actor stops before the critic-only part."""

    def __init__(
        self, observation_space: spaces.Space, action_space: spaces.Space, settings: NetworkSettings
    ) -> None:
        super().__init__()
        self.observation_space, self.action_space = observation_space, action_space
        self.settings = settings
        is_dict = isinstance(observation_space, spaces.Dict)
        parts = dict(observation_space) if is_dict else {"": observation_space}  # type: ignore[call-overload]
        if not all(isinstance(part, spaces.Box) for part in parts.values()):
            raise InputError(
                f"Observations must be Box or a Dict of Box, not {observation_space}. "
                "Wrap the environment in gymnasium.wrappers.FlattenObservation."
            )
        self._keys = sorted(parts, key=lambda key: (key == CRITIC_ONLY, key)) if is_dict else None
        sizes = {key: spaces.flatdim(part) for key, part in parts.items()}
        critic_inputs = sum(sizes.values())
        self._actor_inputs = critic_inputs - sizes.get(CRITIC_ONLY, 0)

        self.actor = _mlp(self._actor_inputs, settings)
        actor_features = (self._actor_inputs, *settings.hidden_sizes)[-1]
        self.head = make_head(actor_features, action_space, settings.continuous_head)
        critic_features = (critic_inputs, *settings.hidden_sizes)[-1]
        self.critic = _mlp(critic_inputs, settings).append(nn.Linear(critic_features, 1))

    def inputs(self, observations: Any) -> Tensor:
        """A batch of observations as one row each."""
        parts = [observations] if self._keys is None else [observations[key] for key in self._keys]
        rows = [part.reshape(len(part), -1) for part in parts]
        return torch.from_numpy(np.concatenate(rows, axis=1, dtype=np.float32))

    def policy(self, inputs: Tensor) -> Tensor:
        """The parameters of the head's distribution."""
        return self.head(self.actor(inputs[:, : self._actor_inputs]))

    def value(self, inputs: Tensor) -> Tensor:
        return self.critic(inputs)[:, 0]

    @torch.inference_mode()
    def act(self, observations: Any) -> np.ndarray:
        """Actions for a batch of observations, without exploration."""
        parameters = self.policy(self.inputs(observations)).numpy()
        return self.head.to_action(self.head.typical(parameters))

    def export(self) -> dict[str, Any]:
        """All that is needed to rebuild this agent without its environment."""
        return {
            "observation_space": describe_space(self.observation_space),
            "action_space": describe_space(self.action_space),
            "network": self.settings.plain(),
            "weights": self.state_dict(),
        }

    def take_weights(self, path: Path) -> None:
        """From the agent in any `model_*.pth` file, which must be built like this one."""
        source = self.load(path)
        for key, theirs in source.settings.plain().items():
            if theirs != (ours := self.settings.plain()[key]):
                raise InputError(
                    f"{path} has algo.network.{key}={theirs}, but this experiment has {ours}. "
                    "To train on from it, use the same."
                )
        source.require_spaces(path, self.observation_space, self.action_space)
        self.load_state_dict(source.state_dict())

    def require_spaces(self, path: Path, observations: spaces.Space, actions: spaces.Space) -> None:
        if (self.observation_space, self.action_space) != (observations, actions):
            raise InputError(
                f"{path} was trained on another task. It maps {self.observation_space} to "
                f"{self.action_space}, and this one needs {observations} to {actions}."
            )

    @classmethod
    def load(cls, path: Path | str) -> Self:
        """The agent in any `model_*.pth` file."""
        stored = load_checkpoint(Path(path))["agent"]
        agent = cls(
            build_space(stored["observation_space"]),
            build_space(stored["action_space"]),
            NetworkSettings.parse(stored["network"]),
        )
        agent.load_state_dict(stored["weights"])
        return agent
