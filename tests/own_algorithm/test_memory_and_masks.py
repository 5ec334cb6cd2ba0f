import numpy as np
import pytest
import torch
from gymnasium import spaces
from learning import make_ppo, make_runner, make_sac, resumes_exactly, trained

from paddock import Agent, InputError
from paddock.algos.actor_critic import predict
from paddock.algos.batches import minibatch_rows
from paddock.algos.settings import NetworkSettings
from paddock.envs.environments import make_env
from paddock.envs.settings import EnvSettings
from paddock.studies.gymnasium.episodes import play_episode
from paddock.studies.gymnasium.policies import random_policy, trained_policy

CELLS = ["gru", "lstm"]


def recurrent(cell):
    return {"recurrent": cell, "recurrent_size": 16, "hidden_sizes": [16]}


def returns_of(policies, env, episodes=40):
    return [play_episode(env, policies, seed)["return"] for seed in range(episodes)]


@pytest.mark.parametrize("cell", CELLS)
def test_only_a_policy_with_memory_recalls_the_cue(cell):
    env = make_env(EnvSettings(id="toy_envs:Recall"))
    settings = {"total_samples": 6000, "learning_rate": 0.01, "minibatches": 2, "rollout_steps": 16}
    agent = trained(make_ppo("toy_envs:Recall", 16, network=recurrent(cell), **settings))
    assert np.mean(returns_of(trained_policy(agent), env)) == 1
    forgetful = returns_of(lambda _: lambda seen, _: (agent.reset(), agent.act(seen))[1], env)
    assert np.mean(forgetful) < 0.75


@pytest.mark.parametrize("minibatches", [1, 3, 8])
@pytest.mark.parametrize("cell", CELLS)
def test_sequences_in_a_minibatch_give_what_single_steps_gave(cell, minibatches):
    """The second rollout starts inside episodes, and some minibatches do too."""
    learner = make_ppo("toy_envs:Recall", 4, network=recurrent(cell)).learner
    learner.collect()
    batch = learner.collect()
    assert not batch.states[batch.firsts].any() and batch.states[~batch.firsts].any(1).all()
    for rows in minibatch_rows(len(batch), (32, 4), minibatches, keeps_sequences=True):
        part = batch.take(rows, stride=4)
        torch.testing.assert_close(
            predict(learner.agent, part, slice(None))[1:], (part.log_probs, part.values)
        )


def test_a_truncated_episode_is_bootstrapped_with_its_memory():
    settings = {"rollout_steps": 3, "minibatches": 1, "discount": 0.5, "network": recurrent("gru")}
    runner = make_ppo("toy_envs:TimeLimit-v0", 1, **settings)
    state, critic = torch.zeros(1, 16), runner.agent.critic
    for count in range(4):
        remembered, state = runner.agent.critic_memory(torch.tensor([[float(count)]]), state)
    expected = 1 + 0.5 * critic(remembered).item()
    assert runner.learner.collect().returns[2].item() == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("cell", CELLS)
def test_hidden_states_are_in_the_checkpoint(cell, tmp_path):
    settings = {"total_samples": 768, "epochs": 1, "network": recurrent(cell)}
    assert resumes_exactly(lambda: make_ppo("CartPole-v1", **settings), tmp_path)


def test_act_takes_one_observation_or_a_batch_and_needs_nothing_of_the_critics():
    box = spaces.Box(-1, 1, (3,))
    agent = Agent(spaces.Dict(critic_only=box, view=box), box, NetworkSettings(**recurrent("lstm")))
    torch.nn.init.normal_(agent.head.linear.weight)
    views = np.random.default_rng(0).normal(size=(3, 2, 3))
    together = [agent.act({"view": each}) for each in views[:2]]
    agent.reset(ended=[True, False])
    together.append(agent.act({"view": views[2]}))
    with pytest.raises(InputError, match="reset"):
        agent.act({"view": views[0, 0]})
    agent.reset()
    np.testing.assert_allclose(
        [agent.act({"view": e}) for e in views[:, 1]], np.array(together)[:, 1], atol=1e-5
    )
    agent.reset()
    np.testing.assert_allclose(agent.act({"view": views[2, 0]}), together[2][0], atol=1e-5)
    with pytest.raises(InputError, match=r"'view' must have the shape \(3,\)"):
        agent.act({"view": np.zeros(4)})


def test_hidden_places_are_zero_in_the_environment_and_unseen_by_the_model():
    env = make_env(EnvSettings(id="CartPole-v1", hide="velocities"))
    env.reset(seed=0)
    assert (env.step(0)[0] == 0).tolist() == [False, True, False, True]
    agent = Agent(env.observation_space, spaces.Box(-1, 1), NetworkSettings(), hidden_places=(1, 3))
    same, other, first = agent.act(np.float32([[1, 5, 1, 5], [2, 0, 1, 0], [1, 0, 1, 0]]))
    assert same == first != other


def menu(**arguments):
    return EnvSettings(id="toy_envs:Menu", arguments=arguments)


@pytest.mark.parametrize(
    ("make", "sizes"),
    [
        (lambda env: make_ppo(env, total_samples=2048, learning_rate=0.01, discount=0.1), [4]),
        (lambda env: make_ppo(env, total_samples=2048, learning_rate=0.01, discount=0.1), [3, 4]),
        (lambda env: make_sac(env, total_samples=640, learning_rate=0.01, discount=0.1), [4]),
        (
            lambda env: make_runner(env, name="own_learners:DQN", total_samples=768, discount=0.1),
            [4],
        ),
    ],
    ids=["ppo", "ppo with two choices", "sac", "dqn"],
)
def test_no_forbidden_action_is_taken_and_the_best_allowed_one_is_learnt(make, sizes):
    """The environment raises at a forbidden one."""
    env, agent = make_env(menu(sizes=sizes)), trained(make(menu(sizes=sizes)))

    def best(_, mask):
        highest = [
            np.flatnonzero(each)[-1] for each in np.split(mask, np.cumsum(sizes[:-1], dtype=int))
        ]
        return np.squeeze(highest)[()]

    learnt = returns_of(trained_policy(agent), env, 10)
    assert learnt == returns_of(lambda _: best, env, 10)
    assert sum(returns_of(random_policy(env), env, 10)) < sum(learnt)
    with pytest.raises(InputError, match="trained with action masks"):
        agent.act(np.ones(1))


def test_a_learner_that_ignores_the_mask_is_stopped_before_the_environment_sees_it():
    with pytest.raises(InputError, match="that the action mask forbids"):
        make_runner(menu(), name="own_learners:IgnoresMasks").update()
    assert "episode/action_mask" not in make_ppo(menu()).update()


def test_masks_are_in_the_checkpoint_and_in_the_buffer(tmp_path):
    assert resumes_exactly(lambda: make_sac(menu(), total_samples=192), tmp_path)
    (runner := make_sac(menu())).update()
    after = runner.agent.features(runner.learner.buffer.sample(200).next_observations)
    assert (after.action_mask.sum(1) == 2).all()


@pytest.mark.parametrize(
    ("broken", "told"),
    [("empty", "forbids every action"), ("short", "each of the 4 options"), ("late", "`reset`")],
)
def test_a_bad_mask_is_named_and_can_be_ignored(broken, told):
    with pytest.raises(InputError, match=told):
        make_ppo(menu(broken=broken)).update()
    assert make_ppo(menu(broken=broken).model_copy(update={"action_masks": False})).update()
