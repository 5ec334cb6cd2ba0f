"""A trained agent's deterministic actions, for observations as a user has them."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from torch import Tensor

from paddock.envs.action_masks import flat_mask, option_counts
from paddock.envs.layout import RowLayout
from paddock.envs.spaces import CRITIC_ONLY
from paddock.errors import InputError

if TYPE_CHECKING:
    from paddock.algos.agent import Agent


@torch.inference_mode()
def actions_for(
    agent: "Agent", observations: Any, state: Tensor | None, action_mask: Any = None
) -> tuple[Any, Tensor]:
    """The actions and the next state. A `state` of None starts new episodes."""
    batch, count = _as_batch(agent.layout, observations)
    features = agent.features(torch.from_numpy(agent.layout.pack(batch)))
    if action_mask is not None:
        options, masks = option_counts(agent.action_space), action_mask if count else [action_mask]
        allowed = torch.from_numpy(np.stack([flat_mask(each, options) for each in masks]))
        features = features._replace(action_mask=allowed.to(agent.device))
    elif agent.layout.mask_size:
        raise InputError('This policy was trained with action masks. Give it info["action_mask"].')

    if state is None or not agent.state_size:
        state = agent.blank_state(count or 1)
    elif len(state) != (count or 1):
        raise InputError(
            f"This policy remembers {len(state)} episodes, but now has {count or 1} observations. "
            "Call its reset() first."
        )
    parameters, state = agent.policy_step(features, state)
    actions = agent.head.to_action(agent.head.deterministic_action(parameters).numpy(force=True))
    return actions if count else actions[0], state


def _as_batch(layout: RowLayout, observations: Any) -> tuple[Any, int | None]:
    """With every entry of the layout, and the size of the batch: None for a single observation."""
    given = observations if layout.is_dict else {"": observations}
    shapes = {key: shape for key, shape in layout.shapes.items() if key != CRITIC_ONLY}
    if not (isinstance(given, Mapping) and shapes.keys() <= given.keys()):
        raise InputError(f"An observation must be a dict with {', '.join(shapes)}.")
    parts = {key: np.asarray(given[key]) for key in shapes}
    is_single = all(parts[key].shape == shape for key, shape in shapes.items())
    if is_single:
        parts = {key: part[None] for key, part in parts.items()}
    count = len(np.atleast_1d(next(iter(parts.values()))))
    for key, shape in shapes.items():
        if parts[key].shape[:1] != (count,) or parts[key].size != count * np.prod(shape):
            what = f"The observation's '{key}'" if key else "An observation"
            raise InputError(
                f"{what} must have the shape {shape}, or be a batch of such, but it has "
                f"{parts[key].shape}. For a space that is no Box, use gymnasium.spaces.flatten."
            )
    if layout.critic_only:
        parts[CRITIC_ONLY] = np.zeros((count, layout.critic_only))
    return parts if layout.is_dict else parts[""], None if is_single else count
