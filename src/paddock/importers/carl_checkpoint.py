"""A checkpoint of CaRL's Python learner with its `config.json`, as a model and an experiment."""

import functools
import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from torch import Tensor

from paddock.algos.agent import Agent
from paddock.algos.settings import NetworkSettings
from paddock.config.validation import expand_home
from paddock.driving.observers import ACTION_SPACE
from paddock.driving.settings import TaskSettings, trained_on
from paddock.errors import InputError
from paddock.importers.writing import FlagParser, Translation, naming, require_mapping, required
from paddock.training.checkpoints import load_tensors, save_checkpoint

_NETWORK = {
    "convolutions": [
        *([channels, 5, 2] for channels in (8, 16, 24, 32)),
        *([64, 3, 2], [128, 3, 1], [256, 3, 1]),
    ],
    "number_sizes": [256, 256],
    "joint_sizes": [512, 256],
    "hidden_sizes": [256, 256],
    "layer_norm": True,
    "orthogonal_weights": False,
    "activation": "relu",
    "continuous_head": "beta",
}
# With any other value, the network or its inputs are not those that paddock has.
_MUST_BE: dict[str, Any] = {
    "image_encoder": "roach_ln2",
    "distribution": "beta",
    "beta_min_a_b_value": 1,
    "obs_num_channels": 10,
    "obs_num_measurements": 8,
    "num_value_measurements": 10,
    "bev_semantics_width": 256,
    "bev_semantics_height": 256,
    "num_route_points_rendered": 150,
    "condition_outside_junction": False,
    **dict.fromkeys(["use_new_bev_obs", "use_layer_norm", "use_layer_norm_policy_head"], True),
    **dict.fromkeys(["render_green_tl", "render_speed_lines", "render_yellow_time"], True),
    "use_shoulder_channel": True,
}
# Older configurations lack some of these.
_MUST_BE_IF_GIVEN: dict[str, Any] = {
    **dict.fromkeys(["use_lstm", "use_temperature", "use_hl_gauss_value_loss"], False),
    **dict.fromkeys(["use_history", "use_positional_encoding", "render_shoulder"], False),
    "frame_rate": 10,
    "action_repeat": 1,
}
_MODULES = {
    "encoder.stacks.0.": "features_extractor.cnn.",
    "encoder.for_numbers.": "features_extractor.state_linear.",
    "encoder.joint.": "features_extractor.linear.",
    "actor.": "policy_head.",
    "critic.": "value_head.",
}
_CONSTANTS = ("action_dist.", "action_space_")
# The critic's input for the route that is left: CaRL's is in units of 100 m, and paddock's in km.
_ROUTE_LEFT, _UNITS_PER_KM = 256 + 2, 10
_MOST_CONFIG_BYTES = 2**24


def translate(arguments: Sequence[str]) -> Translation:
    parser = FlagParser("carl_checkpoint")
    parser.add_argument("--model", type=Path, required=True)
    parser.add_argument("--config", type=Path)
    flags = parser.parse_args(arguments)
    if not (model := expand_home(flags.model)).is_file():
        raise InputError(f"--model: there is no file {model}. Name one such as model_final.pth.")
    config_file = expand_home(flags.config or model.with_name("config.json"))
    with naming(config_file):
        config = _read_config(config_file)
        view = {
            "size_px": 256,
            "px_per_m": required(config, "pixels_per_meter", float),
            "behind_px": required(config, "pixels_ev_to_bottom", int),
            "drawing": "carl",
        }
        task = TaskSettings.parse({"observation": "birds_eye", "birds_eye": view})
    with naming(model):
        agent = _convert(load_tensors(model))
    agent.trained_on = trained_on("mkz", task)
    samples = config.get("global_step")
    stored = {"agent": agent.export(), "samples": samples if isinstance(samples, int) else 0}

    result = Translation("PPO_paper", write_model=functools.partial(save_checkpoint, state=stored))
    settings = {"task.birds_eye": view, "car.model": "mkz", "algo.network": _NETWORK}
    result.honour("--config", settings, f"{config_file} gives CaRL's view, with raw steering")
    return result


def _read_config(path: Path) -> dict[str, Any]:
    """As plain JSON. jsonpickle, which wrote it, would run code that it names."""
    if not path.is_file() or path.stat().st_size > _MOST_CONFIG_BYTES:
        raise InputError("it is absent, or over 16 MiB. Name the run's config.json with --config.")
    try:
        config = require_mapping(json.loads(path.read_bytes()), path)
    except (ValueError, RecursionError) as error:
        raise InputError(f"it is no JSON configuration: {error}") from None
    if _MUST_BE.keys().isdisjoint(config):
        raise InputError("it is no configuration of CaRL's. Name the run's own with --config.")
    for key, wanted in (_MUST_BE | _MUST_BE_IF_GIVEN).items():
        if (found := config.get(key, _MUST_BE_IF_GIVEN.get(key))) != wanted:
            raise InputError(
                f"{key} is {json.dumps(found)}, but paddock converts only CaRL's released network "
                f"and view, with {json.dumps(wanted)}. Score this one with its own agent, in a "
                "leaderboard experiment."
            )
    return config


def _convert(theirs: Any) -> Agent:
    if not (isinstance(theirs, Mapping) and all(map(torch.is_tensor, theirs.values()))):
        raise InputError("it is no state dict. Name a model of CaRL's Python learner.")
    # torch.compile puts this before every name.
    left = {str(key).removeprefix("_orig_mod."): each for key, each in theirs.items()}
    observations: dict[str, spaces.Space] = {
        "birds_eye": spaces.Box(0, 255, (10, 256, 256), np.uint8),
        "critic_only": spaces.Box(-np.inf, np.inf, (10,)),
        "measurements": spaces.Box(-np.inf, np.inf, (8,)),
    }
    agent = Agent(spaces.Dict(observations), ACTION_SPACE, NetworkSettings.parse(_NETWORK))

    def take(name: str) -> Tensor:
        if name not in left:
            raise InputError(f"it has no {name}. Name a model of CaRL's Python learner.")
        return left.pop(name)

    def weights_for(name: str) -> Tensor:
        if name.startswith("head."):  # The Beta's alphas, and then its betas.
            part = name.rpartition(".")[2]
            return torch.cat([take(f"dist_mu.0.{part}"), take(f"dist_sigma.0.{part}")])
        prefix = next(filter(name.startswith, _MODULES))
        return take(_MODULES[prefix] + name.removeprefix(prefix))

    try:
        agent.load_state_dict({name: weights_for(name) for name in agent.state_dict()})
    except RuntimeError as error:
        raise InputError(f"it does not fit its config.json. {error}") from None
    if unused := [name for name in left if not name.startswith(_CONSTANTS)]:
        raise InputError(f"it has {unused[0]}, which CaRL's released network lacks.")
    agent.state_dict()["critic.0.weight"][:, _ROUTE_LEFT] *= _UNITS_PER_KM
    return agent
