import sys

import pytest
from helpers import make_repository


@pytest.fixture(autouse=True)
def client_and_stand_in(tmp_path, monkeypatch):
    pytest.importorskip("carla", reason="CARLA's client has no wheel for this machine")
    monkeypatch.setenv("STAND_IN_PYTHON", sys.executable)
    monkeypatch.setenv("CARLA_CACHE_DIR", str(tmp_path / "cache"))


@pytest.fixture
def repository(tmp_path, monkeypatch):
    monkeypatch.chdir(folder := make_repository(tmp_path / "my repository"))
    return folder
