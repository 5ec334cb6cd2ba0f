import docker
import pytest
from helpers import build, digest_in, make_repository, wait_until
from private_cluster import Network, output_of, podman_in, require, slurm_in


@pytest.fixture(scope="session")
def network():
    require("ip")
    return Network()


@pytest.fixture(scope="session")
def slurm_service(network):
    require("slurmctld", "slurmd", "munged")
    with slurm_in(network) as variables:
        yield variables


@pytest.fixture
def slurm(network, slurm_service, monkeypatch):
    for name, value in slurm_service.items():
        monkeypatch.setenv(name, value)
    with network:
        yield
        output_of("scancel", "--me")
        wait_until(lambda: not output_of("squeue", "--noheader"))
        output_of("scontrol", "update", "PartitionName=main", "State=UP")


@pytest.fixture(scope="session")
def podman_service(network):
    require("podman", "runc")
    with podman_in(network) as service:
        yield service


@pytest.fixture
def engine(network, podman_service, monkeypatch):
    monkeypatch.setenv("DOCKER_HOST", podman_service[0]["DOCKER_HOST"])
    with network:
        yield docker.from_env()


@pytest.fixture(scope="session")
def local_digest(tmp_path_factory):
    """Of an undisturbed PPO_smoke on this machine, by its overrides."""
    repository = make_repository(tmp_path_factory.mktemp("local"))

    def digest(overrides=""):
        build(repository, overrides=overrides)
        return digest_in(repository)

    return digest
