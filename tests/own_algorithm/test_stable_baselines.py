"""paddock's PPO beside Stable-Baselines3's, with the same weights and on the same batch."""

import numpy as np
import pytest
import torch
from learning import make_ppo
from stable_baselines3 import PPO
from stable_baselines3.common.logger import Logger

from paddock.algos.actor_critic import predict
from paddock.algos.batches import Prediction

STEPS, ENVS = 32, 4


def pair_of_weights(agent, policy):
    theirs = [policy.mlp_extractor.policy_net, policy.action_net]
    theirs += [policy.mlp_extractor.value_net, policy.value_net]
    ours = [agent.actor, agent.head.linear, agent.critic]
    own, other = ([p for each in modules for p in each.parameters()] for modules in (ours, theirs))
    if hasattr(policy, "log_std"):
        own, other = [*own, agent.head.log_deviation], [*other, policy.log_std]
    return own, other


def prepare(env_id, epochs, minibatches):
    """The weights have moved since the batch was collected, so that both clips are active."""
    runner = make_ppo(
        env_id,
        ENVS,
        epochs=epochs,
        minibatches=minibatches,
        learning_rate=1e-3,
        pessimistic_value_clip=False,
        value_weight=1.0,  # Of half the squared error.
        network={"continuous_head": "gaussian"},
    )
    learner, rollouts = runner.learner, []
    estimate = learner.advantages
    learner.advantages = lambda *given: (rollouts.append(given), estimate(*given))[1]
    batch = learner.collect()
    torch.manual_seed(0)
    for weights in runner.agent.parameters():
        weights.data += 0.05 * torch.randn_like(weights)

    # Each clip is to hold for about half of the samples.
    _, log_probs, values = predict(learner.agent, batch, slice(None))
    clip = (log_probs - batch.log_probs).expm1().abs().quantile(0.5).item()
    value_clip = (values - batch.values).abs().quantile(0.5).item()
    limits = {"clip_range": clip, "value_clip_range": value_clip}
    learner.settings = learner.settings.model_copy(update=limits)

    peer = PPO(
        "MlpPolicy",
        env_id,
        n_steps=STEPS * ENVS,
        batch_size=STEPS * ENVS // minibatches,
        n_epochs=epochs,
        learning_rate=1e-3,
        clip_range=clip,
        clip_range_vf=value_clip,
        ent_coef=0.01,
        vf_coef=0.5,
        device="cpu",
    )
    peer.set_logger(Logger(None, []))
    for own, other in zip(*pair_of_weights(runner.agent, peer.policy), strict=True):
        other.data.copy_(own)
    buffer = peer.rollout_buffer
    observations = runner.agent.features(batch.observations).actor
    for name, values in vars(batch).items():
        if name in ("actions", "values", "log_probs", "advantages", "returns", "observations"):
            array = getattr(buffer, name)
            array[:] = (observations if name == "observations" else values).reshape(array.shape)
    buffer.full = True
    return runner, batch, peer, rollouts[0]


@pytest.mark.parametrize("env_id", ["CartPole-v1", "Pendulum-v1"])
def test_the_loss_with_both_clips_active(env_id):
    runner, batch, peer, _ = prepare(env_id, epochs=1, minibatches=1)
    runner.learner.learn(batch)
    peer.train()
    ours = {key: values[0].item() for key, values in runner.learner.logged.items()}
    theirs = {key.removeprefix("train/"): e for key, e in peer.logger.name_to_value.items()}
    assert theirs["clip_fraction"] == 0.5
    for own, other in [
        (ours["loss/total"], "loss"),
        (ours["loss/policy"], "policy_gradient_loss"),
        (2 * ours["loss/value"], "value_loss"),
        (ours["learner/kl"], "approx_kl"),
        (ours["learner/clip_fraction"], "clip_fraction"),
    ]:
        assert own == pytest.approx(theirs[other], rel=1e-4, abs=1e-6), other


@pytest.mark.parametrize("env_id", ["CartPole-v1", "Pendulum-v1"])
def test_a_whole_update(env_id):
    """Both shuffle with NumPy's global generator, so they get the same minibatches."""
    runner, batch, peer, _ = prepare(env_id, epochs=3, minibatches=4)
    ours, theirs = pair_of_weights(runner.agent, peer.policy)
    before = [each.clone() for each in ours]
    for update in (lambda: runner.learner.learn(batch), peer.train):
        np.random.seed(0)  # noqa: NPY002
        update()
    torch.testing.assert_close(ours, theirs, atol=2e-6, rtol=1e-5)
    assert all((a - b).abs().max() > 1e-3 for a, b in zip(ours, before, strict=True))


def test_the_advantages():
    _, batch, peer, (rollout, values, next_values) = prepare("CartPole-v1", 1, 1)
    buffer = type(peer.rollout_buffer)(
        STEPS, peer.observation_space, peer.action_space, "cpu", 0.95, 0.99, ENVS
    )
    buffer.rewards, buffer.values = rollout.rewards.numpy(), values.numpy()
    buffer.episode_starts = rollout.starts[:-1].astype(np.float32)
    buffer.compute_returns_and_advantage(next_values[-1], rollout.starts[-1])
    assert rollout.terminated.any()
    np.testing.assert_allclose(batch.advantages, buffer.advantages.ravel(), atol=1e-4)


def test_by_default_a_clipped_value_never_lowers_the_loss():
    learner = make_ppo("CartPole-v1", value_clip_range=1.0).learner
    old = learner.collect().take(np.arange(3), stride=8)
    old.values, old.returns = torch.zeros(3), torch.full([3], 2.0)
    new = Prediction(None, None, None, torch.tensor([0.5, 2.0, -3.0]))
    assert learner.value_loss(old, new).item() == pytest.approx((1.5**2 + 1**2 + 5**2) / 3 / 2)
