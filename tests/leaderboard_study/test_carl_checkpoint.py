"""A checkpoint in CaRL's layout, with random weights, against a calculation in NumPy."""

import json

import numpy as np
import pytest
import torch
from helpers import placed
from numpy.lib.stride_tricks import sliding_window_view

from paddock import Agent
from paddock.algos.settings import PPOSettings
from paddock.algos.warm_start import WarmStart
from paddock.driving.env import DrivingEnv
from paddock.errors import InputError
from paddock.importers.carl_checkpoint import translate
from paddock.importers.writing import write_experiment

# Each convolution's channels, kernel, stride and output size.
CONVOLUTIONS = [(8, 5, 2, 126), (16, 5, 2, 61), (24, 5, 2, 29), (32, 5, 2, 13), (64, 3, 2, 6)]
CONVOLUTIONS += [(128, 3, 1, 4), (256, 3, 1, 2)]
LAYERS = {
    "features_extractor.state_linear": (8, 256, 256),
    "features_extractor.linear": (1280, 512, 256),
    "policy_head": (256, 256, 256),
    "value_head": (266, 256, 256),
}
SWITCHED_ON = "use_new_bev_obs use_layer_norm use_layer_norm_policy_head use_shoulder_channel"
CONFIG = {
    "py/object": "rl_config.GlobalConfig",
    **{"image_encoder": "roach_ln2", "distribution": "beta", "beta_min_a_b_value": 1.0},
    **{"obs_num_channels": 10, "obs_num_measurements": 8, "num_value_measurements": 10},
    **{"bev_semantics_width": 256, "bev_semantics_height": 256, "pixels_per_meter": 2.0},
    **{"pixels_ev_to_bottom": 100, "num_route_points_rendered": 150, "frame_rate": 10.0},
    **{"condition_outside_junction": False, "global_step": 300_154_880},
    **dict.fromkeys(SWITCHED_ON.split(), True),
    **dict.fromkeys(["render_green_tl", "render_speed_lines", "render_yellow_time"], True),
}


@pytest.fixture
def weights(repository):
    shapes, before = {"dist_mu.0": (2, 256), "dist_sigma.0": (2, 256), "value_head.6": (1, 256)}, 10
    norms = {}
    for at, (channels, kernel, _, size) in enumerate(CONVOLUTIONS):
        shapes[f"features_extractor.cnn.{3 * at}"] = channels, before, kernel, kernel
        norms[f"features_extractor.cnn.{3 * at + 1}"], before = (channels, size, size), channels
    for name, sizes in LAYERS.items():
        for at in range(2):
            shapes[f"{name}.{3 * at}"] = sizes[at + 1], sizes[at]
            norms[f"{name}.{3 * at + 1}"] = (sizes[at + 1],)
    rng, state = np.random.default_rng(0), {"action_dist.suggest_go": np.ones(2)}
    for name, shape in (shapes | norms).items():
        state[f"{name}.weight"] = rng.normal(name in norms, 0.2, shape)
        state[f"{name}.bias"] = rng.normal(0, 0.2, shape if name in norms else shape[0])
    torch.save({key: torch.tensor(each).float() for key, each in state.items()}, "model_final.pth")
    (repository / "config.json").write_text(json.dumps(CONFIG))
    return state


def carls_outputs(state, view, measurements, for_critic):
    def linear(name, x):
        return state[f"{name}.weight"] @ x + state[f"{name}.bias"]

    def normed(name, x):
        x = (x - x.mean()) / np.sqrt(x.var() + 1e-5)
        return np.maximum(x * state[f"{name}.weight"] + state[f"{name}.bias"], 0)

    def layers(name, x):
        return normed(f"{name}.4", linear(f"{name}.3", normed(f"{name}.1", linear(f"{name}.0", x))))

    x = view / 255
    for at, (_, kernel, stride, _) in enumerate(CONVOLUTIONS):
        patches = sliding_window_view(x, (kernel, kernel), (1, 2))[:, ::stride, ::stride]
        name = f"features_extractor.cnn.{3 * at}"
        x = np.einsum("chwij,ocij->ohw", patches, state[f"{name}.weight"], optimize=True)
        x = normed(f"features_extractor.cnn.{3 * at + 1}", x + state[f"{name}.bias"][:, None, None])
    numbers = layers("features_extractor.state_linear", measurements)
    features = layers("features_extractor.linear", np.append(x, numbers))
    hidden = layers("policy_head", features)
    alpha, beta = (np.logaddexp(0, linear(f"dist_{e}.0", hidden)) + 1 for e in ("mu", "sigma"))
    value = linear("value_head.6", layers("value_head", np.append(features, for_critic)))
    return 2 * alpha / (alpha + beta) - 1, value


def test_it_acts_and_values_as_carls_network_and_can_be_scored_or_trained_on(repository, weights):
    write_experiment("Theirs", translate(["--model", "model_final.pth"]), [], overwrite=False)
    agent = Agent.load(path := repository / "models/Theirs.pth")
    [evaluation, _] = placed("Theirs").plan.own
    assert evaluation.settings["car"] == {"model": "mkz"} and agent.trained_on["car"] == "mkz"
    env = DrivingEnv(task=evaluation.settings["task"], car=evaluation.settings["car"])
    agent.require_spaces(path, env.observation_space, env.action_space)
    env.reset(seed=0)
    for _ in range(5):
        seen = env.step(np.array([0.1, 0.7]))[0]

    for_critic = seen["critic_only"] * np.where(np.arange(10) == 2, 10, 1)  # CaRL counts 100 m.
    action, value = carls_outputs(weights, seen["birds_eye"], seen["measurements"], for_critic)
    np.testing.assert_allclose(agent.act(seen), action, atol=1e-4)
    rows = torch.from_numpy(agent.layout.pack({key: each[None] for key, each in seen.items()}))
    assert agent.critic(agent.features(rows).critic).item() == pytest.approx(value.item(), abs=1e-3)

    [training, *_] = placed("Theirs", f"init_from='{path}' evaluation.model=final").plan.own
    algo = PPOSettings.parse(training.settings["algo"])
    fresh, start = (
        Agent(env.observation_space, env.action_space, algo.network),
        WarmStart(path, algo),
    )
    start.give_weights_to(fresh)
    assert start.samples == 300_154_880 and (fresh.act(seen) == agent.act(seen)).all()


@pytest.mark.parametrize(
    ("config", "state", "told"),
    [
        ({"use_lstm": True}, {}, "config.json: use_lstm is true"),
        ({"image_encoder": "roach"}, {}, 'image_encoder is "roach"'),
        ({}, {"temperature_layer.0.bias": torch.ones(4)}, "has temperature_layer.0.bias"),
        ({}, {"policy_head.0.bias": torch.ones(4)}, "does not fit its config.json"),
        ({}, {"state": {}}, "no state dict"),
    ],
)
def test_another_network_is_refused(repository, weights, config, state, told):
    (repository / "config.json").write_text(json.dumps(CONFIG | config))
    torch.save(torch.load("model_final.pth") | state, "model_final.pth")
    with pytest.raises(InputError, match=told):
        translate(["--model", "model_final.pth"])
