"""The batched networks and episodes, against torch, neat-python and plain Gymnasium."""

import gymnasium as gym
import neat
import numpy as np
import pytest
import torch
from gymnasium import spaces

from paddock.errors import InputError
from paddock.runtime.parallel.driver import in_this_process
from paddock.studies.neuroevolution.arenas.batched import batched_spec
from paddock.studies.neuroevolution.policies.dense import count_weights
from paddock.studies.neuroevolution.policies.design import Design
from paddock.studies.neuroevolution.policies.graphs import ACTIVATIONS
from paddock.studies.neuroevolution.policies.model import Model, networks_of
from paddock.studies.neuroevolution.settings import NeatSettings, SearchSettings
from paddock.studies.neuroevolution.strategies.neat_search import Neat
from paddock.studies.neuroevolution.trials import design_of, player, try_one, try_population

SEES, ACTS = spaces.Box(-9, 9, (4,)), spaces.Box(-1, 1, (2,))


def random_population(design, count, sigma=0.5):
    rows = sigma * np.random.default_rng(0).standard_normal((count, count_weights(design)), "f4")
    return [{"weights": row} for row in rows]


def prepared(env, recurrent=False):
    settings = SearchSettings.parse({"env": env, "policy": {"recurrent": recurrent}})
    design = design_of(settings)
    return design, in_this_process(player(settings.env, design))


@pytest.mark.parametrize(("recurrent", "weights"), [(False, 226), (True, 6562)])
def test_dense_networks_are_the_originals_in_torch(recurrent, weights):
    design = Design(SEES, ACTS, hidden_sizes=(32,), recurrent=recurrent)
    assert count_weights(design) == weights
    population = random_population(design, 3)
    networks = networks_of(design, population, rows_each=2)
    inputs = np.random.default_rng(1).standard_normal((5, 6, 4), "f4")
    outputs = []
    for step, rows in enumerate(inputs):
        if step == 2:
            networks.keep_only(np.array([0, 0, 0, 1, 1, 1], bool))
        outputs.append(networks(rows)[4:].copy())

    first, cell, last = torch.nn.Linear(4, 32), torch.nn.GRUCell(32, 32), torch.nn.Linear(32, 2)
    gates = [cell.weight_ih, cell.bias_ih, cell.weight_hh, cell.bias_hh] * recurrent
    flat, memory = torch.from_numpy(population[2]["weights"]), None
    for part in [*first.parameters(), *gates, *last.parameters()]:
        own, flat = flat[: part.numel()], flat[part.numel() :]
        part.data = own.reshape(part.shape[::-1]).t()
    for rows, ours in zip(torch.from_numpy(inputs[:, 4:]), outputs, strict=True):
        values = first(rows).tanh()
        if recurrent:
            values = (memory := cell(values, memory)).tanh()
        np.testing.assert_allclose(ours, last(values).tanh().detach(), atol=2e-5)


@pytest.mark.parametrize("recurrent", [False, True])
def test_graphs_compute_as_neat_pythons_own(recurrent):
    design, random = Design(SEES, ACTS, recurrent=recurrent), np.random.default_rng(0)
    settings = NeatSettings(population=40, activations=ACTIVATIONS, add_node=0.7, add_link=0.9)
    search = Neat(settings, design, seed=0)
    for generation in range(25):
        sizes = [each.size()[1] for each in search.genomes]
        search.tell(generation, sizes + 5 * random.random(len(sizes)))
    population = search.ask(25)
    used = np.concatenate([each["nodes"]["activation"] for each in population])
    assert set(used) == set(range(len(ACTIVATIONS)))

    kind = neat.nn.RecurrentNetwork if recurrent else neat.nn.FeedForwardNetwork
    theirs = [kind.create(genome, search.config) for genome in search.genomes for _ in range(2)]
    ours = networks_of(design, population, rows_each=2)
    for rows in random.standard_normal((4, len(theirs), 4), "f4"):
        expected = [each.activate(row) for each, row in zip(theirs, rows.tolist(), strict=True)]
        np.testing.assert_allclose(ours(rows), expected, atol=1e-9)


@pytest.mark.parametrize(
    ("env", "is_batched"),
    [
        ({"id": "CartPole-v1", "hide": "velocities", "max_episode_steps": 30}, True),
        ({"id": "Pendulum-v1", "hide": [2], "max_episode_steps": 20}, False),
        ({"id": "BipedalWalker-v3", "max_episode_steps": 70}, False),
        ({"id": "paddock.driving:paddock/Driving-v0", "max_episode_steps": 40}, True),
    ],
    ids=lambda value: value["id"] if isinstance(value, dict) else "",
)
def test_an_episode_in_a_chunk_is_the_plain_environments(env, is_batched, tmp_path):
    design, map_tasks = prepared(env, recurrent=True)
    assert bool(batched_spec(SearchSettings.parse({"env": env}).env)) == is_batched
    population, seeds = random_population(design, 6), np.arange(6)[:, None] % 4
    returns, lengths = try_population(map_tasks, population, seeds, chunk_size=4)
    assert len(set(returns.ravel())) > 1
    for genes, [seed], [total], [length] in zip(population, seeds, returns, lengths, strict=True):
        Model(design, genes).save(tmp_path / "model.npz")
        model, rewards, has_ended = Model.load(tmp_path / "model.npz"), [], False
        plain = gym.make(env["id"], max_episode_steps=env["max_episode_steps"])
        seen, _ = plain.reset(seed=int(seed))
        while not has_ended:
            if "hide" in env:
                seen[list(design.hidden_inputs)] = 99  # It must not look.
            action = model.act(seen)
            assert action in plain.action_space
            seen, reward, terminated, truncated, _ = plain.step(action)
            rewards, has_ended = [*rewards, float(reward)], terminated or truncated
        assert (sum(rewards), len(rewards)) == (total, length)


def test_a_team_shares_weights_but_not_memories():
    from mpe2 import simple_spread_v4

    design, map_tasks = prepared(
        {"id": "mpe2.simple_spread_v4:parallel_env", "arguments": {"N": 2}}, recurrent=True
    )
    assert (design.inputs, design.outputs) == (12, 5)
    [genes] = random_population(design, 1)
    returns, lengths = try_one(map_tasks, genes, [3, 4], chunk_size=2)
    plain, total = simple_spread_v4.parallel_env(N=2), 0
    seen, _ = plain.reset(seed=4)
    models = {name: Model(design, genes) for name in plain.agents}
    while plain.agents:
        seen, rewards, *_ = plain.step({name: models[name].act(seen[name]) for name in models})
        total += sum(rewards.values())
    assert returns[1, 0] == pytest.approx(total) != returns[0, 0] and lengths[1, 0] == 25


@pytest.mark.parametrize(
    ("env", "message"),
    [
        ({"id": "CartPole-v1", "hide": [4]}, "places are 0 to 3"),
        ({"id": "CartPole-v1", "hide": "speed"}, "give `velocities` or indices"),
        ({"id": "Hopper-v5", "hide": "velocities"}, "List their indices in env.hide"),
        ({"id": "mpe2.simple_spread_v4:env"}, "Name its parallel_env"),
        ({"id": "mpe2.simple_speaker_listener_v4:parallel_env"}, "cannot share weights"),
    ],
)
def test_an_unusable_task_is_refused(env, message):
    with pytest.raises(InputError, match=message):
        prepared(env)


def test_outputs_span_the_actions_bounds():
    low, high = np.array([0, -np.inf, 5], "f4"), np.array([10, np.inf, np.inf], "f4")
    actions = Design(SEES, spaces.Box(low, high)).actions_of(np.array([[-1] * 3, [0] * 3, [7] * 3]))
    assert actions.tolist() == [[0, -1, 5], [5, 0, 6], [10, 1, 7]]
    assert Design(SEES, ACTS).actions_of(np.array([[np.nan, np.inf]])).tolist() == [[-1, 1]]
    assert Design(SEES, spaces.Discrete(3, start=-1)).actions_of(np.eye(3)).tolist() == [-1, 0, 1]


def test_a_model_file_that_is_not_one_is_refused(tmp_path):
    design, path = Design(SEES, ACTS, hidden_sizes=(3,)), tmp_path / "model.npz"
    Model(design, *random_population(design, 1)).save(path)
    whole = path.read_bytes()
    for damaged in (whole[:200], b"", whole[:-700] + bytes(40) + whole[-660:]):
        path.write_bytes(damaged)
        with pytest.raises(InputError, match=r"model\.npz is damaged"):
            Model.load(path)
    np.savez(path, design=np.array({"format": 1}))
    with pytest.raises(InputError, match="allow_pickle"):
        Model.load(path)
    np.savez(path, design='{"format": 3}')
    with pytest.raises(InputError, match="Upgrade paddock"):
        Model.load(path)
