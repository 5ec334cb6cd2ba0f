"""Every kind of action is learnt, or refused by name."""

import habits
import numpy as np
import pytest
import torch
from gymnasium import spaces
from hypothesis import given, settings
from hypothesis import strategies as st
from learning import make_ppo, make_sac, trained

from paddock import Agent, InputError, Model
from paddock.algos.heads import make_head
from paddock.algos.settings import NetworkSettings, PPOSettings
from paddock.algos.warm_start import WarmStart
from paddock.envs.actions import BoxActions, random_actions
from paddock.envs.environments import make_env
from paddock.envs.settings import EnvSettings
from paddock.studies.neuroevolution.policies.design import Design
from paddock.studies.neuroevolution.settings import SearchSettings
from paddock.studies.neuroevolution.strategies.interface import make_strategy
from paddock.studies.neuroevolution.trials import arena_for, design_of, play

LARGEST = float(np.finfo(np.float32).max)
REFUSED = (spaces.Text, spaces.Sequence, spaces.Tuple, spaces.Dict)
QUICK = {"total_samples": 4096, "learning_rate": 3e-3, "epochs": 4, "discount": 0.1}


def mean_reward(agent, env):
    env = make_env(env)
    seen, rewards = env.reset(seed=0)[0], []
    for _ in range(6):
        seen, reward, *_ = env.step(agent.act(seen[None])[0])
        rewards.append(reward)
    return np.mean(rewards)


@pytest.mark.parametrize("head", ["gaussian", "beta"])
@pytest.mark.parametrize("box", [(15, 30), (-1e-3, 0), (2.4e9, 5e9), (-4, 4, "int64")], ids=str)
def test_a_box_is_learnt_wherever_it_lies(head, box):
    """The middle of the range gets 0.5."""
    env = EnvSettings(id="habits:Dial", arguments=dict(zip(["low", "high", "dtype"], box)))  # noqa: B905
    agent = trained(make_ppo(env, network={"continuous_head": head}, **QUICK))
    assert mean_reward(agent, env) > 0.8


@pytest.mark.parametrize("name", ["Switches", "Gears"])
def test_several_choices_at_once_are_learnt_by_ppo_and_refused_by_sac(name):
    env = EnvSettings(id=f"habits:{name}")
    assert mean_reward(trained(make_ppo(env, **QUICK)), env) == 1
    with pytest.raises(InputError, match=r"SAC cannot take the actions Multi.*algo=ppo"):
        make_sac(env)


def test_several_choices_have_the_density_and_entropy_of_independent_ones():
    head, features = make_head(3, spaces.MultiDiscrete([2, 4]), ""), 100 * torch.randn(5, 3)
    logits, parameters = head.linear(features), head(features)
    parts = [torch.distributions.Categorical(logits=e) for e in (logits[:, :2], logits[:, 4:])]
    taken = head.sample(parameters.detach())
    expected = parts[0].log_prob(taken[:, 0]) + parts[1].log_prob(taken[:, 1])
    torch.testing.assert_close(head.log_prob(parameters, taken), expected)
    torch.testing.assert_close(head.entropy(parameters), parts[0].entropy() + parts[1].entropy())


def test_whole_numbers_get_equal_shares():
    actions = BoxActions(spaces.Box(-1, 2, (1,), np.int8)).from_shares(np.linspace(0, 1, 400))
    assert (
        actions.dtype == np.int8 and np.unique(actions, return_counts=True)[1].tolist() == [100] * 4
    )


@pytest.mark.parametrize("bound", [LARGEST, 1e10, np.inf])
def test_a_huge_bound_counts_as_none(bound):
    space, raw = spaces.Box(-bound, bound, (1,)), np.float32([[0.5], [-3]])
    assert make_head(1, space, "gaussian").to_action(raw).tolist() == [[0.5], [-3]]
    assert Design(space, space).actions_of(raw).tolist() == [[0.5], [-1]]
    assert abs(random_actions(space, seed=0)()) < 10
    for head in ("beta", "squashed"):
        with pytest.raises(InputError, match="needs bounded actions"):
            make_head(1, space, head)


def test_models_of_version_1_act_as_they_did(tmp_path):
    """A Gaussian's output was only clipped, and an evolved network's was cut to a whole number."""
    box, path = spaces.Box(-3, 3, (1,), np.int64), tmp_path / "model.pth"
    agent = Agent(box, box, NetworkSettings(continuous_head="gaussian"))
    agent.head.linear.weight.data[:], agent.head.linear.bias.data[:] = 0, 0.5
    exported = {key: each for key, each in agent.export().items() if key != "action_mapping"}
    torch.save({"format": 1, "agent": exported}, path)
    assert (agent.act([[0]]), Agent.load(path).act([[0]])) == (1, 0.5)
    WarmStart(path, PPOSettings()).give_weights_to(agent)
    assert agent.act([[0]]) == 0.5 and agent.export()["action_mapping"] == 1

    plain = {key: each for key, each in Design(box, box).plain().items() if key != "action_mapping"}
    outputs = np.float32([[0.6]])
    assert (Design(box, box).actions_of(outputs), Design.from_plain(plain).actions_of(outputs)) == (
        2,
        1,
    )


def boxes(largest):
    bounds = st.sampled_from([(0, 1), (0, 255), (3, 3), (15, 30), (-9, -2), (0, np.inf)])
    unbounded = st.sampled_from([(-np.inf, np.inf), (-largest, largest)])
    shapes = st.sampled_from([(), (1,), (3,), (2, 2), (4, 4, 3)])
    floats, wholes = (
        st.sampled_from([np.float32, np.float64]),
        st.sampled_from([np.int64, np.int16]),
    )
    return st.one_of(
        st.builds(lambda b, *rest: spaces.Box(*b, *rest), bounds | unbounded, shapes, floats),
        st.builds(spaces.Box, st.integers(-5, 0), st.integers(0, 5), shapes, wholes),
        st.builds(spaces.Box, st.just(0), st.just(255), shapes, st.just(np.uint8)),
    )


def any_spaces(largest):
    sizes = st.integers(1, 4)
    simple = st.one_of(
        boxes(largest),
        st.builds(spaces.Discrete, sizes, start=st.integers(-2, 2)),
        st.builds(spaces.MultiDiscrete, st.lists(sizes, min_size=1, max_size=3)),
        st.just(spaces.MultiDiscrete([[2, 3], [1, 4]])),
        st.builds(spaces.MultiBinary, sizes | st.just([2, 2])),
        st.sampled_from([spaces.Text(3), spaces.Sequence(spaces.Discrete(2))]),
    )
    parts = st.lists(simple, min_size=1, max_size=2)
    named = parts.map(lambda each: spaces.Dict(dict(zip("ab", each, strict=False))))
    return st.one_of(simple, simple, simple, parts.map(spaces.Tuple), named)


def evolve_once(env):
    search = SearchSettings.parse({"env": {"id": env}, "strategy": {"population": 20}})
    design = design_of(search)
    members = make_strategy(search.strategy, design, 0).ask(0)[:2]
    assert play(arena_for(search.env, design, [0, 1]), design, members, 1).returns.min() >= 1
    assert Design.from_plain(design.plain()) == design and Model(design, members[0])


LEARNERS = {
    "gaussian": lambda env: make_ppo(env, 2, network={"continuous_head": "gaussian"}).update(),
    "beta": lambda env: make_ppo(env, 2, rollout_steps=8).update(),
    "sac": lambda env: make_sac(env, 2, warm_up_samples=8).update(),
    "evolution": evolve_once,
}


@settings(max_examples=150)
@given(any_spaces(largest=1000), any_spaces(LARGEST), st.sampled_from(list(LEARNERS)))
def test_any_spaces_train_a_step_or_are_refused_by_name(observation, action, learner):
    habits.SPACES.update(observation=observation, action=action)
    try:
        LEARNERS[learner]("habits:AnySpaces")
    except InputError as error:
        assert str(action) in str(error) or "Sequence" in str(error)
        assert "Sequence" in str(observation) or not (
            isinstance(action, spaces.Discrete)
            or (learner in ("gaussian", "evolution") and type(action) not in REFUSED)
        )
