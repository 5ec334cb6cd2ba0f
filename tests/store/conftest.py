import shutil

import pytest
from helpers import build, make_lab

from paddock.planning.preparing import Preparer
from paddock.planning.targets import plan_experiment
from paddock.report.studies import STUDIES


@pytest.fixture(scope="session")
def _with_sums(tmp_path_factory):
    build(repository := make_lab(tmp_path_factory.mktemp("lab")), "Sums")
    return repository


@pytest.fixture
def lab(_with_sums, tmp_path, monkeypatch):
    """A copy of a repository in which `Sums` is done. The test works in it."""
    monkeypatch.chdir(copy := shutil.copytree(_with_sums, tmp_path / "my lab", symlinks=True))
    return copy


@pytest.fixture
def to_run():
    """The kinds of step that a command would run here, and what it would say. Quicker than -n."""

    def planned(name, overrides=""):
        told = []
        preparer = Preparer(told.append, overrides, writes=False)
        preparer.prepare(name, plan_experiment(name, overrides, STUDIES))
        left = (step for folder, step in preparer.steps.items() if not preparer.is_settled(folder))
        return sorted(step.kind for step in left), "\n".join(told)

    return planned
