"""An actor and its critics, sized from Gymnasium spaces."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from gymnasium import spaces
from torch import Tensor, nn

from paddock.algos.critics import TwinCritics, value_network
from paddock.algos.dense import trunk
from paddock.algos.encoders import make_encoder, with_small_images_as_numbers
from paddock.algos.heads import make_head
from paddock.algos.inputs import InputLayout
from paddock.algos.moments import RunningMoments
from paddock.algos.settings import NetworkSettings
from paddock.envs.actions import MAPPING_VERSION, BoxActions, Choices
from paddock.envs.spaces import CRITIC_ONLY, build_space, describe_space
from paddock.errors import InputError, suggestion
from paddock.training.checkpoints import load_model
from paddock.training.ranks import Ranks


class Agent(nn.Module):
    """Turns rows of bytes into features, of which the actor skips the critic-only last ones."""

    def __init__(
        self,
        observation_space: spaces.Space,
        action_space: spaces.Space,
        settings: NetworkSettings,
        algo: str = "ppo",
        action_mapping: int = MAPPING_VERSION,
    ) -> None:
        super().__init__()
        if algo == "sac" and isinstance(action_space, Choices):
            raise InputError(f"SAC cannot take the actions {action_space}. Use algo=ppo.")
        self.observation_space, self.action_space = observation_space, action_space
        self.settings, self.algo, self._action_mapping = settings, algo, action_mapping
        self.layout = InputLayout(with_small_images_as_numbers(observation_space, settings))
        self._normalised = at = _normalised_slice(self.layout, settings.normalise_inputs)
        self.normaliser = RunningMoments(at.stop - at.start) if settings.normalise_inputs else None
        self.encoder = make_encoder(self.layout, settings)
        with torch.no_grad():
            blank = torch.zeros(2, self.layout.row_bytes, dtype=torch.uint8)
            features = self.features(blank).shape[1]
        self._actor_features = features - self.layout.critic_only

        widths = [self._actor_features]
        if self.encoder is None:
            slices = self.layout.number_slices
            widths = [at.stop - at.start for key, at in slices.items() if key != CRITIC_ONLY]
        self.actor, size = trunk(widths, settings)
        self.head = make_head(size, action_space, settings.continuous_head, action_mapping)
        self.critic = (
            TwinCritics(features, action_space, settings)
            if algo == "sac"
            else value_network([*widths, *filter(None, [self.layout.critic_only])], 1, settings)
        )

    @property
    def device(self) -> torch.device:
        return self.head.linear.weight.device

    def features(self, rows: Tensor) -> Tensor:
        """`rows` must be on the agent's device."""
        numbers = self.layout.numbers_of(rows)
        if self.normaliser is not None:
            numbers = numbers.clone()
            numbers[:, self._normalised] = self.normaliser(numbers[:, self._normalised])
        if self.encoder is None:
            return numbers
        encoded = self.encoder(self.layout.public_parts(rows, numbers))
        if not (isinstance(encoded, Tensor) and encoded.dim() == 2 and len(encoded) == len(rows)):
            raise InputError(
                f"algo.network.encoder: {self.settings.encoder} must return a tensor with one flat "
                f"row for each of the {len(rows)} observations, not "
                f"{getattr(encoded, 'shape', encoded)}."
            )
        return torch.cat([encoded, numbers[:, self.layout.numbers - self.layout.critic_only :]], 1)

    def policy(self, features: Tensor) -> Tensor:
        """The parameters of the head's distribution."""
        return self.head(self.actor(features[:, : self._actor_features]))

    def value(self, features: Tensor) -> Tensor:
        """PPO's state values."""
        return self.critic(features)[:, 0]

    @torch.inference_mode()
    def distribution_parameters_for(self, rows: np.ndarray) -> np.ndarray:
        """`policy` for packed observations, with NumPy arrays in and out."""
        return self.policy(self.features(torch.from_numpy(rows).to(self.device))).numpy(force=True)

    @torch.inference_mode()
    def values_for(self, rows: np.ndarray) -> np.ndarray:
        return self.value(self.features(torch.from_numpy(rows).to(self.device))).numpy(force=True)

    def act(self, observations: Any) -> np.ndarray:
        """Deterministic actions for a batch of observations."""
        parameters = self.distribution_parameters_for(self.layout.pack(observations))
        return self.head.to_action(self.head.deterministic_action(parameters))

    def adapt_to(self, rows: Tensor, ranks: Ranks) -> None:
        """Update the input normaliser's statistics, if there is one."""
        if self.normaliser is not None:
            self.normaliser.add(self.layout.numbers_of(rows)[:, self._normalised], ranks)

    def export(self) -> dict[str, Any]:
        """All that is needed to rebuild this agent without its environment."""
        return {
            "algo": self.algo,
            "observation_space": describe_space(self.observation_space),
            "action_space": describe_space(self.action_space),
            "network": self.settings.plain(),
            "weights": self.state_dict(),
            "action_mapping": self._action_mapping,
        }

    def restore(self, exported: Mapping[str, Any]) -> None:
        """Take the weights, and turn their output into actions as the exported agent did."""
        self.load_state_dict(exported["weights"])
        self._action_mapping = exported.get("action_mapping", 1)
        if isinstance(self.action_space, spaces.Box):
            self.head.box = BoxActions(self.action_space, self._action_mapping)

    def take_weights(self, path: Path) -> None:
        """Copy the weights from any `model_*.pth` file with the same algorithm and network."""
        source = self.load(path, self.settings.encoder)
        theirs, ours = (
            {"name": each.algo, **{f"network.{k}": v for k, v in each.settings.plain().items()}}
            for each in (source, self)
        )
        for key in ours:
            if theirs[key] != ours[key]:
                raise InputError(
                    f"{path} has algo.{key}={theirs[key]}, but this experiment has {ours[key]}. "
                    "To train on from it, use the same."
                )
        source.require_spaces(path, self.observation_space, self.action_space)
        self.restore(source.export())

    def require_spaces(self, path: Path, observations: spaces.Space, actions: spaces.Space) -> None:
        if (self.observation_space, self.action_space) != (observations, actions):
            raise InputError(
                f"{path} was trained on another task. It maps {self.observation_space} to "
                f"{self.action_space}, and this one needs {observations} to {actions}."
            )

    @classmethod
    def load(cls, path: Path | str, encoder: str | None = None) -> Self:
        """The agent in any `model_*.pth` file, on the CPU.

        If it has an encoder of the user's own, name it too: no file may choose what code is run.
        """
        stored = load_model(Path(path), "agent")
        settings = NetworkSettings.parse(stored["network"])
        if settings.encoder not in (None, encoder):
            raise InputError(
                f"{path} needs the encoder {settings.encoder}. If you trust that code, name it in "
                "algo.network.encoder, or as the second argument of Agent.load."
            )
        spaces_ = build_space(stored["observation_space"]), build_space(stored["action_space"])
        agent = cls(*spaces_, settings, stored["algo"], stored.get("action_mapping", 1))
        try:
            agent.load_state_dict(stored["weights"])
        except RuntimeError as error:
            raise InputError(f"{path} does not fit its encoder as that is now. {error}") from None
        return agent


def _normalised_slice(layout: InputLayout, entry: bool | str) -> slice:
    if isinstance(entry, bool):
        return slice(0, layout.numbers)
    if entry not in layout.number_slices:
        raise InputError(
            f"algo.network.normalise_inputs is '{entry}', but the observation has no such entry of "
            f"numbers. {suggestion(entry, ['true', 'false', *filter(None, layout.number_slices)])}"
        )
    return layout.number_slices[entry]
