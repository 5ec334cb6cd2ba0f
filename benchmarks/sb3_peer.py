"""Stable-Baselines3's PPO on paddock's simulator, with the network and settings of PPO_000.

It gets every advantage that it can use: the batched environment with no wrapper per world, the
same thread count, and no logging.
"""

from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from stable_baselines3 import PPO
from stable_baselines3.common.policies import BasePolicy
from stable_baselines3.common.vec_env import VecEnv

from paddock.algos.agent import Agent, Features
from paddock.algos.dense import Dense
from paddock.algos.settings import PPOSettings
from paddock.driving.env import DrivingVectorEnv


def _rows(observations: dict[str, np.ndarray]) -> np.ndarray:
    return np.concatenate([observations["scene"], observations["critic_only"]], axis=-1)


class _Adapter(VecEnv):  # type: ignore[misc]
    """Actions are the Beta's own draws, in (0, 1)."""

    def __init__(self, env: DrivingVectorEnv) -> None:
        self._env = env
        rows = spaces.flatten_space(env.single_observation_space)
        super().__init__(env.num_envs, rows, spaces.Box(0, 1, (2,)))

    def reset(self) -> np.ndarray:
        return _rows(self._env.reset(seed=0)[0])

    def step_async(self, actions: np.ndarray) -> None:
        self._actions = 2 * actions - 1

    def step_wait(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, list[dict[str, Any]]]:
        observations, rewards, terminated, truncated, batched = self._env.step(self._actions)
        infos: list[dict[str, Any]] = [{}] * self.num_envs
        for world in np.flatnonzero(ended := terminated | truncated):
            infos[world] = {
                "terminal_observation": _rows(batched["final_obs"][world]),
                "TimeLimit.truncated": truncated[world],
            }
        return _rows(observations), rewards, ended, infos

    def get_attr(self, *_: Any) -> list[None]:
        return [None] * self.num_envs

    close = set_attr = env_method = env_is_wrapped = get_attr


class _BetaPolicy(BasePolicy):  # type: ignore[misc]
    """Stable-Baselines3 has no Beta head and no critic-only inputs, so it borrows our agent."""

    def __init__(
        self, rows: spaces.Box, draws: spaces.Box, rate: Any, agent: Agent, use_sde: bool
    ) -> None:
        super().__init__(rows, draws)
        self.agent = agent
        self.optimizer = torch.optim.Adam(self.parameters(), rate(1), eps=1e-5)

    def _distribution(self, rows: torch.Tensor) -> torch.distributions.Beta:
        alpha, beta = self.agent.policy(Features(rows[:, : self.agent.actor_inputs], rows)).chunk(
            2, dim=1
        )
        return torch.distributions.Beta(alpha, beta, validate_args=False)

    def forward(self, rows: torch.Tensor) -> tuple[torch.Tensor, ...]:
        distribution = self._distribution(rows)
        draws = distribution.sample().clamp(1e-7, 1 - 1e-7)
        return draws, self.predict_values(rows), distribution.log_prob(draws).sum(1)

    def evaluate_actions(self, rows: torch.Tensor, draws: torch.Tensor) -> tuple[torch.Tensor, ...]:
        distribution = self._distribution(rows)
        log_probs, entropies = distribution.log_prob(draws), distribution.entropy()
        return self.predict_values(rows), log_probs.sum(1), entropies.sum(1)

    def predict_values(self, rows: torch.Tensor) -> torch.Tensor:
        return self.agent.critic(rows)

    def _predict(self, rows: torch.Tensor, deterministic: bool = False) -> torch.Tensor:
        return self._distribution(rows).mean


def make_peer(env: DrivingVectorEnv, settings: PPOSettings, device: torch.device) -> PPO:
    agent = Agent(env.single_observation_space, env.single_action_space, settings.network)
    for layer in agent.modules():  # Its own networks are made of torch's plain layers.
        if isinstance(layer, Dense):
            layer.__class__ = torch.nn.Linear  # type: ignore[assignment]
    return PPO(
        _BetaPolicy,
        _Adapter(env),
        policy_kwargs={"agent": agent},
        learning_rate=settings.learning_rate,
        n_steps=settings.rollout_steps,
        batch_size=settings.rollout_steps * env.num_envs // settings.minibatches,
        n_epochs=settings.epochs,
        gamma=settings.discount,
        gae_lambda=settings.gae_lambda,
        clip_range=settings.clip_range,
        clip_range_vf=settings.value_clip_range,
        normalize_advantage=settings.normalise_advantages,
        ent_coef=settings.entropy_weight,
        vf_coef=settings.value_weight / 2,
        max_grad_norm=settings.max_gradient_norm,
        device=device,
        seed=0,
    )
