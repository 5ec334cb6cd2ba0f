"""Each strategy's update, and that a restored one goes on exactly."""

import numpy as np
import pytest
import torch
from gymnasium import spaces
from scipy.stats import rankdata, zscore

from paddock.errors import InputError
from paddock.runtime.messages import decode, encode
from paddock.studies.neuroevolution.policies.design import Design
from paddock.studies.neuroevolution.policies.model import Model
from paddock.studies.neuroevolution.settings import CmaSettings, SearchSettings
from paddock.studies.neuroevolution.strategies.interface import make_strategy

SEES, ACTS = spaces.Box(-9, 9, (3,)), spaces.Box(-1, 1, (2,))
PROBES = np.random.default_rng(0).uniform(-1, 1, (4, 3))
STRATEGIES = {
    "genetic": {"name": "simple_genetic", "elites": 4, "sigma": 0.3, "sigma_decay": 0.95},
    "evolution": {"name": "simple_evolution", "elites": 4, "sigma": 0.3, "sigma_decay": 0.95},
    "openai": {"name": "openai_es", "sigma": 0.1, "learning_rate": 0.02},
    "mirrored": {"name": "openai_es", "sigma": 0.1, "learning_rate": 0.02, "mirrored": True},
    "cma": {"name": "cma_es"},
    "diagonal": {"name": "cma_es", "full_covariance_up_to": 0},
    "neat": {"name": "neat", "mutate_sigma": 0.1, "species_threshold": 1.5, "max_stagnation": 5},
}


def made(given, recurrent=False, seed=0):
    strategy = {"population": 24, **given}
    settings = SearchSettings.parse({"env": {"id": "None"}, "strategy": strategy}).strategy
    design = Design(SEES, ACTS, (), None if settings.name == "neat" else (), recurrent)
    return make_strategy(settings, design, seed), design


def scores_of(design, population):
    """For copying the first two inputs, at half their size."""
    outputs = [list(map(Model(design, genes).act, PROBES)) for genes in population]
    return -np.square(outputs - PROBES[:, :2] / 2).mean(axis=(1, 2))


def weights_of(population):
    return np.array([genes["weights"] for genes in population])


@pytest.mark.parametrize("name", STRATEGIES)
def test_it_learns(name):
    (strategy, design), champions = made(STRATEGIES[name]), []
    for generation in range(40):
        scores = scores_of(design, strategy.ask(generation))
        champions.append(scores[strategy.champion(scores)])
        strategy.tell(generation, scores)
    assert max(champions[-10:]) > champions[0] / 3


@pytest.mark.parametrize(("name", "recurrent"), [*((e, False) for e in STRATEGIES), ("neat", True)])
def test_saving_changes_nothing_and_a_restored_one_goes_on_exactly(name, recurrent):
    def run(strategy, generations, states=None):
        asked = []
        for generation in generations:
            asked.append(encode(population := strategy.ask(generation)))
            # Coarse, so that there are ties, and some generations in which all tie.
            scores = np.random.default_rng(generation).integers(generation % 4 + 1, size=1000)
            strategy.tell(generation, scores[: len(population)].astype(float))
            if states is not None:
                states.append(strategy.state())
        return asked

    states, given = [], STRATEGIES[name]
    never_saved = run(made(given, recurrent)[0], range(20))
    assert len(set(never_saved)) == 20
    assert run(made(given, recurrent)[0], range(20), states) == never_saved
    assert run(made(given, recurrent, seed=1)[0], range(1)) != never_saved[:1]
    for done in (1, 2, 7, 12):
        restored, _ = made(given, recurrent)
        restored.restore(decode(encode(states[done - 1])))
        assert run(restored, range(done, 20)) == never_saved[done:]


def test_cma_goes_on_exactly_where_it_skips_decompositions():
    settings, design = CmaSettings(population=8), Design(SEES, ACTS, hidden_sizes=(32,))
    first = make_strategy(settings, design, seed=0)
    for generation in range(8):
        second = make_strategy(settings, design, seed=0)
        second.restore(decode(encode(first.state())))
        for each in (first, second):
            each.tell(generation, weights_of(each.ask(generation)).sum(axis=1))
        assert encode(first.state()) == encode(second.state())


def test_simple_evolution_keeps_the_best_beside_the_elites_mean():
    strategy, _ = made(STRATEGIES["evolution"] | {"population": 2000, "min_sigma": 0.28})
    first = weights_of(strategy.ask(0))
    assert len(first) == 2001 and not first[:2].any()
    strategy.tell(0, np.arange(2001.0))
    mean, best, *children = weights_of(strategy.ask(1))
    np.testing.assert_allclose(mean, first[-4:].mean(axis=0), atol=1e-7)
    assert (best == first[-1]).all()
    assert np.std(children - mean) == pytest.approx(0.3 * 0.95, rel=0.015)
    strategy.ask(9)
    assert strategy.numbers() == {"sigma": 0.28}


def test_simple_genetic_gives_each_elite_its_own_children():
    strategy, _ = made({"name": "simple_genetic", "elites": 5, "sigma_decay": 1e-4})
    first = weights_of(strategy.ask(0))
    strategy.tell(0, np.arange(20.0))
    second = weights_of(strategy.ask(1)).reshape(4, 5, -1)
    assert (second[0] == first[:-6:-1]).all()
    assert 0 < np.abs(second[1:] - second[0]).min() < np.abs(second - second[0]).max() < 1e-3


@pytest.mark.parametrize("name", ["openai", "mirrored"])
def test_openai_es_is_adam_on_the_ranks_and_ties_share_theirs(name):
    strategy, _ = made(STRATEGIES[name])
    mean = torch.zeros(8, dtype=torch.float64, requires_grad=True)
    adam = torch.optim.Adam([mean], 0.02, (0.99, 0.999), maximize=True)
    for generation in range(6):
        members = weights_of(strategy.ask(generation))
        np.testing.assert_allclose(members[0], mean.detach(), atol=1e-4)
        noise = (members - members[0]) / 0.1
        assert np.allclose(noise.sum(axis=0), 0, atol=1e-4) == (name == "mirrored")
        scores = np.random.default_rng(generation).integers(4, size=len(members))
        strategy.tell(generation, scores)
        mean.grad = torch.from_numpy(zscore(rankdata(scores)) @ noise)
        adam.step()


def test_neats_biases_can_be_smaller_than_its_weights():
    strategy, design = made({"name": "neat", "bias_scale": 0.01})
    for generation in range(5):
        strategy.tell(generation, scores_of(design, strategy.ask(generation)))
    population = strategy.ask(5)
    biases = np.concatenate([each["nodes"]["bias"] for each in population])
    weights = np.concatenate([each["links"]["weight"] for each in population])
    assert 0.001 < biases.std() < 0.03 and weights.std() > 0.3


def test_neat_survives_more_species_than_it_has_room_for():
    strategy, design = made({"name": "neat", "species_threshold": 0.3, "elites": 5})
    for generation in range(3):
        strategy.tell(generation, scores_of(design, strategy.ask(generation)))
    assert strategy.numbers()["species"] * 5 > len(strategy.ask(3)) == 24


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"name": "openai_es", "elites": 3}, "does not apply to openai_es"),
        ({"name": "simple_genetic", "elites": 20}, "room for 12 elites"),
        ({"name": "cmaes"}, "one of simple_genetic"),
    ],
)
def test_bad_settings_are_named(given, message):
    with pytest.raises(InputError, match=message):
        made(given)
