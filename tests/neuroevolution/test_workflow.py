"""Whole runs through Snakemake."""

import os
import signal
from statistics import fmean

import psutil
import pytest
from helpers import (
    build,
    digest_in,
    events,
    family_of,
    make_repository,
    paddock,
    processes_in,
    read,
    started,
)
from PIL import Image
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from paddock.config.compose import compose
from paddock.config.settings import SiteSettings
from paddock.runtime.parallel.driver import in_this_process
from paddock.runtime.progress import read_progress
from paddock.studies.neuroevolution.evolution import Evolution
from paddock.studies.neuroevolution.settings import NeuroevolutionSettings
from paddock.studies.neuroevolution.trials import design_of, player

LONGER = "evolution.generations=30 evolution.target_return=null"


def generations_done(results):
    found = map(read_progress, results.glob("steps/evolve-*"))
    return max((progress.done for progress in found if progress), default=0)


def rank_pid(results, rank):
    family = map(psutil.Process, family_of(events(results, "started", "ranks")[0]["pid"]))
    return next(each.pid for each in family if each.environ().get("PMI_RANK") == str(rank))


def test_an_evolution_on_workers_is_the_one_in_this_process(smoke, tmp_path):
    results = smoke[0] / "results/ES_smoke"
    settings = NeuroevolutionSettings.parse(compose(smoke[0] / "config", "ES_smoke"))
    map_tasks = in_this_process(player(settings.env, design_of(settings)))
    here = Evolution(settings, map_tasks, tmp_path, SiteSettings()).run()
    [folder] = results.glob("steps/evolve-*")
    assert read(folder / "result.json")["digest"] == here.digest
    metrics, records = read(results / "metrics.json"), read(results / "records.json")["episodes"]
    assert metrics["test_return"] == pytest.approx(fmean(each["return"] for each in records))


@pytest.mark.soak
def test_neat_on_ranks_of_which_one_is_killed_is_neat_in_this_process(tmp_path):
    results = make_repository(tmp_path) / "results/NEAT_smoke"
    site = "site.mpi.ranks=3 site.checkpoint_every_s=0"
    with started(tmp_path, "NEAT_smoke", f"{LONGER} {site}") as snakemake:
        snakemake.until(lambda: generations_done(results) >= 3)
        os.kill(rank_pid(results, 2), signal.SIGKILL)
        assert snakemake.wait() == 0, (tmp_path / "output.txt").read_text()
    [resumed] = events(results, "resumed")
    assert 3 <= resumed["done"] < 30 and not processes_in(tmp_path)

    settings = NeuroevolutionSettings.parse(compose(tmp_path / "config", "NEAT_smoke", LONGER))
    map_tasks = in_this_process(player(settings.env, design_of(settings)))
    here = Evolution(settings, map_tasks, tmp_path / "here", SiteSettings()).run()
    [folder] = results.glob("steps/evolve-*")
    assert read(folder / "result.json")["digest"] == here.digest

    metrics, records = read(results / "metrics.json"), read(results / "records.json")["episodes"]
    assert metrics["test_return"] == pytest.approx(fmean(each["return"] for each in records))
    board = EventAccumulator(str(folder / "tensorboard")).Reload()
    assert [each.step for each in board.Scalars("return/best")] == list(range(1, 31))
    for name in ("fitness.png", "network.png"):
        assert len(Image.open(results / name).getcolors(2**24)) > 50
    played = paddock("play", "NEAT_smoke", "--episode", 4, folder=tmp_path).stdout
    assert f"return {records[4]['return']:.1f}" in played
    assert Image.open(results / "films/episode4.gif").n_frames > 3


@pytest.mark.soak
@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("ES_smoke", ""),
        ("NEAT_smoke", ""),
        (
            "ES_smoke",
            "strategy=cma_es env.id=BipedalWalker-v3 env.hide=[] env.max_episode_steps=30 "
            "evolution.generations=10",
        ),
    ],
)
def test_one_digest_however_it_is_spread_and_whoever_is_killed(tmp_path, name, change):
    digests, overrides = set(), f"{LONGER} {change} site.checkpoint_every_s=0"
    for site in ("workers=1", "workers=3", "mpi.ranks=2", "mpi.ranks=5"):
        build(repository := make_repository(tmp_path / site), name, f"{overrides} site.{site}")
        digests.add(digest_in(repository, name))
    for site, victim in [("workers=2", "worker-1"), ("workers=2", "lead"), ("mpi.ranks=5", 0)]:
        results = (repository := make_repository(tmp_path / str(victim))) / "results" / name
        with started(repository, name, f"{overrides} site.{site}") as snakemake:
            snakemake.until(lambda results=results: generations_done(results) >= 3)
            found = events(results, "started", victim)
            os.kill(found[0]["pid"] if found else rank_pid(results, victim), signal.SIGKILL)
            assert snakemake.wait() == 0, (repository / "output.txt").read_text()
        assert events(results, "restarted")
        digests.add(digest_in(repository, name))
    assert len(digests) == 1


@pytest.mark.soak
@pytest.mark.parametrize(
    ("name", "least"), [("ES_000", 475), ("NEAT_000", 475), ("ES_lander", 200)]
)
def test_two_seeds_of_three_reach_the_yardstick(tmp_path, name, least):
    repository, returns = make_repository(tmp_path), []
    for seed in (1, 2, 3):
        build(repository, name, f"seed={seed} evaluation.seed=1")
        returns.append(read(repository / "results" / name / "metrics.json")["test_return"])
    assert sorted(returns)[1] >= least
