"""The environments as a learner sees them: tensors on its device, in and out."""

import copy
import math
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
import torch
from gymnasium import spaces
from gymnasium.vector.utils import concatenate, create_empty_array
from torch import Tensor

from paddock.algos.agent import Agent
from paddock.algos.episodes import EpisodeTally
from paddock.algos.memory import fits_on_gpu, pinned
from paddock.envs.action_masks import masks_in, option_counts
from paddock.envs.chunks import Infos
from paddock.envs.pool import Group, Outcome, Pool
from paddock.errors import Diverged, InputError
from paddock.runtime import heartbeat
from paddock.training.ranks import Ranks

Act = Callable[[Tensor, slice, np.ndarray], Tensor]
"""Takes some environments' observations, their rows, and their `starts`. Returns raw actions."""


class Transition(NamedTuple):
    """One step, with a row for each environment."""

    observations: Tensor
    actions: Tensor
    rewards: Tensor
    next_observations: Tensor
    """Where an episode has ended, its last observation, and not the first of the next."""
    terminated: Tensor
    truncated: Tensor
    ended: np.ndarray
    """Terminated or truncated. It is on the host, so reading it never waits for a GPU."""
    number: int
    """How many steps came before."""


class Rollout(NamedTuple):
    """Tensors by (step, environment). The next rollout overwrites `observations`."""

    observations: Tensor
    """It has one more step: where the next rollout starts."""
    starts: np.ndarray
    """Whether each of the `observations` is the first of its episode."""
    rewards: Tensor
    terminated: Tensor
    truncated: Tensor
    final_observations: Tensor
    """The last of each episode that was truncated, and so needs a bootstrap."""
    final_places: Tensor
    """Their rows in the flattened `rewards`."""


class VectorEnv:
    """One rank's environments. An episode that ends is reset in the same step.

    An observation is a row of bytes, which `agent.features` turns into floats.
    """

    def __init__(self, pool: Pool, agent: Agent, ranks: Ranks, first_rows: np.ndarray) -> None:
        self.num_envs, self.observation_space = pool.num_envs, pool.observation_space
        self.action_space: spaces.Space = copy.deepcopy(pool.action_space)
        self.steps = self.samples = 0
        """Of each environment; and of all environments of all ranks together."""
        self.episodes = EpisodeTally(pool.num_envs)
        self.pool, self._agent, self._ranks, self._device = pool, agent, ranks, ranks.device
        with torch.no_grad():
            blank = agent.policy_step(agent.features(agent.blank_rows(1)), agent.blank_state(1))
        self.example_action = agent.head.deterministic_action(blank[0])[0]
        """A raw action, for its shape and type."""
        self._seen: list[Tensor] = []
        self._rollout: Tensor | None = None
        self._sent: tuple[Tensor, Tensor] | None = None
        self._observations: Tensor | None = None
        self._slot = 0
        """Where the shared memory has the present observations."""
        self._share(first_rows, slots=2)

    @property
    def observations(self) -> Tensor:
        """The present ones."""
        if self._observations is None:
            self._observations = self._rows[self._slot].to(self._device, copy=True)
        return self._observations

    @property
    def starts(self) -> np.ndarray:
        """Whether each of the `observations` is the first of its episode."""
        return self.episodes.lengths == 0

    @property
    def is_stepping(self) -> bool:
        return self._sent is not None

    def random_actions(self) -> Tensor:
        """Uniform raw actions, among those that are allowed."""
        shape, layout = (self.num_envs, *self.example_action.shape), self._agent.layout
        if not (options := option_counts(self.action_space)):
            return 2 * torch.rand(shape, device=self._device) - 1
        scores = torch.rand(self.num_envs, sum(options), device=self._device)
        if layout.mask_size:
            scores -= self.observations[:, layout.forbidden]
        return torch.stack([each.argmax(1) for each in scores.split(options, 1)], 1).view(shape)

    def step(self, actions: Any) -> Transition:
        self.send(actions)
        return self.receive()

    def send(self, actions: Any) -> None:
        """Begin a step. The learner can work until it calls `receive`."""
        if self.is_stepping:
            raise InputError("Call envs.receive() before the environments get further actions.")
        actions, wanted = torch.as_tensor(actions).detach(), self.example_action
        shape = self.num_envs, *wanted.shape
        is_whole = not actions.is_floating_point()
        if actions.numel() != math.prod(shape) or not (wanted.is_floating_point() or is_whole):
            raise InputError(
                f"The actions for {self.action_space} must be {wanted.dtype} of shape {shape}, not "
                f"{actions.dtype} of shape {tuple(actions.shape)}."
            )
        self._sent = self.observations, actions.reshape(shape).to(wanted, copy=True)
        self._begin(self.pool.whole, self._sent[1], self._slot, int(self._slot == 0))

    def receive(self) -> Transition:
        if self._sent is None:
            raise InputError("Call envs.send(actions) before envs.receive().")
        (observations, actions), self._sent = self._sent, None
        *outcome, infos = self._finish(self.pool.whole)
        self._slot, self._observations = int(self._slot == 0), None
        reached, ended = self.observations, outcome[1] | outcome[2]
        if ended.any():
            places = self._on_device(np.flatnonzero(ended))
            reached = reached.index_copy(0, places, self._on_device(self._finals(infos, ended)))
        rewards, terminated, truncated = map(self._on_device, outcome)
        self._count_step()
        self._note(observations)
        parts = observations, actions, rewards, reached, terminated, truncated
        return Transition(*parts, ended, self.steps - 1)

    def rollout(
        self, steps: int, act: Act, is_enough: Callable[[int], bool] = lambda _: False
    ) -> Rollout:
        """Take `steps` steps, or fewer if their number `is_enough`. Nothing is copied on the CPU.

        The halves of the environments take turns, so that the simulators work during `act`.
        """
        observations, shape = self._make_room(steps), (steps, self.num_envs)
        is_copied = observations.data_ptr() != self._rows.data_ptr()
        outcomes = np.zeros(shape, np.float32), np.zeros(shape, bool), np.zeros(shape, bool)
        starts = np.tile(self.starts, (steps + 1, 1))
        finals, places = [self.pool.rows[0, :0]], [np.zeros(0, np.int64)]

        def play(half: Group) -> Iterator[None]:
            step, rows = 0, half.rows
            while step < steps:
                present, slot = step % len(self._rows), (step + 1) % len(self._rows)
                actions = act(observations[step, rows], rows, starts[step, rows])
                self._begin(half, actions, present, slot)
                yield
                outcome = self._finish(half)
                for whole, part in zip(outcomes, outcome, strict=False):
                    whole[step, rows] = part
                if (cut := outcome.truncated & ~outcome.terminated).any():
                    finals.append(self._finals(outcome.infos, cut))
                    places.append(step * self.num_envs + rows.start + np.flatnonzero(cut))
                step += 1
                starts[step, rows] = outcome.terminated | outcome.truncated
                if is_copied:  # It is over before the next actions reach the host.
                    observations[step, rows].copy_(self._rows[slot, rows], non_blocking=True)

        for begun, _ in enumerate(zip(*map(play, self.pool.halves), strict=True), 1):
            self._count_step()
            if is_enough(begun):
                steps = begun  # Each half then stops after the step that it has begun.
        self._slot, self._observations = steps % len(self._rows), None
        self._note(observations[:steps].flatten(0, 1))
        by_step = (self._on_device(each[:steps]) for each in outcomes)
        last = (self._on_device(np.concatenate(each)) for each in (finals, places))
        return Rollout(observations[: steps + 1], starts[: steps + 1], *by_step, *last)

    def rollout_bytes(self, steps: int) -> int:
        return (steps + 1) * self.num_envs * self._agent.layout.row_bytes

    def adapt_normaliser(self) -> None:
        """To the observations since the last call."""
        if self._seen:
            self._agent.adapt_to(torch.cat(self._seen), self._ranks)
            self._seen.clear()

    def state(self) -> list[Any]:
        episodes = self.episodes.returns.copy(), self.episodes.lengths.copy()
        return [self.pool.snapshot(), self.pool.rows[self._slot].copy(), *episodes]

    def restore(self, state: list[Any]) -> None:
        snapshot, rows, self.episodes.returns, self.episodes.lengths = state
        # Checkpoints of version 1 have no room for action masks.
        rows = np.pad(rows, [(0, 0), (0, self._agent.layout.row_bytes - rows.shape[1])])
        self.pool.restore(snapshot, rows)
        self._slot, self._observations = 0, None

    def _share(self, present: np.ndarray, slots: int) -> None:
        self.pool.share(self._agent.layout, present, slots)
        self._rows, self._slot = torch.from_numpy(self.pool.rows), 0
        self._observations = None
        if self._device.type == "cuda" and slots == 2:
            self._rows = pinned(self.pool.rows)

    def _make_room(self, steps: int) -> Tensor:
        """The shared memory itself is the rollout, unless that can be kept on the GPU."""
        present = self.pool.rows[self._slot]
        if self._rollout is None or len(self._rollout) != steps + 1:
            if fits_on_gpu(self._ranks, self.rollout_bytes(steps)):
                self._rollout = self._agent.blank_rows(self.num_envs).repeat(steps + 1, 1, 1)
            else:
                self._share(present, steps + 1)
                self._rollout = self._rows
        self.pool.start_from(present)
        self._rollout[0] = self._rows[0]
        return self._rollout

    def _begin(self, group: Group, raw_actions: Tensor, present: int, slot: int) -> None:
        """From one slot to another. Here is the one read from the device that each step needs."""
        if not np.isfinite(on_host := raw_actions.numpy(force=True)).all():
            raise Diverged(
                f"An action is not finite after {self.samples:,} samples. Check the loss, or lower "
                "the learning rate."
            )
        if (layout := self._agent.layout).mask_size:
            options = np.cumsum([0, *option_counts(self.action_space)[:-1]]) + on_host.reshape(
                len(on_host), -1
            )
            if np.take_along_axis(
                self.pool.rows[present, group.rows, layout.forbidden], options, 1
            ).any():
                raise InputError(
                    "The learner has chosen an action that the action mask forbids. Use "
                    "agent.policy and envs.random_actions, or set env.action_masks=false."
                )
        self.pool.begin_step(group, self._agent.head.to_action(on_host), slot)

    def _finish(self, group: Group) -> Outcome:
        outcome = self.pool.finish_step(group)
        rewards, terminated, truncated, infos = outcome
        self.episodes.add(group.rows, rewards, terminated | truncated, infos)
        return outcome._replace(rewards=rewards.astype(np.float32))

    def _finals(self, infos: Infos, which: np.ndarray) -> np.ndarray:
        layout, masks = self._agent.layout, masks_in(infos.get("final_info", {}))
        empty: Any = create_empty_array(layout.space, int(which.sum()))
        batch = concatenate(layout.space, infos["final_obs"][which], empty)
        return layout.pack(batch, None if masks is None else masks[which])

    def _count_step(self) -> None:
        self.steps += 1
        self.samples += self.num_envs * self._ranks.count
        heartbeat.report_progress(self.samples)

    def _note(self, observations: Tensor) -> None:
        if self._agent.normaliser is not None:
            self._seen.append(self._agent.numbers_of(observations).clone())

    def _on_device(self, array: np.ndarray) -> Tensor:
        return torch.from_numpy(array).to(self._device, non_blocking=True)
