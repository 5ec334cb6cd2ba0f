"""CILRS, the replay buffer and the statistics, against arithmetic done another way."""

import math

import numpy as np
import pytest
import torch
from gymnasium import spaces
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest
from small_datasets import write_original

from paddock.algos import settings as learners
from paddock.algos.agent import Agent
from paddock.config.settings import SiteSettings
from paddock.driving.cameras.settings import CameraSettings
from paddock.driving.routes.sources import random_stage
from paddock.errors import InputError
from paddock.runtime.endings import Stopped
from paddock.store.steps import Step
from paddock.studies.imitation.backbones import ResNet34, load_pretrained
from paddock.studies.imitation.batches import prefetched, side_steer
from paddock.studies.imitation.buffer import ENTRY, criticality, make_room, pick, update_buffer
from paddock.studies.imitation.controls import Direction
from paddock.studies.imitation.lockstep import Observation
from paddock.studies.imitation.network import CILRS
from paddock.studies.imitation.nocrash import trials
from paddock.studies.imitation.policy import Ensemble, Policy
from paddock.studies.imitation.rates import Rate
from paddock.studies.imitation.samples import LABEL, make_samples
from paddock.studies.imitation.settings import NetworkSettings, SuiteSettings, TrainingSettings
from paddock.studies.imitation.training import Training, imitate
from paddock.training.checkpoints import save_checkpoint

TINY = NetworkSettings(backbone="small", width_px=16, height_px=16, hidden=32, dropout=0.1)


def test_only_the_commanded_branch_learns_and_speed_is_guessed_from_the_image():
    network = CILRS(TINY).eval()
    images = torch.randint(256, (2, 16, 16, 3), dtype=torch.uint8)
    speeds = torch.tensor([1.0, 9.0], requires_grad=True)
    controls, guessed = network(images, speeds, torch.tensor([3, 5]))
    assert torch.autograd.grad(guessed.sum(), speeds, retain_graph=True, allow_unused=True) == (
        None,
    )
    controls.sum().backward()
    assert [bool(each[0].weight.grad.any()) for each in network.branches] == [0, 1, 0, 1]
    assert speeds.grad.all()


def test_resnet_34_has_the_published_size_and_takes_torchvisions_weights(tmp_path):
    weights = ResNet34(88, 200).state_dict()
    network = CILRS(NetworkSettings())
    # torchvision counts 21,797,672, of which 513,000 are the classifier's.
    assert sum(each.numel() for each in network.backbone.parameters()) == 21_797_672 - 513_000
    assert weights["layer4.0.downsample.0.weight"].shape == (512, 256, 1, 1)
    old = {key: each for key, each in weights.items() if "num_batches" not in key}
    torch.save(old | {"fc.weight": torch.zeros(1000, 512)}, tmp_path / "resnet.pth")
    load_pretrained(network.backbone, tmp_path / "resnet.pth")
    assert torch.equal(network.backbone.layer3[5].conv2.weight, weights["layer3.5.conv2.weight"])
    images = torch.zeros(2, 88, 200, 3, dtype=torch.uint8)
    assert network(images, torch.zeros(2), torch.tensor([2, 2]))[0].shape == (2, 3)
    for content in ({"conv1.weight": torch.zeros(3)}, torch.zeros(3), [1]):
        torch.save(content, tmp_path / "other.pth")
        with pytest.raises(InputError, match=r"training\.pretrained"):
            load_pretrained(network.backbone, tmp_path / "other.pth")


def test_a_model_of_the_other_kind_is_refused_both_ways(tmp_path):
    Policy(CILRS(TINY), np.eye(3), {}).save(tmp_path / "camera.pth")
    agent = Agent(spaces.Box(-1, 1, (2,)), spaces.Discrete(2), learners.NetworkSettings())
    save_checkpoint(tmp_path / "ppo.pth", {"agent": agent.export()})
    with pytest.raises(InputError, match=r"camera\.pth holds a camera policy.* PPO, SAC"):
        Agent.load(tmp_path / "camera.pth")
    with pytest.raises(InputError, match=r"ppo\.pth holds a policy of PPO.* camera policy"):
        Policy.load(tmp_path / "ppo.pth")


def test_side_cameras_steer_back_to_the_road():
    at_36_kmh = 6 * math.atan(6 * 0.5236 / 36.05) / math.pi
    shifts = side_steer(np.array([-30, 30, 0, -30]), np.array([10, 10, 10, 2.0]))
    assert shifts == pytest.approx([at_36_kmh, -at_36_kmh, 0, 0.3], abs=1e-5)


def test_critical_frames_replace_the_first_experts():
    labels, rng = np.zeros(4, LABEL), np.random.default_rng(0)
    labels["expert"] = [[0, 0, 0.9], [0.8, 0, 0], [0, 0, 0], [0, 0.2, 0]]
    labels["policy"] = [[0, 0, 0.8], [0, 0, 0], [0, 0, 0.5], [0, 0, 0.3]]
    labels["direction"] = [2, 2, 2, 4]
    assert pick(criticality(labels, "brake_error"), 2, None, rng).tolist() == [2, 3]
    assert pick(criticality(labels, "brake_error"), 2, 0.4, rng).tolist() == [2]
    assert pick(criticality(labels, "control_error"), 1, None, rng).tolist() == [1]
    assert pick(criticality(labels, "junction"), 1, None, rng).tolist() == [3]
    assert pick(np.zeros(1000), 100, None, rng).mean() == pytest.approx(500, abs=100)
    buffer = np.array([(0, 1), (1, 1), (0, 2), (0, 3), (1, 5)], ENTRY)
    assert sorted(make_room(buffer, 2, rng)["round"]) == [0, 1, 1]
    assert make_room(buffer, 9, rng).tolist() == [(1, 1), (1, 5)]


@given(st.integers(1, 300), st.floats(0, 1))
def test_intervals_are_wilsons(count, share):
    successes = round(share * count)
    records = [{"success": index < successes, "town": "A"} for index in range(count)]
    rate = Rate.of([*records, {"success": True, "town": "B"}], town="A")
    low, high = binomtest(successes, count).proportion_ci(method="wilson")
    assert rate == pytest.approx([100 * successes / count, 100 * low, 100 * high, count], abs=0.051)


def test_the_full_grid_has_the_papers_episodes():
    towns = [random_stage(town, routes=25, length_m=20) for town in ("Alder", "Hazel")]
    grid = list(trials(SuiteSettings(), towns, [1, 3, 6, 8]))
    assert len({(each.stage, each.draw) for each in grid}) == 3 * (100 + 250 + 100 + 250)
    for each in grid:
        assert (each.stage.town_name == "Hazel") == each.condition.startswith("new_town")
        assert (each.draw.weather in (1, 3, 6, 8)) == (each.condition in ("training", "new_town"))
    few = SuiteSettings(conditions=["training"], densities=["dense"], weathers_per_route=1)
    assert [each.draw.weather for each in trials(few, towns, [1, 3])][:4] == [1, 3, 1, 3]


def training_step(folder, data):
    """On frames whose steer can be read from their colour."""

    def step(kind, settings, work=None, facts=(), **after):
        planned = Step.plan(folder / kind, settings, after=after, **dict(facts))
        planned.save()
        if work:
            work(planned)
        return planned

    read = {"cameras": ["CentralRGB"], "size_px": [16, 16]}
    samples = step("samples", read, make_samples, {"details": {"given_data": str(data)}})
    read = {"seed": 0, "round": 0, "frames": 70}
    buffer = step("buffer", read, update_buffer, samples=[samples], buffer=[])
    training = TrainingSettings(steps=200, batch_size=16, learning_rate=3e-3).plain()
    read = {"seed": 0, "network": TINY.plain(), "training": training}
    read["cameras"] = CameraSettings().plain()
    site = {"site": SiteSettings(checkpoint_every_s=3600, device="cpu")}
    return step("imitate", read, None, site, samples=[samples], buffer=[buffer], policy=[])


def test_training_learns_saves_when_stopped_and_resumes_to_the_same_bits(tmp_path, monkeypatch):
    monkeypatch.setattr(torch, "set_flush_denormal", lambda _: None)  # It would outlast the test.
    data = write_original(tmp_path / "data", [90])
    calm, broken = (training_step(tmp_path / name, data) for name in ("calm", "broken"))
    result, update = imitate(calm), Training._update
    assert result.metrics["steer_error"] < 0.08  # The best constant has 0.22.
    policy = Policy.load(calm.folder / "model_final.pth")
    seen = Observation(np.full((60, 80, 3), (60, 0, 200), np.uint8), 2.0, Direction.LEFT)
    control = Ensemble([policy]).act({2: seen}, batch_size=4)[2]
    assert control == pytest.approx((0.6, 0.5, 0), abs=0.1)
    assert 0 < policy.error_covariance[0, 0] < 0.2**2

    def dying(training, batch):
        if training._done == 170:  # Twenty updates after the state that it must save.
            raise Stopped(143)
        return update(training, batch)

    with monkeypatch.context() as patch, pytest.raises(Stopped):
        patch.setattr(Training, "_update", dying)
        imitate(broken)
    assert (broken.folder / "model_latest_000000150.pth").exists()
    assert imitate(broken) == result
    assert (broken.folder / "training.csv").read_text() == (
        calm.folder / "training.csv"
    ).read_text()


def test_batches_that_are_loaded_ahead_come_in_order():
    assert list(prefetched(lambda number: number**2, range(5, 40))) == [e**2 for e in range(5, 40)]


def test_an_ensemble_averages_before_it_chooses_a_pedal():
    def always(*controls):
        network = CILRS(TINY).eval()
        for branch in network.branches:
            branch[-1].weight.data.zero_()
            branch[-1].bias.data = torch.tensor(controls)
        return Policy(network, np.eye(3), {})

    going, braking = always(0.2, 0.8, 0.0), always(-0.6, 0.0, 0.4)
    seen = {1: Observation(np.zeros((60, 80, 3), np.uint8), 2.0, Direction.LEFT)}
    assert Ensemble([braking]).act(seen, 2)[1] == pytest.approx((-0.6, 0, 0.4))
    assert Ensemble([going, braking]).act(seen, 2)[1] == pytest.approx((-0.2, 0.4, 0))
