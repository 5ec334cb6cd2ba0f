"""The forward passes of PPO's networks, with or without memory.

A row of hidden states holds the actor's and then the critic's. Without memory, it is empty.
"""

import numpy as np
import torch
from torch import Tensor

from paddock.algos.agent import Agent
from paddock.algos.batches import Batch


def cleared_at(starts: np.ndarray, states: Tensor) -> Tensor:
    """Memory is cleared as an episode starts."""
    if not states.shape[1]:
        return states
    return states * torch.from_numpy(~starts[:, None]).to(states.device)


def one_step(agent: Agent, observations: Tensor, states: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """The distribution's parameters, the values, and the next hidden states."""
    features = agent.features(observations)
    if agent.actor_memory and agent.critic_memory:
        of_actor, of_critic = states.chunk(2, dim=1)
        actor, of_actor = agent.actor_memory(features.actor, of_actor)
        critic, of_critic = agent.critic_memory(features.critic, of_critic)
        features = features._replace(actor=actor, critic=critic)
        states = torch.cat([of_actor, of_critic], 1)
    return agent.policy(features), agent.critic(features.critic)[:, 0], states


def predict(agent: Agent, batch: Batch, rows: slice) -> tuple[Tensor, Tensor, Tensor]:
    """For these rows: the distribution's parameters, the log-probabilities, and the values."""
    features = agent.features(batch.observations[rows])
    if agent.actor_memory and agent.critic_memory:
        (of_actor, of_critic), firsts = batch.states[rows].chunk(2, dim=1), batch.firsts[rows]
        features = features._replace(
            actor=agent.actor_memory.over_sequences(features.actor, of_actor, firsts),
            critic=agent.critic_memory.over_sequences(features.critic, of_critic, firsts),
        )
    parameters = agent.policy(features)
    log_probs = batch.head.log_prob(parameters, batch.actions[rows])
    return parameters, log_probs, agent.critic(features.critic)[:, 0]
