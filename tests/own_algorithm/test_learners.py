"""The user's learners, in the test's own process."""

import math

import numpy as np
import pytest
import torch
from helpers import ROOT
from learning import digest_of, make_ppo, make_runner, make_td3, resumes_exactly, trained

from paddock import Agent, InputError, PaddockError
from paddock.algos.choice import depends_on_total, parse_algo
from paddock.algos.training import Training
from paddock.algos.warm_start import WarmStart
from paddock.config.settings import SiteSettings
from paddock.runtime import heartbeat
from paddock.training.checkpoints import load_checkpoint

SHORT = {"total_samples": 1024, "epochs": 2}


def test_the_example_is_short_and_knows_nothing_of_the_machinery():
    text = (ROOT / "examples/td3.py").read_text().lower()
    assert text.count("\n") < 150
    assert not [word for word in ("checkpoint", "process", "rank", "state_dict") if word in text]


def test_td3_learns_to_aim():
    network = {"hidden_sizes": [32]}
    settings = {"total_samples": 3200, "learning_rate": 0.005, "batch_size": 64, "critic_width": 32}
    agent = trained(make_td3("toy_envs:Aim-v0", 8, network=network, **settings))
    targets = np.float32([[-0.8], [0], [0.8]])
    np.testing.assert_allclose(agent.act(targets), targets, atol=0.25)


@pytest.mark.parametrize(
    "make",
    [
        lambda: make_td3(buffer_size=40, network={"hidden_sizes": [8], "normalise_inputs": True}),
        lambda: make_td3("toy_envs:Messy", total_samples=96),
        lambda: make_runner("Pendulum-v1", 2, name="own_learners:Hoarder", total_samples=256),
        lambda: make_ppo("CartPole-v1", name="own_learners:Auxiliary", threads=2, **SHORT),
    ],
    ids=["td3", "td3 on images", "every kind of state", "a network beside PPO's"],
)
def test_a_learner_resumes_exactly(make, tmp_path):
    assert resumes_exactly(make, tmp_path)


def test_a_subclass_that_changes_nothing_is_ppo_and_its_loss_sees_whole_minibatches():
    base, same = (
        make_ppo("CartPole-v1", name=e, threads=2, **SHORT) for e in ("ppo", "own_learners:Same")
    )
    report = same.update()
    assert report["rows"] == 32 * 8 / 4 and digest_of(base) == digest_of(same)
    assert 0 <= report["learner/clip_fraction"] < 1 and report["learner/gradient_norm"] > 0


def test_explained_variance_is_by_its_definition():
    runner = make_ppo("CartPole-v1")
    batch = runner.learner.collect()
    runner.learner.collect = lambda: (runner.envs.step([0] * 8), batch)[1]
    returns, values = batch.returns.numpy(), batch.values.numpy()
    expected = 1 - np.var(returns - values) / np.var(returns)
    assert runner.update()["learner/explained_variance"] == pytest.approx(expected, abs=1e-5)


def test_the_loss_reaches_a_network_of_the_subclass_on_any_number_of_threads():
    one, two = (
        make_ppo("CartPole-v1", name="own_learners:Auxiliary", threads=n, epochs=1) for n in (1, 2)
    )
    before = one.learner.predictor.weight.clone()
    one.update(), two.update()
    assert not torch.equal(one.learner.predictor.weight, before)
    torch.testing.assert_close(*(each.learner.predictor.state_dict() for each in (one, two)))
    torch.testing.assert_close(*(each.agent.critic.state_dict() for each in (one, two)))


@pytest.mark.parametrize(
    ("schedule", "shares"),
    [
        ("constant", [1, 1, 1, 1]),
        ("linear", [1, 0.75, 0.5, 0.25]),
        ("cosine", [1, (2 + math.sqrt(2)) / 4, 0.5, (2 - math.sqrt(2)) / 4]),
    ],
)
def test_a_schedule_drives_every_optimiser(schedule, shares):
    runner = make_td3(total_samples=128, schedule=schedule, learning_rate=0.01)
    rates, optimiser = [], runner.learner.actor_optimiser
    optimiser.register_step_pre_hook(lambda *_: rates.append(optimiser.param_groups[0]["lr"]))
    for share in shares:
        assert runner.update()["learner/learning_rate"] == pytest.approx(0.01 * share)
        assert rates[-1] == pytest.approx(0.01 * share)


def test_a_schedule_multiplies_a_rate_that_the_learner_adapts():
    runner = make_ppo("CartPole-v1", name="own_learners:Halves", learning_rate=0.01, **SHORT)
    rates = [runner.update()["learner/learning_rate"] for _ in range(3)]
    assert rates == pytest.approx([0.01, 0.01 / 2 * 0.75, 0.01 / 4 * 0.5])


def test_a_schedule_acts_once_on_an_optimiser_that_wraps_another():
    class Wrapper(torch.optim.SGD):
        def step(self):
            inner.step()

    runner = make_ppo("CartPole-v1", learning_rate=0.01, **SHORT)
    inner, rates = runner.learner.optimiser, []
    inner.register_step_pre_hook(lambda *_: rates.append(inner.param_groups[0]["lr"]))
    runner.learner.optimiser = Wrapper(inner.param_groups)
    runner.update(), runner.update()
    assert set(rates) == {0.01, 0.01 * 0.75} and inner.param_groups[0]["lr"] == 0.01


def test_init_from_takes_a_bare_parameter(tmp_path):
    def make(start=None):
        return make_runner(
            "Pendulum-v1", 2, start=start, name="own_learners:Hoarder", total_samples=1
        )

    Training(first := make()).run(tmp_path, SiteSettings(), None)
    second = make(WarmStart(tmp_path / "model_final.pth", first.settings))
    assert second.learner.scale == first.learner.scale != 0


def test_a_mistake_that_comes_back_after_a_restart_ends_the_restarts(monkeypatch):
    (runner := make_ppo("CartPole-v1")).learner.loss = lambda batch, new: batch.advantage
    with pytest.raises(AttributeError):
        runner.update()
    monkeypatch.setattr(heartbeat, "has_failed_at", lambda work: "update 0" in work)
    with pytest.raises(PaddockError, match=r"Twice it has failed in update 0 .*'advantage'"):
        runner.update()


def test_a_learner_that_reads_the_total_is_not_continued(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "annealed.py").write_text(
        "import paddock\nclass Annealed(paddock.PPO):\n"
        "    def loss(self, batch, new): return super().loss(batch, new) * (1 - self.progress)"
    )
    names = ["ppo", "own_learners:Same", "examples.td3:TD3", "annealed:Annealed"]
    found = [depends_on_total(parse_algo({"name": e, "schedule": "constant"})) for e in names]
    assert found == [False, False, False, True] and depends_on_total(parse_algo({}))


def test_an_actor_of_ones_own_is_loaded_only_by_name(tmp_path):
    runner = make_runner("CartPole-v1", name="own_learners:DQN", width=5, total_samples=1)
    Training(runner).run(tmp_path, SiteSettings(), None)
    with pytest.raises(InputError, match="needs the learner own_learners:DQN"):
        Agent.load(tmp_path / "model_final.pth")
    agent = Agent.load(tmp_path / "model_final.pth", learner="own_learners:DQN")
    observations = np.random.default_rng(0).normal(size=(50, 4)).astype(np.float32)
    expected = runner.agent.actor(torch.from_numpy(observations)).argmax(1)
    assert agent.act(observations).tolist() == expected.tolist()


def test_init_from_takes_the_critics_too_and_counts_the_samples_of_all_ancestors(tmp_path):
    start, critics = None, None
    for generation in range(3):
        runner = make_td3("toy_envs:Aim-v0", total_samples=64, start=start)
        if start:
            torch.testing.assert_close(runner.learner.critics.state_dict(), critics, rtol=0, atol=0)
        result = Training(runner, start).run(
            folder := tmp_path / str(generation), SiteSettings(), None
        )
        start = WarmStart(folder / "model_final.pth", runner.settings)
        critics = runner.learner.critics.state_dict()
    assert (result.metrics["training_samples"], result.metrics["cumulative_samples"]) == (64, 192)
    curve = load_checkpoint(folder / "model_final.pth")["curve"]
    assert [row["cumulative_samples"] for row in curve] == list(range(32, 193, 32))


@pytest.mark.parametrize(
    ("settings", "told"),
    [
        ({"name": "own_learners:Counts"}, "self.counter holds a count, which cannot be saved"),
        ({"name": "own_learners:LateOptimiser"}, "self.optimiser holds a SGD.* in `setup`"),
        ({"name": "own_learners:StandsStill"}, "must call self.envs.step"),
        ({"name": "own_learners:WrongActions"}, r"of shape \(8,\), not .* \(5, 7\)"),
        ({"name": "own_learners:WrongActor"}, "with 2 numbers for each"),
        ({"name": "own_learners:OtherPolicy"}, "but not self.agent.actor"),
        ({"name": "own_learners:ReplacesAgent"}, "must not replace self.agent"),
        ({"name": "own_learners:LeavesAStepOpen"}, "`receive` after every `send`"),
        ({"name": "own_learners:ForgetsSetup"}, r"super\(\).setup"),
        ({"name": "own_learners:WithActor"}, "set algo.network.encoder"),
        ({"name": "own_learners:NoMean"}, r"such as a mean\(\)"),
        ({"name": "own_learners:WrongSettings"}, r"class Settings\(paddock.PPO.Settings\)"),
        ({"name": "own_learners:NoUpdate"}, "must define update"),
        ({"name": "own_learners:Ring"}, "must be a subclass of paddock.Learner"),
        ({"name": "own_learners:DQM"}, "'algo.name': Cannot load"),
        ({"name": "own_learners:DQN", "widht": 3}, "Did you mean 'algo.width'"),
        ({"name": "own_learners:DQN", "width": "wide"}, "'algo.width'"),
        ({"name": "own_learners:DQN", "epochs": 3}, "has no setting algo.epochs.*~algo.epochs"),
        ({"name": "own_learners:DQN", "network": {"recurrent": "gru"}}, "only PPO"),
        ({"name": "td3"}, "ppo, sac or your own module:Class"),
    ],
)
def test_a_mistake_is_named_with_its_remedy(settings, told):
    with pytest.raises(InputError, match=told):
        (runner := make_runner("CartPole-v1", **settings)).update()
        runner.state()
