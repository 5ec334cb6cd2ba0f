"""Whole runs through Snakemake."""

import json
import os
import signal

import numpy as np
import pytest
from helpers import BIN, build, digest_in, events, make_repository, paddock, read, run, started
from PIL import Image

from paddock.runtime.progress import read_progress
from paddock.studies.pac_bayes.robot import make_robot, roll_out
from paddock.studies.pac_bayes.settings import RobotSettings

NAME = "PAC_smoke"


def test_the_certificate_is_of_the_stored_policies_and_seeds(smoke):
    results = smoke[0] / "results" / NAME
    assert "the expected cost is at most" in smoke[1]

    certificate, metrics = read(results / "certificate.json"), read(results / "metrics.json")
    seeds = certificate["seeds"] | {"test": read(results / "test.json")["seeds"]}
    assert list(seeds) == ["prior", "certificate", "test"]
    robot, policies = make_robot(RobotSettings(name="quadrotor")), np.load(results / "policies.npy")
    for use, file in (("certificate", "costs.npy"), ("test", "test_costs.npy")):
        first, count = seeds[use].values()
        expected = np.array([roll_out(robot, first + row, policies) for row in range(count)])
        assert (np.load(results / file) == expected).all()
    assert metrics["test_cost"] == pytest.approx(
        expected.mean(0) @ np.load(results / "posterior.npy")
    )
    again = json.loads(paddock("bound", results / "costs.npy", "--json").stdout)
    assert metrics["empirical_cost"] < metrics["bound"] == again["kl_inverse"] < 1
    drawn = map(np.load, results.glob("steps/policies-*/policies.npy"))
    [untrained] = [each for each in drawn if (each != policies).any()]
    rows = [roll_out(robot, seed, untrained) for seed in range(50)]
    assert metrics["untrained_test_cost"] == pytest.approx(np.mean(rows))
    assert len(Image.open(results / "bound.png").getcolors(2**24)) > 50
    assert Image.open(results / "rollout.gif").n_frames > 3


@pytest.mark.soak
def test_one_digest_for_any_shards_and_workers_and_after_kills(tmp_path):
    longer, digests = "prior.iterations=150 certificate.environments=1500", set()
    for cores, change in [(1, "shard_size=1500"), (2, "shard_size=333 site.mpi.ranks=3")]:
        build(calm := make_repository(tmp_path / str(cores)), NAME, f"{longer} {change}", cores)
        digests.add(digest_in(calm, NAME))

    results = (repository := make_repository(tmp_path / "killed")) / "results" / NAME
    overrides = f"{longer} shard_size=750 site.checkpoint_every_s=0"

    def is_under_way(start):
        progress = read_progress(results / "steps" / start["step"])
        return progress and progress.done < 0.7 * progress.total

    with started(repository, NAME, overrides) as snakemake:
        for victim in ("lead", "shard-0"):

            def at_work(victim=victim):
                return list(filter(is_under_way, events(results, "started", victim)))

            os.kill(snakemake.until(at_work)[0]["pid"], signal.SIGKILL)
        snakemake.until(lambda: len(events(results, "restarted")) == 2)
    for target in ("prior.npz", "costs.npy", "certificate.json", "test.json"):
        assert not (results / target).exists()
        command = [BIN / "snakemake", "--cores", "2", f"results/{NAME}/{target}"]
        done = run([*command, "--config", f"hydra={overrides}"], repository)
        assert done.returncode == 0 and (results / target).exists(), done.stdout
    build(repository, NAME, overrides)
    assert digests == {digest_in(repository, NAME)}
    assert "cost" in paddock("play", NAME, "--episode", 2, folder=repository).stdout
    assert (results / "films/seed500002.gif").exists()


@pytest.mark.soak
@pytest.mark.parametrize("name", ["PAC_000", "PAC_minitaur", "PAC_biped"])
def test_the_bound_holds_and_beats_the_untrained_prior(tmp_path, name):
    build(make_repository(tmp_path), name)
    metrics = read(tmp_path / "results" / name / "metrics.json")
    assert metrics["test_cost"] < metrics["bound"] < metrics["untrained_test_cost"] - 0.04
    assert name != "PAC_000" or metrics["bound"] <= 0.27
