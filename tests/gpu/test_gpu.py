"""`make test-gpu`. With PADDOCK_TEST_DEVICE=cpu the same checks run without a GPU."""

import os
import signal

import pytest
import torch
from helpers import build, digest_in, events, make_repository, read, started
from learning import make_ppo, make_sac

from paddock.algos.batches import Batch
from paddock.config.settings import SiteSettings
from paddock.training.ranks import Ranks

pytestmark = pytest.mark.gpu
DEVICE = os.getenv("PADDOCK_TEST_DEVICE", "cuda")
SITE = f"site.device={DEVICE} site.checkpoint_every_s=0"
VIEWS = (
    "task.observation=birds_eye task.birds_eye={size_px:128,px_per_m:1,behind_px:50} "
    "pool={envs:4,chunk_size:2} algo.total_samples=2048 algo.threads=1"
)
# The other smoke experiments have no network that could use a GPU.
RUNS = {
    "PPO": ("PPO_smoke", ""),
    "two ranks": ("PPO_smoke", "algo.ranks=2"),
    "views": ("PPO_smoke", VIEWS),
    "views in bfloat16": ("PPO_smoke", f"{VIEWS} algo.precision=bfloat16"),
    "views, compiled": ("PPO_smoke", f"{VIEWS} algo.compile=true"),
    "memory": ("PPO_smoke", "algo.network.recurrent=gru"),
    "SAC": ("SAC_smoke", ""),
    "imitation": ("DARB_smoke", "training.steps=400"),
}


@pytest.fixture(autouse=True)
def has_device():
    assert DEVICE == "cpu" or torch.cuda.is_available(), "torch finds no GPU."


@pytest.mark.parametrize("run", RUNS)
def test_two_runs_and_a_killed_one_give_one_digest(run, tmp_path):
    name, overrides = RUNS[run][0], f"{RUNS[run][1]} {SITE}"
    first, second, killed = (make_repository(tmp_path / each) for each in "abc")
    for repository in (first, second):
        build(repository, name, overrides)
    results = killed / "results" / name
    with started(killed, name, overrides) as snakemake:
        snakemake.until(lambda: list(results.glob("steps/*/model_latest_*.pth")))
        os.kill(events(results, "placed", "learner")[-1]["pid"], signal.SIGKILL)
        assert snakemake.wait(timeout=900) == 0, (killed / "output.txt").read_text()
    assert events(results, "restarted", "learner")
    assert {each["device"].split(":")[0] for each in events(results, "placed", "learner")} == {
        DEVICE
    }
    assert len({digest_in(each, name) for each in (first, second, killed)}) == 1
    assert read(results / "manifest.json")["repeatable"]


@pytest.mark.parametrize("name", ["COLLECT_smoke", "EVO_smoke", "ES_smoke", "PAC_smoke"])
def test_studies_without_a_learner_run_where_a_gpu_is_asked_for(name, tmp_path):
    first, second = (make_repository(tmp_path / each) for each in "ab")
    build(first, name, SITE)
    build(second, name, "site.device=cpu")
    assert digest_in(first, name) == digest_in(second, name)


def on_device(make, *arguments, **settings):
    with Ranks.joined(1, SiteSettings(device=DEVICE)) as ranks:
        return make(*arguments, ranks=ranks, **settings)


@pytest.mark.parametrize("env", ["Pendulum-v1", "toy_envs:Messy"])
def test_an_update_of_ppo_on_one_batch_agrees_with_the_cpus(env, monkeypatch):
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", False)
    settings = {"epochs": 1, "minibatches": 1}
    here, there = make_ppo(env, **settings), on_device(make_ppo, env, **settings)
    batch = here.learner.collect()
    moved = {k: e.to(there.agent.device) for k, e in vars(batch).items() if torch.is_tensor(e)}
    here.learner.learn(batch)
    there.learner.learn(Batch(there.learner.head, **moved, firsts=batch.firsts))
    for ours, theirs in zip(here.agent.parameters(), there.agent.parameters(), strict=True):
        torch.testing.assert_close(theirs.grad.cpu(), ours.grad, rtol=1e-3, atol=1e-5)
        torch.testing.assert_close(theirs.cpu(), ours, rtol=0, atol=1e-4)


def test_sacs_buffer_is_on_the_device():
    runner = on_device(make_sac, "Pendulum-v1")
    runner.update()
    assert {each.device.type for each in runner.learner.buffer._columns.values()} == {DEVICE}
