"""The paths that a GPU takes, on CPU tensors."""

import os
import traceback
import warnings
from collections import Counter
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import torch
from learning import digest_of, make_ppo, make_sac, make_td3, resumes_exactly
from other_device import StrictDevices
from torch.overrides import TorchFunctionMode

from paddock.algos import replay, vector_env
from paddock.config.settings import SiteSettings
from paddock.envs.settings import EnvSettings
from paddock.envs.shared_rows import SharedRows
from paddock.training.placement import prefer_deterministic_operations
from paddock.training.ranks import Ranks

# On a GPU, each of these makes the host wait. The last three have results whose size is data.
READS = {"item", "tolist", "numpy", "cpu", "__bool__", "__float__", "__int__", "__index__"}
READS |= {"__array__", "nonzero", "masked_select", "unique"}


class HostReads(TorchFunctionMode):
    """Counts them by the function of paddock or of the example that makes them."""

    def __init__(self):
        super().__init__()
        self.counts = Counter()

    def __torch_function__(self, function, types, arguments=(), keywords=None):
        name = getattr(function, "__name__", "")
        by_mask = name == "__getitem__" and getattr(arguments[1], "dtype", None) == torch.bool
        if name in READS or by_mask:
            caller = traceback.extract_stack(limit=2)[0]
            if "site-packages" not in caller.filename:  # torch's own are of its CPU path.
                self.counts[caller.name] += 1
        return function(*arguments, **keywords or {})


BRIEF = {"rollout_steps": 4, "epochs": 1, "minibatches": 1, "accumulation_steps": 2}
NORMALISED = {"normalise_rewards": True, "network": {"normalise_inputs": True}}


@pytest.mark.parametrize(
    ("make", "sends"),
    [
        (lambda: make_ppo("toy_envs:Messy", **NORMALISED), 2 * 32),
        (lambda: make_ppo("toy_envs:Menu", network={"recurrent": "lstm"}), 2 * 32),
        (lambda: make_sac("Pendulum-v1", return_steps=3), 16),
        (lambda: make_sac("toy_envs:Menu"), 16),
        (make_td3, 16),
    ],
    ids=["ppo on images", "recurrent ppo", "sac", "sac with masks", "td3"],
)
def test_an_update_reads_only_its_actions_and_at_the_end_its_logs(make, sends, monkeypatch):
    monkeypatch.setattr("paddock.algos.dense._suits_numpy", lambda *_: False)  # For the CPU alone.
    runner = make()
    with HostReads() as reads:
        assert "loss/value" in runner.update()
    assert reads.counts == {"_begin": sends, "_read_logs_and_weights": 1}


def test_that_count_would_see_another_read():
    runner = make_ppo("CartPole-v1", max_kl=100.0)
    with HostReads() as reads:
        runner.update()
    assert reads.counts["learn"] == 4 * 4


@pytest.mark.parametrize("steps", [1, 2, 5])
def test_a_rollout_that_is_copied_to_the_device_is_the_one_in_shared_memory(steps, monkeypatch):
    def make():
        return make_ppo(
            "toy_envs:Messy", rollout_steps=steps, total_samples=96, minibatches=2, epochs=1
        )

    expected = digest_of(in_place := make())
    monkeypatch.setattr(vector_env, "fits_on_gpu", lambda *_: True)
    assert digest_of(copied := make()) == expected
    assert (len(in_place.envs.pool.rows), len(copied.envs.pool.rows)) == (steps + 1, 2)


@pytest.mark.parametrize("fits", [True, False], ids=["stored there", "stored on the host"])
@pytest.mark.parametrize(
    "make",
    [
        partial(make_ppo, "toy_envs:Messy", **NORMALISED, **BRIEF),
        partial(make_ppo, "CartPole-v1", network={"recurrent": "gru"}, **BRIEF),
        partial(make_ppo, EnvSettings(id="Pendulum-v1", max_episode_steps=3), **BRIEF),
        partial(make_sac, "Pendulum-v1", return_steps=3, rollout_steps=10),
        partial(make_sac, "CartPole-v1", rollout_steps=10),
        partial(make_td3, rollout_steps=10),
    ],
    ids=["ppo on images", "recurrent ppo", "truncated", "sac", "discrete sac", "td3"],
)
def test_an_update_never_mixes_the_hosts_tensors_with_a_devices(make, fits, monkeypatch):
    for module in (vector_env, replay):
        monkeypatch.setattr(module, "fits_on_gpu", lambda *_: fits)
    monkeypatch.setattr(torch.optim, "Adam", without_fusing(torch.optim.Adam))
    (ranks := Ranks()).device = torch.device("meta")
    with StrictDevices():
        runner = make(ranks=ranks)
        assert "loss/value" in runner.update() and runner.agent.device == ranks.device
        with pytest.raises(AssertionError, match="add"):
            runner.envs.observations[0, :2] + torch.ones(2)


def without_fusing(optimiser):
    """The stand-in has no fused kernels."""

    class Plain(optimiser):
        def __init__(self, *arguments, fused=None, **keywords):
            super().__init__(*arguments, **keywords)

    return Plain


@pytest.mark.parametrize(
    ("device", "hidden", "takes_gpu"),
    [("auto", 64, False), ("auto", 1024, True), ("cuda", 8, True)],
)
def test_auto_leaves_a_small_network_on_the_cpu(device, hidden, takes_gpu, monkeypatch):
    taken = []
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(
        "paddock.training.ranks.repeatable_gpu", lambda i: taken.append(i) or torch.device("cpu")
    )
    with Ranks.joined(1, SiteSettings(device=device)) as ranks:
        make_ppo("CartPole-v1", ranks=ranks, network={"hidden_sizes": [hidden, hidden]})
    assert taken == [0] * takes_gpu


def test_an_operation_with_no_deterministic_form_is_announced(monkeypatch, capsys):
    monkeypatch.setattr(warnings, "showwarning", lambda *_: None)
    try:
        prefer_deterministic_operations()
        torch.zeros(2).put_(torch.tensor([0, 0]), torch.ones(2))
    finally:
        torch.use_deterministic_algorithms(False)
    told = "not_repeatable, warning: torch says: put_ does not have a deterministic implementation."
    assert told in capsys.readouterr().out


def test_bfloat16_changes_the_encoder_a_little_and_leaves_the_weights_in_float32():
    exact, rough = (
        make_ppo("toy_envs:Messy", 2, precision=e, epochs=1) for e in ("float32", "bfloat16")
    )
    found = [each.agent.features(each.envs.observations).actor for each in (exact, rough)]
    assert not torch.equal(*found) and torch.allclose(*found, atol=0.05)
    rough.update()
    assert {each.dtype for each in rough.agent.parameters()} == {torch.float32}


@pytest.mark.soak
def test_a_compiled_encoder_learns_as_the_plain_one_and_resumes_exactly(tmp_path):
    make = partial(make_ppo, "toy_envs:Messy", 2, epochs=1, minibatches=2, total_samples=256)
    plain, compiled = make(), make(compile=True)
    losses = [each.update()["loss/total"] for each in (plain, compiled)]
    assert losses[0] == pytest.approx(losses[1], rel=1e-3)
    assert torch._dynamo.utils.counters["stats"]["unique_graphs"] == 1
    assert resumes_exactly(partial(make, compile=True), tmp_path)


def test_shared_memory_has_no_name_and_goes_with_its_owner():
    memory = SharedRows((2, 3, 4))
    np.copyto(memory.rows, 7)
    other = SharedRows((2, 3, 4), os.dup(memory.descriptor))
    link = Path(f"/proc/self/fd/{memory.descriptor}")
    assert (other.rows == 7).all() and str(link.readlink()).startswith("/memfd:")
    del memory
    assert not link.exists()
