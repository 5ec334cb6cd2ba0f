import sys

import pytest

from paddock.config.settings import SiteSettings
from paddock.driving.routes.job import make_routes
from paddock.driving.routes.plan import plan_routes
from paddock.driving.settings import RouteSettings


@pytest.fixture(autouse=True, scope="package")
def client_and_stand_in(tmp_path_factory):
    pytest.importorskip("carla", reason="CARLA's client has no wheel for this machine")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("STAND_IN_PYTHON", sys.executable)
        patch.setenv("CARLA_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture
def stage_of(tmp_path, monkeypatch):
    """Makes a town's routes, and gives their folder."""
    monkeypatch.chdir(tmp_path)

    def make(town, towns_folder=None, **routes):
        site = SiteSettings(towns_folder=towns_folder)
        _, [step] = plan_routes("train", [town], RouteSettings(**routes), site)
        step.save()
        make_routes(step)
        return str(step.folder.absolute())

    return make
