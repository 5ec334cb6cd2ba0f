"""Collectors in containers and as SLURM jobs."""

import pytest
from helpers import build, digest_in, events, make_repository, started, wait_until
from private_cluster import in_containers, output_of

pytestmark = pytest.mark.cluster
NAME = "COLLECT_smoke"


@pytest.fixture(scope="module")
def local_digest(tmp_path_factory):
    build(
        repository := make_repository(tmp_path_factory.mktemp("local")), NAME, "site.collectors=1"
    )
    return digest_in(repository, NAME)


def test_a_killed_container_changes_no_bit(engine, local_digest, tmp_path):
    repository, data = make_repository(tmp_path / "my repository"), tmp_path / "elsewhere"
    overrides = f"{in_containers('simulators')} site.data_path={data}"
    with started(repository, NAME, overrides) as snakemake:
        snakemake.until(lambda: any(data.glob(".episode_00000.draft/*.json")))
        [container] = engine.containers.list(filters={"label": "paddock.process=collector-0"})
        container.kill()
        assert snakemake.wait(300) == 0, (repository / "output.txt").read_text()
    restarts = events(repository / "results" / NAME, "restarted")
    assert [each["process"] for each in restarts] == ["collector-0"]
    assert digest_in(repository, NAME) == local_digest and len(list(data.glob("episode_*"))) == 6
    wait_until(lambda: not engine.api.containers(all=True), timeout_s=5)


def test_each_collector_is_a_slurm_job(slurm, local_digest, tmp_path):
    repository = make_repository(tmp_path / "my repository")
    build(repository, NAME, "site.collectors=3 site.pack_episodes=true", cores=None)
    assert digest_in(repository, NAME) == local_digest
    jobs = output_of("scontrol", "show", "jobs", "--oneliner").splitlines()
    assert sum(str(repository) in job and "Comment=rule_collect" in job for job in jobs) == 3
