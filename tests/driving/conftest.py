import pytest
from helpers import build, make_repository


@pytest.fixture(scope="session")
def built(tmp_path_factory):
    """An undisturbed PPO_smoke: its repository, its results folder and what it printed."""
    repository = make_repository(tmp_path_factory.mktemp("my repository"))
    return repository, repository / "results/PPO_smoke", build(repository, cores=32)
