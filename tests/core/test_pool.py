import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.utils.env_checker import data_equivalence
from helpers import supervisor_in
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp
from pools import SteppedPool

from paddock.envs.gymnasium_chunk import gymnasium_chunks
from paddock.envs.launch import add_workers
from paddock.envs.settings import EnvSettings, PoolSettings
from paddock.envs.spaces import build_space, describe_space
from paddock.runtime.messages import decode, encode

CHUNKS = gymnasium_chunks(EnvSettings(id="CartPole-v1"), PoolSettings(envs=6, chunk_size=2))
ACTIONS = np.random.default_rng(0).integers(2, size=(60, 6))


def play(pool, actions=ACTIONS):
    return [pool.step(each) for each in actions]


leaves = st.integers() | st.text() | hnp.arrays(hnp.integer_dtypes(), hnp.array_shapes(min_side=0))
trees = st.recursive(
    leaves, lambda part: st.lists(part) | st.dictionaries(st.text("ab"), part), max_leaves=8
)


@given(trees)
def test_messages_come_back_as_they_were_sent(tree):
    np.testing.assert_equal(decode(encode(tree)), tree)


def test_a_message_cannot_carry_an_object():
    with pytest.raises(TypeError):
        encode({"code": print})
    forged = encode(np.zeros(1, "<i8")).replace(b"<i8", b"|O8")
    with pytest.raises(ValueError, match="OBJECT"):
        decode(forged)


def test_spaces_survive_description():
    space = spaces.Dict(
        image=spaces.Box(0, 255, (2, 8, 8), np.uint8),
        open=spaces.Box(np.float32([-np.inf, 0]), np.float32([1, np.inf])),
        gear=spaces.Discrete(3, start=-1),
    )
    assert build_space(decode(encode(describe_space(space)))) == space


@pytest.mark.parametrize("workers", [1, 2])
def test_workers_give_the_same_bits_as_one_process(tmp_path, workers):
    local = SteppedPool.in_process(CHUNKS)
    with supervisor_in(tmp_path) as supervisor:
        addresses = add_workers(supervisor, CHUNKS, workers)
        supervisor.wait_until_ready()
        remote = SteppedPool.connect(addresses)
        assert len(addresses) == workers
        assert data_equivalence(remote.reset(seed=1), local.reset(seed=1), exact=True)
        steps = play(remote)
    assert any("final_obs" in infos for *_, infos in steps)
    assert data_equivalence(steps, play(local), exact=True)


def test_environments_get_different_episodes():
    observations, _ = SteppedPool.in_process(CHUNKS).reset(seed=0)
    assert len(np.unique(observations, axis=0)) == 6


def test_a_snapshot_continues_exactly_in_a_new_pool():
    first, second = SteppedPool.in_process(CHUNKS), SteppedPool.in_process(CHUNKS)
    first.reset(seed=0)
    play(first)
    second.take_over(decode(encode(first.state())))
    assert data_equivalence(play(first), play(second), exact=True)
