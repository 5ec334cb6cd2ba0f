"""Two ranks under the real torchrun, and where ranks are placed."""

import os
import subprocess
import uuid

import pytest
import torch
from learning import make_ppo
from two_ranks import updates

from paddock.algos.job import under_torchrun
from paddock.config.settings import SiteSettings
from paddock.errors import InputError
from paddock.runtime.reservations import Reservations
from paddock.runtime.spec import ProcessSpec
from paddock.training.placement import choose_backend, choose_gpu
from paddock.training.ranks import Ranks


@pytest.fixture(scope="module")
def found(tmp_path_factory):
    folder = tmp_path_factory.mktemp("ranks")
    spec = under_torchrun(ProcessSpec("ranks", ["python", "-m", "two_ranks", folder]), folder, 2)
    subprocess.run(spec.argv, env=os.environ | spec.environment, check=True, timeout=300)
    return [torch.load(folder / f"{rank}.pth") for rank in range(2)]


def test_two_ranks_give_the_same_update_as_one(found):
    alone, (first, second) = updates(Ranks()), (each["updates"] for each in found)
    torch.testing.assert_close(first, second, atol=0, rtol=0)
    torch.testing.assert_close(first, alone, atol=5e-6, rtol=1e-5)
    moved = alone["ppo"]["actor.0.weight"] - make_ppo("Pendulum-v1").agent.actor[0].weight
    assert moved.abs().mean() > 10 * 5e-6


def test_the_users_learner_is_kept_in_step_on_other_episodes(found):
    (weights, report, seen), (their_weights, their_report, they_saw) = (e["own"] for e in found)
    torch.testing.assert_close(weights, their_weights, atol=0, rtol=0)
    assert report == their_report and "loss/policy" in report and not torch.equal(seen, they_saw)


def test_ranks_that_are_out_of_step_all_say_so(found):
    assert all("Decide on optimiser steps by self.samples" in e["out of step"] for e in found)


def test_a_straggler_stops_at_a_quarter_and_still_shares_the_update(found):
    (steps, weights), (slow_steps, slow_weights) = (each["straggler"] for each in found)
    assert (steps, slow_steps) == (32, 8)
    torch.testing.assert_close(weights, slow_weights, atol=0, rtol=0)


def test_ranks_resume_from_the_newest_update_that_all_have_saved(found):
    assert [(each["resumed"], each["afresh"]) for each in found] == [(2, None)] * 2


def test_ranks_use_only_loopback(found):
    assert {host for each in found for host in each["hosts"]} == {"127.0.0.1"}


@pytest.fixture
def reservations():
    yield (reservations := Reservations())
    reservations.release()


def test_ranks_take_a_gpu_each_and_share_only_when_they_must(reservations):
    a, b, c = (f"GPU-{uuid.uuid4()}" for _ in range(3))  # No real job reserves these.
    site = SiteSettings(gpus=[c, "hidden", a])
    chosen = [choose_gpu(site, f"{a}, {b},{c}", 3, reservations) for _ in range(3)]
    assert chosen == [2, 0, 2]
    assert (choose_backend(chosen[:2], 2), choose_backend(chosen, 3)) == ("nccl", "gloo")
    assert choose_backend([0, 1, 0, 1], ranks_per_node=2) == "nccl"


@pytest.mark.parametrize(
    ("site", "inherited", "count", "expected"),
    [
        ({}, None, 0, None),
        ({"gpus": [0]}, "", 0, None),
        ({"device": "cpu"}, None, 2, None),
        ({"gpus": [1]}, None, 2, 1),
        ({"gpus": [3]}, "3,1", 2, 0),
        ({"device": "cuda"}, "5", 1, 0),
        ({"device": "cuda"}, "", 0, "is no GPU under CUDA_VISIBLE_DEVICES="),
        ({"gpus": [0]}, "2,3", 2, "site.gpus is 0, but the GPUs under .* are 2, 3"),
    ],
)
def test_placement_respects_the_site_and_what_it_inherits(
    reservations, site, inherited, count, expected
):
    if isinstance(expected, str):
        with pytest.raises(InputError, match=expected):
            choose_gpu(SiteSettings.parse(site), inherited, count, reservations)
    else:
        assert choose_gpu(SiteSettings.parse(site), inherited, count, reservations) == expected
        assert choose_backend([expected], 1) == ("gloo" if expected is None else "nccl")
