import os
import sys

import pytest
from helpers import ROOT, run

from paddock.config.settings import SiteSettings
from paddock.driving.routes.job import make_routes
from paddock.driving.routes.plan import plan_routes
from paddock.driving.settings import RouteSettings

_ISOLATED = ["unshare", "--map-root-user", "--net", "sh", "-c", 'ip link set lo up && "$@"', "sh"]


@pytest.fixture(autouse=True, scope="package")
def client_and_stand_in(tmp_path_factory):
    pytest.importorskip("carla", reason="CARLA's client has no wheel for this machine")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("STAND_IN_PYTHON", sys.executable)
        patch.setenv("CARLA_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.hookimpl(tryfirst=True)
def pytest_pyfunc_call(pyfuncitem):
    """The traffic manager listens on every interface, so such a test runs again in a namespace."""
    if not pyfuncitem.get_closest_marker("own_network") or os.getenv("PADDOCK_OWN_NETWORK"):
        return None
    trial = run(["env", *_ISOLATED, "true"])
    if trial.returncode:
        pytest.skip(f"There can be no private network here: {trial.stdout}")
    again = ["env", "PADDOCK_OWN_NETWORK=1", sys.executable, "-m", "pytest", "-m", ""]
    result = run([*_ISOLATED, *again, pyfuncitem.nodeid], ROOT)
    assert result.returncode == 0 and "1 passed" in result.stdout, result.stdout
    return True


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
