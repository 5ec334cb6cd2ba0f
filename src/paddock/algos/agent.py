"""A policy and the networks that train with it, sized from Gymnasium spaces."""

import contextlib
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
import torch
from gymnasium import spaces
from torch import Tensor, nn

from paddock.algos.acting import actions_for
from paddock.algos.choice import learner_class
from paddock.algos.critics import TwinCritics, value_network
from paddock.algos.dense import trunk
from paddock.algos.encoders import make_encoder, with_small_images_as_numbers
from paddock.algos.heads import DeterministicHead, Head, make_head
from paddock.algos.moments import RunningMoments
from paddock.algos.recurrence import Memory
from paddock.algos.settings import AlgoSettings, NetworkSettings
from paddock.config.calls import Call
from paddock.envs.action_masks import option_counts
from paddock.envs.actions import MAPPING_VERSION, BoxActions, Choices
from paddock.envs.layout import RowLayout
from paddock.envs.spaces import CRITIC_ONLY, build_space, describe_space
from paddock.errors import InputError, suggestion
from paddock.training.checkpoints import load_model
from paddock.training.ranks import Ranks


class Features(NamedTuple):
    """Observations after the normaliser and the encoder, as one row of floats each."""

    actor: Tensor
    critic: Tensor
    """The actor's, followed by the observation's `critic_only` entry if it has one."""
    action_mask: Tensor | None = None
    """True for the options that are allowed."""

    def detach(self) -> "Features":
        return Features(self.actor.detach(), self.critic.detach(), self.action_mask)


class Agent(nn.Module):
    _is_shown: Tensor
    uses_bfloat16 = False
    """In the encoder. Only training sets it."""
    _compiled_encoder: Callable[[Any], Tensor] | None = None

    def __init__(
        self,
        observation_space: spaces.Space,
        action_space: spaces.Space,
        settings: NetworkSettings,
        algo: str = "ppo",
        *,
        action_mapping: int = MAPPING_VERSION,
        has_action_masks: bool = False,
        hidden_places: Sequence[int] = (),
        learner: AlgoSettings | None = None,
    ) -> None:
        """`algo` is the learner's family. `learner` is given if its class makes the actor."""
        super().__init__()
        if algo == "sac" and isinstance(action_space, Choices):
            raise InputError(f"SAC cannot take the actions {action_space}. Use algo=ppo.")
        self.observation_space, self.action_space = observation_space, action_space
        self.settings, self.algo, self._learner = settings, algo, learner
        self._action_mapping, self._hidden_places = action_mapping, list(hidden_places)
        self._state: Tensor | None = None
        self.trained_on: dict[str, str] = {}
        """What its spaces do not tell of its task, such as a driving policy's `car`."""

        mask_size = sum(option_counts(action_space)) if has_action_masks else 0
        self.layout = RowLayout(
            with_small_images_as_numbers(observation_space, settings), mask_size
        )
        self.register_buffer("_is_shown", _shown(self.layout, hidden_places), persistent=False)
        self._normalised = at = _normalised_slice(self.layout, settings.normalise_inputs)
        self.normaliser = RunningMoments(at.stop - at.start) if settings.normalise_inputs else None
        self.encoder = make_encoder(self.layout, settings)
        with torch.no_grad():
            blank = self.features(self.blank_rows(2))
        self.actor_inputs, self.critic_inputs = blank.actor.shape[1], blank.critic.shape[1]
        """The widths of the `Features`."""

        self.actor_memory: Memory | None = None
        self.critic_memory: Memory | None = None
        if algo == "own":
            self._make_own_actor(blank)
        else:
            self._make_actor_and_critic()
        self.state_size: int = getattr(self.actor_memory or self.actor, "state_size", 0)
        """The numbers that the policy carries from one step to the next."""

    def _make_actor_and_critic(self) -> None:
        settings, widths = self.settings, [self.actor_inputs]
        if self.encoder is None:
            slices = self.layout.number_slices
            widths = [at.stop - at.start for key, at in slices.items() if key != CRITIC_ONLY]
        if settings.recurrent:
            self.actor_memory = Memory(self.actor_inputs, settings)
            self.critic_memory = Memory(self.critic_inputs, settings)
            widths = [settings.recurrent_size, *widths]
        actor, size = trunk(widths, settings)
        self.actor: nn.Module = actor
        self.head: Head = make_head(
            size, self.action_space, settings.continuous_head, self._action_mapping
        )
        self.critic = (
            TwinCritics(self.critic_inputs, self.action_space, settings)
            if self.algo == "sac"
            else value_network([*widths, *filter(None, [self.layout.critic_only])], 1, settings)
        )

    def _make_own_actor(self, blank: Features) -> None:
        head = DeterministicHead(self.action_space, self._action_mapping)
        if self._learner is None:
            actor: Any = value_network([self.actor_inputs], head.outputs, self.settings)
            if isinstance(self.action_space, spaces.Box):
                actor.append(nn.Tanh())
        else:
            make = learner_class(self._learner.name).make_actor
            actor = make(self.actor_inputs, head.outputs, self._learner)
            _require_usable_actor(actor, blank.actor, head.outputs, self._learner.name)
        self.actor, self.head = actor, head

    @property
    def device(self) -> torch.device:
        return self._is_shown.device

    def multiplications(self) -> int:
        """Roughly, for one sample. Convolutions take dozens for each byte of an image."""
        image_bytes = sum(at.stop - at.start for at in self.layout.image_slices.values())
        return sum(each.numel() for each in self.parameters()) + 50 * image_bytes

    def blank_rows(self, count: int) -> Tensor:
        return torch.zeros(count, self.layout.row_bytes, dtype=torch.uint8, device=self.device)

    def blank_state(self, count: int) -> Tensor:
        """The policy's state at the start of an episode."""
        return torch.zeros(count, self.state_size, device=self.device)

    def numbers_of(self, rows: Tensor) -> Tensor:
        return rows.view(torch.float32)[:, : self.layout.numbers]

    def features(self, observations: Tensor) -> Features:
        """Of packed observations, as a learner's `envs` and buffer give them."""
        layout, rows = self.layout, observations.to(self.device)
        images = {key: rows[:, at] for key, at in layout.image_slices.items()}
        action_mask = rows[:, layout.forbidden] == 0 if layout.mask_size else None
        return self.features_of_parts(self.numbers_of(rows), images, action_mask)

    def features_of_parts(
        self, numbers: Tensor, images: Mapping[str, Tensor], action_mask: Tensor | None
    ) -> Features:
        layout, at = self.layout, self._normalised
        if self._hidden_places:
            numbers = numbers * self._is_shown
        if self.normaliser is not None:
            parts = numbers[:, : at.start], self.normaliser(numbers[:, at]), numbers[:, at.stop :]
            numbers = parts[1] if parts[1].shape[1] == layout.numbers else torch.cat(parts, 1)
        public = layout.numbers - layout.critic_only
        if self.encoder is None:
            return Features(numbers[:, :public], numbers, action_mask)
        encoded = self._encode(numbers, images)
        return Features(encoded, torch.cat([encoded, numbers[:, public:]], 1), action_mask)

    def _encode(self, numbers: Tensor, images: Mapping[str, Tensor]) -> Tensor:
        """The encoder gets floats in the shapes of the space, with images from 0 to 1."""
        layout, count = self.layout, numbers.shape[0]
        flat = {key: numbers[:, at] for key, at in layout.number_slices.items()}
        flat |= {key: image.float().mul_(1 / 255) for key, image in images.items()}
        flat.pop(CRITIC_ONLY, None)
        parts = {key: part.reshape(count, *layout.shapes[key]) for key, part in flat.items()}
        encode = (torch.is_grad_enabled() and self._compiled_encoder) or self.encoder
        assert encode is not None
        rounded = self.uses_bfloat16 and torch.autocast(numbers.device.type, torch.bfloat16)
        with rounded or contextlib.nullcontext():
            encoded = encode(parts if layout.is_dict else parts[""])
        if not (isinstance(encoded, Tensor) and encoded.dim() == 2 and encoded.shape[0] == count):
            raise InputError(
                "algo.network.encoder must return a tensor with one flat row for each of the "
                f"{count} observations, not {getattr(encoded, 'shape', encoded)}."
            )
        return encoded.float()

    def compile_encoder(self) -> None:
        """For passes with gradients, which come in few sizes.

        Each size gets its own kernels and none falls back, so a restart changes no bit.
        """
        if self.encoder is None:
            raise InputError("algo.compile is for an encoder, and this network has none. Unset it.")
        self._compiled_encoder = torch.compile(self.encoder.forward, dynamic=False, fullgraph=True)

    def policy(self, features: Features) -> Tensor:
        """The actor's output, with forbidden actions ruled out."""
        return self.head(self.actor(features.actor), features.action_mask)

    def policy_step(self, features: Features, state: Tensor) -> tuple[Tensor, Tensor]:
        """As `policy`, also for one with memory. It returns the next state too."""
        if self.actor_memory:
            remembered, state = self.actor_memory(features.actor, state)
            features = features._replace(actor=remembered)
        elif self.state_size:
            outputs, state = self.actor(features.actor, state)
            return self.head(outputs, features.action_mask), state
        return self.policy(features), state

    def act(self, observations: Any, action_mask: Any = None) -> Any:
        """The deterministic action for one observation, or the actions for a batch.

        A recurrent policy remembers the earlier calls, until `reset`.
        """
        actions, self._state = actions_for(self, observations, self._state, action_mask)
        return actions

    def reset(self, ended: Any = None) -> None:
        """Call it as episodes begin. For a batch, `ended` may flag those that do."""
        if ended is None or self._state is None:
            self._state = None
        else:
            self._state = self._state * ~torch.as_tensor(ended, dtype=torch.bool).reshape(-1, 1)

    def adapt_to(self, numbers: Tensor, ranks: Ranks) -> None:
        """Update the statistics of the input normaliser, which there must be."""
        assert self.normaliser is not None
        self.normaliser.add(numbers[:, self._normalised], ranks)

    def export(self) -> dict[str, Any]:
        """All that is needed to rebuild this agent without its environment."""
        return {
            "algo": self.algo,
            "observation_space": describe_space(self.observation_space),
            "action_space": describe_space(self.action_space),
            "network": self.settings.model_dump(
                mode="json", include=set(NetworkSettings.model_fields)
            ),
            "weights": self.state_dict(),
            "action_mapping": self._action_mapping,
            "has_action_masks": bool(self.layout.mask_size),
            "hidden_places": self._hidden_places,
            "learner": self._learner and self._learner.plain(),
            "trained_on": self.trained_on,
        }

    def restore(self, exported: Mapping[str, Any]) -> None:
        """Take the weights, and turn their output into actions as the exported agent did."""
        self.load_state_dict(exported["weights"])
        self._action_mapping = exported.get("action_mapping", 1)
        if isinstance(self.action_space, spaces.Box):
            self.head.box = BoxActions(self.action_space, self._action_mapping)

    def require_spaces(self, path: Path, observations: spaces.Space, actions: spaces.Space) -> None:
        if (self.observation_space, self.action_space) != (observations, actions):
            raise InputError(
                f"{path} was trained on another task. It maps {self.observation_space} to "
                f"{self.action_space}, and this one needs {observations} to {actions}."
            )

    @classmethod
    def load(cls, path: Path | str, encoder: str | None = None, learner: str | None = None) -> Self:
        """The agent in any `model_*.pth` file, on the CPU.

        If the user's encoder or learner made a part of it, name that too: no file may choose what
        code is run.
        """
        stored = load_model(Path(path), "agent")
        settings, own = NetworkSettings.parse(stored["network"]), stored.get("learner")
        for key, argument, needed, trusted in [
            (
                "algo.network.encoder",
                "encoder",
                settings.encoder and settings.encoder.name,
                encoder,
            ),
            ("algo.name", "learner", own and own["name"], learner),
        ]:
            if needed not in (None, trusted):
                raise InputError(
                    f"{path} needs the {argument} {needed}. If you trust that code, name it in "
                    f"{key}, or as the argument `{argument}` of Agent.load."
                )
        if own:  # Since then, the class may have lost settings that only training read.
            kind = learner_class(own["name"]).Settings
            own = kind.parse({key: own[key] for key in own if key in kind.model_fields})
        agent = cls(
            build_space(stored["observation_space"]),
            build_space(stored["action_space"]),
            settings,
            stored["algo"],
            action_mapping=stored.get("action_mapping", 1),
            has_action_masks=stored.get("has_action_masks", False),
            hidden_places=stored.get("hidden_places", ()),
            learner=own,
        )
        agent.trained_on = stored.get("trained_on", {})
        try:
            agent.load_state_dict(stored["weights"])
        except RuntimeError as error:
            raise InputError(f"{path} does not fit your network as that is now. {error}") from None
        return agent.eval()

    @classmethod
    def load_for(cls, path: Path, algo: Mapping[str, Any]) -> Self:
        """As `load`, trusting the code that a step's `algo` settings name."""
        encoder = algo["network"]["encoder"]
        return cls.load(path, encoder and Call.model_validate(encoder).name, algo["name"])


def _require_usable_actor(actor: Any, inputs: Tensor, outputs: int, name: str) -> None:
    if not isinstance(actor, nn.Module):
        raise InputError(f"The make_actor of {name} must return a torch.nn.Module.")
    with torch.no_grad():
        state = torch.zeros(len(inputs), getattr(actor, "state_size", 0))
        found = actor.eval()(inputs, state)[0] if state.numel() else actor.eval()(inputs)
    actor.train()
    if getattr(found, "shape", None) != (len(inputs), outputs):
        raise InputError(
            f"The actor of {name} must give a tensor with {outputs} numbers for each of "
            f"{len(inputs)} rows, not {getattr(found, 'shape', type(found).__name__)}."
        )


def _shown(layout: RowLayout, hidden_places: Sequence[int]) -> Tensor:
    """One for each of the layout's numbers, or zero if it is at one of the `hidden_places`."""
    if not hidden_places:
        return torch.ones(layout.numbers)
    flat = ~np.isin(np.arange(spaces.flatdim(layout.space)), hidden_places)
    parts = spaces.unflatten(layout.space, flat)
    by_key = parts if layout.is_dict else {"": parts}
    return torch.tensor([each for key in layout.number_slices for each in by_key[key].flat]).float()


def _normalised_slice(layout: RowLayout, entry: bool | str) -> slice:
    if isinstance(entry, bool):
        return slice(0, layout.numbers)
    if entry not in layout.number_slices:
        raise InputError(
            f"algo.network.normalise_inputs is '{entry}', but the observation has no such entry of "
            f"numbers. {suggestion(entry, ['true', 'false', *filter(None, layout.number_slices)])}"
        )
    return layout.number_slices[entry]
