import pytest
from helpers import alone


@pytest.fixture(scope="session")
def built(smoke, tmp_path_factory):
    """An undisturbed PPO_smoke: its repository, its results folder and what it printed."""
    repository = alone(smoke, "PPO_smoke", tmp_path_factory.mktemp("my repository"))
    return repository, repository / "results/PPO_smoke", smoke[1]
