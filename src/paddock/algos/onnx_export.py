"""An agent's deterministic policy as an ONNX graph, from observations to actions."""

import json
import logging
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from torch import Tensor, nn

from paddock.algos.agent import Agent
from paddock.envs.action_masks import ACTION_MASK
from paddock.envs.layout import is_image
from paddock.envs.spaces import CRITIC_ONLY, describe_space
from paddock.errors import InputError
from paddock.files import atomic_write, write_versioned

DESCRIPTION_FORMAT = 1
_OPSET = 18
_STATE, _NEXT_STATE, _ACTION = "state", "next_state", "action"


class _Policy(nn.Module):
    """It takes a tensor for each of `inputs`, in order."""

    def __init__(self, agent: Agent) -> None:
        super().__init__()
        self.agent, layout, space = agent, agent.layout, agent.observation_space
        parts = dict(space) if isinstance(space, spaces.Dict) else {"": space}
        self._keys = [key for key in parts if key != CRITIC_ONLY]
        # An entry of the observation may have a name that is needed for something else.
        taken = {_STATE, _NEXT_STATE, _ACTION, ACTION_MASK, ""}
        self.inputs: list[dict[str, Any]] = [
            _described(
                f"observation.{key}".rstrip(".") if key in taken else key,
                "uint8" if is_image(parts[key]) else "float32",
                layout.shapes[key],
                f"The observation's '{key}'." if key else "The observation.",
            )
            for key in self._keys
        ]
        actions = agent.action_space
        kind = np.dtype(actions.dtype).name
        self.outputs = [_described(_ACTION, kind, actions.shape or (), "For the environment.")]
        if layout.mask_size:
            about = "True for each option that is allowed."
            self.inputs.append(_described(ACTION_MASK, "bool", (layout.mask_size,), about))
        if size := agent.state_size:
            about = f"Zeros as an episode begins, and then the last step's {_NEXT_STATE}."
            self.inputs.append(_described(_STATE, "float32", (size,), about))
            self.outputs.append(_described(_NEXT_STATE, "float32", (size,), "The policy's memory."))

    def forward(self, *given: Tensor) -> tuple[Tensor, ...]:
        agent, layout, count = self.agent, self.agent.layout, given[0].shape[0]
        parts = {key: part.reshape(count, -1) for key, part in zip(self._keys, given, strict=False)}
        parts[CRITIC_ONLY] = torch.zeros(count, layout.critic_only)
        numbers = [parts[key].float() for key in layout.number_slices] or [parts[CRITIC_ONLY]]
        features = agent.features_of_parts(
            torch.cat(numbers, 1),
            {key: parts[key] for key in layout.image_slices},
            given[len(self._keys)] if layout.mask_size else None,
        )
        parameters, state = agent.policy_step(features, given[-1])
        actions = self._in_space(agent.head.deterministic_action(parameters))
        return (actions, state) if agent.state_size else (actions,)

    def _in_space(self, raw_actions: Tensor) -> Tensor:
        """What the head's `to_action` does with NumPy."""
        space, head = self.agent.action_space, self.agent.head
        actions = raw_actions.reshape(raw_actions.shape[0], *space.shape or ())
        if isinstance(space, spaces.Box):
            offset, factor = map(torch.tensor, head.linear_map())
            actions = offset + actions * factor
            actions = actions.round() if head.box.is_whole else actions
            low, high = (torch.tensor(each).to(actions) for each in (space.low, space.high))
            actions = actions.maximum(low).minimum(high)
        else:
            actions = actions + torch.tensor(getattr(space, "start", 0))
        return actions.to(getattr(torch, self.outputs[0]["dtype"]))


def _described(name: str, dtype: str, shape: tuple[int, ...], about: str) -> dict[str, Any]:
    return {"name": name, "dtype": dtype, "shape": ["batch", *shape], "description": about}


def export_onnx(agent: Agent, path: Path, origin: Mapping[str, Any]) -> list[Path]:
    """Writes the graph to `path`, and its description beside it. Returns both."""
    policy = _Policy(agent).eval()
    examples = tuple(
        torch.ones(3, *each["shape"][1:], dtype=getattr(torch, each["dtype"]))
        for each in policy.inputs
    )
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)  # It lists the packages that it lacks.
    try:
        with torch.no_grad(), warnings.catch_warnings(action="ignore"):
            program = torch.onnx.export(
                policy,
                examples,
                input_names=[each["name"] for each in policy.inputs],
                output_names=[each["name"] for each in policy.outputs],
                dynamic_shapes=(({0: torch.export.Dim("batch")},) * len(examples),),
                opset_version=_OPSET,
                dynamo=True,
                verbose=False,
            )
    except torch.onnx.OnnxExporterError as error:
        cause = str(error.__cause__ or error).strip().partition("\n")[0]
        raise InputError(
            f"torch cannot export your network: {cause} Write its `forward` with torch's operators "
            "alone, and with no branch on a tensor's values."
        ) from None
    assert program is not None
    if any(each.shape and each.shape.is_static() for each in program.model.graph.inputs):
        raise InputError(
            "Your network fixes the size of the batch, as len(x) does in an export. Write "
            "x.shape[0] in its place."
        )
    names = {each["name"] for each in policy.inputs}
    for value in (each for node in program.model.graph for each in node.outputs):
        if value.name in names:  # torch names results for their operators, such as `view`.
            value.name = f"{value.name}.result"
    with atomic_write(path) as file:
        file.write(program.model_proto.SerializeToString())
    # JSON has no infinity, so a missing bound is null.
    actions = json.loads(
        json.dumps(describe_space(agent.action_space)), parse_constant=lambda _: None
    )
    content = {
        **origin,
        "inputs": policy.inputs,
        "outputs": policy.outputs,
        "action_space": actions,
    }
    write_versioned(described := path.with_suffix(".json"), DESCRIPTION_FORMAT, content)
    return [path, described]
