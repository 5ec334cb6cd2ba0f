import gymnasium as gym
import numpy as np
import pytest
import torch
from gymnasium import spaces
from learning import make_ppo, trained
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from torch import distributions

from paddock.algos.agent import Agent
from paddock.algos.heads import make_head
from paddock.algos.ppo import estimate_advantages
from paddock.algos.settings import NetworkSettings
from paddock.algos.training import Training
from paddock.config.settings import SiteSettings
from paddock.errors import PaddockError
from paddock.training.checkpoints import hash_weights, load_checkpoint
from paddock.training.history import read_history, recent_return


def test_advantages_equal_the_definition():
    rng = np.random.default_rng(0)
    rewards, values, next_values = rng.normal(size=(3, 20, 4))
    ended = rng.random((20, 4)) < 0.2
    errors = rewards + 0.9 * next_values - values
    found = estimate_advantages(*map(torch.tensor, (rewards, values, next_values, ended)), 0.9, 0.8)
    for step, env in np.ndindex(20, 4):
        last = next((t for t in range(step, 20) if ended[t, env]), 19)
        expected = sum(0.72 ** (t - step) * errors[t, env] for t in range(step, last + 1))
        assert found[step, env].item() == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize(("env_id", "bootstraps"), [("TimeLimit", True), ("TrueEnd", False)])
def test_only_a_time_limit_bootstraps_and_no_transition_spans_episodes(env_id, bootstraps):
    learner = make_ppo(f"toy_envs:{env_id}-v0", envs=1, rollout_steps=7, discount=0.5, gae_lambda=1)
    batch = learner.learner.collect()
    assert learner.agent.features(batch.observations).actor.flatten().tolist() == [
        0,
        1,
        2,
        0,
        1,
        2,
        0,
    ]
    last = 1 + 0.5 * learner.agent.critic(torch.tensor([[3.0]])).item() * bootstraps
    expected = [1.5 + last / 4, 1 + last / 2, last] * 2
    assert batch.returns[:6].tolist() == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize(
    ("kind", "space", "reference"),
    [
        ("beta", spaces.Box(-1, 1, (2,)), lambda p: distributions.Beta(p[:, :2], p[:, 2:])),
        (
            "gaussian",
            spaces.Box(-1, 1, (2,)),
            lambda p: distributions.Normal(p[:, :2], p[:, 2:].exp()),
        ),
        ("categorical", spaces.Discrete(3), lambda p: distributions.Categorical(logits=p)),
    ],
)
@torch.no_grad()
def test_heads_agree_with_torch_distributions(kind, space, reference):
    torch.manual_seed(0)
    head = make_head(4, space, kind)
    for weights in head.parameters():
        weights.normal_(std=0.5)
    parameters = head(torch.randn(4).expand(20_000, 4))
    raw_actions = head.sample(parameters)
    log_probs, entropies = head.log_prob(parameters, raw_actions), head.entropy(parameters)
    expected = reference(parameters)
    torch.testing.assert_close(log_probs, expected.log_prob(raw_actions).reshape(20_000, -1).sum(1))
    torch.testing.assert_close(entropies, expected.entropy().reshape(20_000, -1).sum(1))
    torch.testing.assert_close(head.distribution(parameters).log_prob(raw_actions), log_probs)
    # Only samples from the right distribution have a mean surprise equal to its entropy.
    assert -log_probs.mean().item() == pytest.approx(entropies[0].item(), abs=0.03)


def test_the_actor_cannot_see_critic_only_inputs():
    box = spaces.Box(-1, 1, (3,))
    agent = Agent(spaces.Dict(critic_only=box, view=box), box, NetworkSettings())
    inputs = agent.features(
        torch.from_numpy(agent.layout.pack({"view": np.ones((2, 3)), "critic_only": np.eye(2, 3)}))
    )
    assert torch.equal(*agent.policy(inputs))
    assert not torch.equal(*agent.critic(inputs.critic))


@pytest.mark.parametrize("key", ["threads", "accumulation_steps"])
def test_a_minibatch_in_two_parts_gives_the_step_of_a_whole_one(key):
    one, two = (make_ppo("CartPole-v1", epochs=1, minibatches=3, **{key: n}) for n in (1, 2))
    one.update(), two.update()
    for ours, theirs in zip(one.agent.parameters(), two.agent.parameters(), strict=True):
        torch.testing.assert_close(ours.grad, theirs.grad, atol=1e-6, rtol=1e-3)


@pytest.mark.parametrize("head", ["beta", "gaussian"])
def test_continuous_heads_learn_to_aim(head):
    settings = {"learning_rate": 0.01, "entropy_weight": 0, "network": {"continuous_head": head}}
    agent = trained(make_ppo("toy_envs:Aim-v0", total_samples=5000, **settings))
    targets = np.float32([[-0.8], [0], [0.8]])
    np.testing.assert_allclose(agent.act(targets), targets, atol=0.2)


def test_cartpole_is_learned_logged_and_saved(tmp_path):
    learner = make_ppo(
        "CartPole-v1",
        total_samples=30_000,
        learning_rate=2e-3,
        epochs=8,
        minibatches=2,
        discount=0.98,
        gae_lambda=0.8,
        entropy_weight=0,
    )
    Training(learner).run(tmp_path, SiteSettings(), {})
    history = read_history(tmp_path)
    assert recent_return(history[:3]) < 40
    env = gym.make("CartPole-v1")
    for seed in range(3):
        (observation, _), steps, over = env.reset(seed=seed), 0, False
        while not over:
            observation, _, *endings, _ = env.step(learner.agent.act(observation[None])[0])
            steps, over = steps + 1, any(endings)
        assert steps > 150
    best = max(recent_return(history[: end + 1]) for end in range(len(history)))
    assert load_checkpoint(tmp_path / "model_best.pth")["return"] == pytest.approx(best)
    final = Agent.load(tmp_path / "model_final.pth")
    assert hash_weights(final.state_dict()) == hash_weights(learner.agent.state_dict())
    logged = EventAccumulator(str(tmp_path / "tensorboard")).Reload().Scalars("loss/value")
    assert [each.step for each in logged] == [row["samples"] for row in history]


def test_nan_stops_training_before_it_reaches_a_checkpoint(tmp_path):
    learner = make_ppo("CartPole-v1")
    learner.learner.value_loss = lambda batch, new: new.values.mean() * torch.nan
    with pytest.raises(PaddockError, match="not finite"):
        Training(learner).run(tmp_path, SiteSettings(checkpoint_every_s=0), {})
    assert not list(tmp_path.glob("*.pth"))


def test_an_update_stops_once_it_exceeds_max_kl():
    def optimiser_steps(max_kl):
        learner = make_ppo("CartPole-v1", learning_rate=0.01, max_kl=max_kl)
        learner.update()
        return next(iter(learner.learner.optimiser.state.values()))["step"].item()

    assert optimiser_steps(None) == optimiser_steps(100.0) > optimiser_steps(1e-6) == 2
