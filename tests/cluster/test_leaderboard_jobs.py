"""The leaderboard study on SLURM and in a container, with the fake evaluator."""

import sys

import pytest
from helpers import build, make_repository, metrics_of, started
from leaderboard_helpers import records_of, route_xml, write_experiment
from private_cluster import BARE_IMAGE, PYTHON_MOUNTS

pytestmark = pytest.mark.cluster


@pytest.fixture
def repository(tmp_path, monkeypatch):
    pytest.importorskip("carla")
    monkeypatch.setenv("STAND_IN_PYTHON", sys.executable)
    monkeypatch.setenv("CARLA_CACHE_DIR", str(tmp_path / "cache"))
    return make_repository(tmp_path / "my repository")


def test_each_route_is_a_slurm_job_that_replaces_its_server(slurm, repository):
    write_experiment(repository, route_xml("0"), route_xml("server_dies"), agent={"gpu": False})
    build(repository, "Mine", cores=None)
    assert [each["meta"]["attempts"] for each in records_of(repository)] == [1, 2]
    assert metrics_of(repository, "Mine")["driving_score"] == 100


def test_the_evaluator_runs_in_a_container(engine, repository):
    mounts = [*PYTHON_MOUNTS, f"{repository.parent / 'weights'}:ro"]
    container = {"image": BARE_IMAGE, "python": sys.executable, "mounts": mounts}
    write_experiment(
        repository,
        route_xml("0"),
        evaluator={"container": container},
        variables={"CARLA_CACHE_DIR": "{output}/cache"},
    )
    # Unlike `build`, this starts Snakemake in the engine's network.
    with started(repository, "Mine") as snakemake:
        assert snakemake.wait(timeout=600) == 0, (repository / "output.txt").read_text()
    assert metrics_of(repository, "Mine")["driving_score"] == 100
