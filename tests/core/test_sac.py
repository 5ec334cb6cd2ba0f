import numpy as np
import pytest
import torch
from gymnasium import spaces
from hypothesis import given
from hypothesis import strategies as st
from learning import checkpointer_of, make_ppo, make_sac, trained
from torch import distributions

from paddock.algos.heads import make_head
from paddock.algos.replay import ReplayBuffer
from paddock.algos.vector_env import Transition
from paddock.errors import InputError
from paddock.training.checkpoints import hash_weights


def test_the_squashed_head_agrees_with_torch_distributions():
    torch.manual_seed(0)
    head, parameters = make_head(1, spaces.Box(0, 4, (2,)), "squashed"), torch.randn(50, 4) / 2
    torch.manual_seed(1)
    raw_actions, log_probs = head.sample_with_gradient(parameters)
    normal = distributions.Normal(parameters[:, :2], parameters[:, 2:].exp())
    expected = distributions.TransformedDistribution(normal, [distributions.TanhTransform()])
    torch.testing.assert_close(
        log_probs, expected.log_prob(raw_actions).sum(1), atol=1e-2, rtol=1e-3
    )
    torch.manual_seed(1)
    sampled = head.sample(parameters).numpy()
    np.testing.assert_allclose(head.to_action(sampled), 2 + 2 * raw_actions.numpy(), atol=1e-5)


@pytest.fixture(scope="module")
def counting():
    return make_sac("toy_envs:TrueEnd-v0", envs=3, discount=0.5).learner


@given(st.integers(0, 2**32), st.integers(1, 4))
def test_replay_gives_what_a_plain_list_of_episodes_would(counting, seed, steps):
    """Each state is its own number, which is also the action and reward that led to it."""
    rng, replay = np.random.default_rng(seed), ReplayBuffer(counting, 40)

    def as_rows(numbers):
        return torch.tensor(numbers).float()[:, None].view(torch.uint8)

    states, after, terminal, count = np.arange(3), {}, set(), 3
    for number in range(rng.integers(1, 60)):
        reached, ending = count + np.arange(3), rng.choice(3, 3, p=[0.7, 0.15, 0.15])
        values, ends = torch.tensor(reached), (torch.tensor(ending == each) for each in (1, 2))
        rows = as_rows(states), values, values, as_rows(reached)
        replay.add(Transition(*rows, *ends, ending > 0, number))
        after |= dict(zip(states, reached, strict=True))
        terminal |= set(reached[ending == 1])
        states, ended, stored = reached, np.flatnonzero(ending), count + 3
        states[ended], count = stored + np.arange(len(ended)), stored + len(ended)

    torch.manual_seed(seed), np.random.seed(seed % 2**32)  # noqa: NPY002
    batch = replay.sample(800, steps)
    starts, ends = (e.view(torch.float32)[:, 0].tolist() for e in (batch[0], batch[3]))
    assert set(starts) == {state for state in after if state >= stored - 40}
    for row in range(50):
        path = [starts[row]]
        while len(path) <= steps and path[-1] in after:
            path.append(after[path[-1]])
        assert (batch.actions[row], ends[row]) == (path[1], path[-1])
        assert batch.rewards[row] == sum(0.5**k * each for k, each in enumerate(path[1:]))
        assert batch.discounts[row] == 0.5 ** (len(path) - 1) * (path[-1] not in terminal)


def test_a_step_that_is_left_out_joins_no_others():
    learner = make_sac("toy_envs:TimeLimit-v0", envs=1).learner
    for number in range(30):
        step = learner.envs.step(learner.envs.random_actions())
        if number % 3 != 1:
            learner.buffer.add(step)
    batch = learner.buffer.sample(99)
    pairs = zip(*(e.view(torch.float32)[:, 0].tolist() for e in (batch[0], batch[3])), strict=True)
    assert set(pairs) == {(0, 1), (2, 3)}


def test_both_critics_find_the_soft_value_and_stop_at_a_true_end():
    fixed = {"temperature": 1.0, "target_entropy": np.log(2), "target_rate": 0.1}
    learner = make_sac(
        "toy_envs:TrueEnd-v0", total_samples=1200, discount=0.5, learning_rate=3e-3, **fixed
    )
    values = trained(learner).critic(torch.tensor([[0.0], [1.0], [2.0]])).detach()
    bonus = learner.learner.log_temperature[0].exp().item() * np.log(2)  # Both actions are as good.
    second = 1 + 0.5 * (1 + bonus)
    expected = np.array([1 + 0.5 * (second + bonus), second, 1])
    np.testing.assert_allclose(values, np.broadcast_to(expected[:, None], (2, 3, 2)), atol=0.07)
    assert not torch.equal(*values)


def test_a_time_limit_is_stored_with_its_last_state_and_bootstraps():
    learner = make_sac("toy_envs:TimeLimit-v0", envs=1)
    learner.update()
    batch = learner.learner.buffer.sample(99)
    before, after = (part.view(torch.float32).numpy() for part in (batch[0], batch[3]))
    assert set(after.flat) == {1, 2, 3} and (after == before + 1).all()
    assert (batch.discounts == 0.99).all()


def test_sac_learns_to_aim_and_tunes_its_temperature_to_the_target_entropy():
    learner = make_sac("toy_envs:Aim-v0", total_samples=2400, learning_rate=0.01, temperature=0.5)
    targets = np.float32([[-0.8], [0], [0.8]])
    np.testing.assert_allclose(trained(learner).act(targets), targets, atol=0.2)
    assert learner.update()["learner/entropy"] == pytest.approx(-1, abs=0.3)


def wrapping_sac():
    network = {"hidden_sizes": [8], "normalise_inputs": True}
    return make_sac("CartPole-v1", total_samples=640, buffer_size=160, network=network)


def test_a_checkpoint_holds_the_buffer_even_if_written_an_update_late(tmp_path):
    first, second = wrapping_sac(), wrapping_sac()
    checkpointer = checkpointer_of(first, tmp_path)
    first.update()
    for _ in range(7):
        checkpointer.capture()
        first.update()
        checkpointer.save()
    blocks = sorted(int(path.stem) for path in tmp_path.glob("replay/*"))
    assert blocks[0] > 0 and len(blocks) <= 13  # Those that have left the buffer are gone.
    assert checkpointer_of(second, tmp_path).resume() and second.updates == 7
    assert hash_weights(trained(first).state_dict()) == hash_weights(trained(second).state_dict())


def test_a_state_whose_rows_have_been_overwritten_is_not_saved(tmp_path):
    checkpointer = checkpointer_of(runner := wrapping_sac(), tmp_path)
    runner.update()
    checkpointer.capture()
    trained(runner)
    checkpointer.save()
    assert not list(tmp_path.iterdir())


def test_a_damaged_block_of_the_buffer_falls_back_too(tmp_path, capsys):
    first, second = wrapping_sac(), wrapping_sac()
    checkpointer = checkpointer_of(first, tmp_path)
    for _ in range(6):
        first.update()
        checkpointer.capture()
        checkpointer.save()
    max(tmp_path.glob("replay/*")).write_bytes(b"")
    assert checkpointer_of(second, tmp_path).resume() and second.updates == 5
    assert f"fell_back, warning: {tmp_path}/replay/" in capsys.readouterr().out
    assert hash_weights(trained(first).state_dict()) == hash_weights(trained(second).state_dict())


@pytest.mark.parametrize(
    ("make", "settings", "remedy"),
    [
        (make_sac, {"buffer_size": 10**12, "total_samples": 10**12}, "lower algo.buffer_size"),
        (make_sac, {"batch_size": 10**11}, "lower algo.batch_size"),
        (make_ppo, {"rollout_steps": 10**11}, "lower algo.rollout_steps"),
    ],
)
def test_what_cannot_fit_in_memory_is_refused_at_the_start(make, settings, remedy):
    with pytest.raises(InputError, match=rf"\d,\d\d\d.\d GiB for [\w ]+ \({remedy}"):
        make("Pendulum-v1", **settings)
