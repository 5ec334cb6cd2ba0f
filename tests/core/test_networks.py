import numpy as np
import pytest
import torch
from gymnasium import spaces
from helpers import ROOT
from torch import nn

from paddock.algos.agent import Agent
from paddock.algos.choice import parse_algo
from paddock.algos.dense import Dense, Tanh
from paddock.algos.moments import RewardScaler, RunningMoments
from paddock.algos.settings import NetworkSettings
from paddock.config.compose import compose
from paddock.envs.layout import RowLayout
from paddock.errors import InputError
from paddock.training.checkpoints import save_checkpoint
from paddock.training.ranks import Ranks

ACTIONS = spaces.Box(-1, 1, (2,))


def image(*shape):
    return spaces.Box(0, 255, shape, np.uint8)


def test_dense_layers_equal_torchs_in_value_and_gradient():
    torch.manual_seed(0)
    torch.set_num_threads(1)
    layer, wide = Dense(93, 128), torch.randn(600, 103, requires_grad=True)
    weights, pull = [wide, layer.weight, layer.bias], torch.randn(600, 128)
    ours, theirs = layer(wide[:, :93]), nn.Linear.forward(layer, wide[:, :93])
    assert ours.grad_fn.name() != theirs.grad_fn.name()
    close = {"atol": 1e-4, "rtol": 1e-4}
    torch.testing.assert_close(ours, theirs, **close)
    gradients = (torch.autograd.grad(each, weights, pull) for each in (ours, theirs))
    torch.testing.assert_close(*gradients, **close)
    with torch.no_grad():
        torch.testing.assert_close(layer(wide[:, :93]), theirs, **close)


def test_rows_keep_images_as_bytes_and_give_every_part_back():
    space = spaces.Dict(view=image(3, 5, 5), speed=spaces.Box(-9, 9, (2, 2)), critic_only=ACTIONS)
    layout, batch = RowLayout(space), [space.sample() for _ in range(3)]
    given = {key: np.stack([each[key] for each in batch]) for key in space}
    rows = layout.pack(given)
    assert rows.dtype == np.uint8 and rows.shape == (3, 4 * 6 + 75 + 1)
    np.testing.assert_equal(layout.unpack(rows), given)
    agent = Agent(space, ACTIONS, NetworkSettings(convolutions=[(2, 3, 1)]))
    agent.encoder.register_forward_pre_hook(lambda _, inputs: parts.update(inputs[0]))
    parts = {}
    agent.features(torch.from_numpy(rows))
    assert set(parts) == {"view", "speed"}
    np.testing.assert_allclose(parts["view"], given["view"] / 255, rtol=1e-6)
    np.testing.assert_array_equal(parts["speed"], given["speed"])


def test_ppo_paper_has_carls_network():
    space = spaces.Dict(
        birds_eye=image(10, 256, 256),
        measurements=spaces.Box(-9, 9, (8,)),
        critic_only=spaces.Box(-9, 9, (10,)),
    )
    agent = Agent(space, ACTIONS, parse_algo(compose(ROOT / "config", "PPO_paper")["algo"]).network)
    assert agent.encoder.stacks[0](torch.zeros(1, 10, 256, 256)).numel() == 1024
    assert sum(each.numel() for each in agent.parameters()) == pytest.approx(1.98e6, abs=5e3)
    given = {key: np.stack([part.sample()] * 2) for key, part in space.items()}
    given["critic_only"][1] += 1
    features = agent.features(torch.from_numpy(agent.layout.pack(given)))
    torch.testing.assert_close(*agent.policy(features))
    assert not torch.allclose(*agent.critic(features.critic))


@pytest.mark.parametrize(
    ("shape", "channels"), [((40, 40), 1), ((40, 44, 3), 3), ((3, 40, 44), 3), ((4, 40, 40, 3), 12)]
)
def test_images_may_have_their_channels_first_or_last(shape, channels):
    agent = Agent(image(*shape), ACTIONS, NetworkSettings())
    assert agent.encoder.stacks[0][0].in_channels == channels
    assert agent.act(np.zeros((5, *shape), np.uint8)).shape == (5, 2)


def test_too_small_an_image_names_the_setting():
    with pytest.raises(InputError, match=r"16x16 .* algo.network.convolutions"):
        Agent(image(3, 16, 16), ACTIONS, NetworkSettings(convolutions=[(8, 8, 4), (8, 4, 2)]))


def test_a_checkpoint_cannot_choose_the_code_that_runs(tmp_path):
    stored = Agent(ACTIONS, ACTIONS, NetworkSettings()).export()
    stored["network"]["encoder"] = "sys:exit"
    save_checkpoint(tmp_path / "model.pth", {"agent": stored})
    with pytest.raises(InputError, match="needs the encoder sys:exit"):
        Agent.load(tmp_path / "model.pth")


def test_running_moments_equal_those_of_all_rows():
    rows, moments = np.random.default_rng(0).normal(1000, [1, 30], (100, 2)), RunningMoments(2)
    for part in np.split(rows, [1, 10, 60]):
        moments.add(torch.from_numpy(part), Ranks())
    expected = (rows - rows.mean(0)) / rows.std(0)
    np.testing.assert_allclose(moments(torch.from_numpy(rows)), expected, atol=1e-5)


def test_rewards_are_divided_by_the_deviation_of_discounted_returns():
    ended = torch.tensor([[False], [True], [False], [False]])
    scaled = RewardScaler(1, 0.5).scale(torch.ones(4, 1), ended, Ranks())
    np.testing.assert_allclose(scaled, 1 / np.std([1, 1.5, 1, 1.5]), rtol=1e-6)


def test_entries_can_have_layers_of_their_own_and_one_alone_be_normalised():
    parts = {"body": spaces.Box(-99, 99, (3,)), "map": spaces.Box(-99, 99, (5,))}
    settings = NetworkSettings(hidden_sizes=(7,), merge_sizes=(4,), normalise_inputs="body")
    agent = Agent(spaces.Dict(parts), spaces.Discrete(2), settings)
    for network in (agent.actor, agent.critic):
        shapes = [tuple(each.shape) for each in network.parameters() if each.dim() == 2]
        assert shapes[:3] == [(7, 3), (7, 5), (4, 14)]
    values = np.random.default_rng(0).normal(20, 5, (100, 8)).astype(np.float32)
    rows = torch.from_numpy(agent.layout.pack({"body": values[:, :3], "map": values[:, 3:]}))
    agent.adapt_to(agent.numbers_of(rows), Ranks())
    body = (values[:, :3] - values[:, :3].mean(0)) / values[:, :3].std(0)
    assert np.allclose(agent.features(rows).actor, np.c_[body, values[:, 3:]], atol=1e-4)
    with pytest.raises(InputError, match="Did you mean 'body'"):
        Agent(spaces.Dict(parts), spaces.Discrete(2), NetworkSettings(normalise_inputs="bodi"))


def test_our_tanh_is_torchs():
    rows = torch.randn(512, 64, generator=torch.Generator().manual_seed(0), requires_grad=True)
    ours, theirs = Tanh()(rows), rows.tanh()
    assert ours.grad_fn.name() != theirs.grad_fn.name() and torch.allclose(ours, theirs, atol=1e-6)
    gradients = (torch.autograd.grad(each, rows, rows.detach())[0] for each in (ours, theirs))
    assert torch.allclose(*gradients, atol=1e-5)
