import os
import sys
from pathlib import Path

import pytest
from helpers import ROOT, build_suite, make_repository, run
from hypothesis import settings

settings.register_profile("quick", derandomize=True, max_examples=40, deadline=None, database=None)
settings.load_profile("quick")

_ISOLATED = ["unshare", "--map-root-user", "--net", "sh", "-c", 'ip link set lo up && "$@"', "sh"]


def pytest_collection_modifyitems(items):
    """Tests that share a fixture go to one of xdist's workers, so that it is built once."""
    for item in items:
        if not item.get_closest_marker("xdist_group"):
            group = "smoke" if "smoke" in item.fixturenames else item.nodeid.partition("::")[0]
            if item.get_closest_marker("cluster"):
                group = "cluster"
            item.add_marker(pytest.mark.xdist_group(group))


@pytest.hookimpl(tryfirst=True)
def pytest_pyfunc_call(pyfuncitem):
    """The traffic manager listens on every interface, so such a test runs again in a namespace."""
    if not pyfuncitem.get_closest_marker("own_network") or os.getenv("PADDOCK_OWN_NETWORK"):
        return None
    trial = run(["env", *_ISOLATED, "true"])
    if trial.returncode:
        pytest.skip(f"There can be no private network here: {trial.stdout}")
    again = ["env", "PADDOCK_OWN_NETWORK=1", sys.executable, "-m", "pytest", "-m", ""]
    test = pyfuncitem.nodeid.partition("@")[0]  # xdist appends the group's name.
    result = run([*_ISOLATED, *again, test], ROOT)
    assert result.returncode == 0 and "1 passed" in result.stdout, result.stdout
    return True


@pytest.fixture(scope="session")
def real_data():
    if not (folder := os.environ.get("PADDOCK_TEST_DATA")):
        pytest.skip("PADDOCK_TEST_DATA does not name a folder with CARLA's towns/ and routes/")
    return Path(folder).resolve()


@pytest.fixture(scope="session", autouse=True)
def helpers_reach_child_processes():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTHONPATH", str(Path(__file__).parent), prepend=os.pathsep)
        yield


@pytest.fixture(scope="session")
def smoke(tmp_path_factory):
    """The smoke suite, built from nothing with no display: its repository and what it printed."""
    repository = make_repository(tmp_path_factory.mktemp("my repository"))
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MUJOCO_GL", "disable")
        patch.delenv("DISPLAY", raising=False)
        return repository, build_suite(repository)
