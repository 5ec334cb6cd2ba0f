import contextlib
import subprocess
import sys

import pytest
from helpers import make_repository, placed


@pytest.fixture
def repository(tmp_path, monkeypatch):
    monkeypatch.chdir(make_repository(tmp_path))
    return tmp_path


@pytest.fixture
def step_of(repository):
    def make(name, overrides=""):
        return placed(name, overrides).plan.own[0]

    return make


@pytest.fixture
def job_for(repository):
    """Starts a step's job as its rule would, and any further nodes as a person would."""
    with contextlib.ExitStack() as jobs:

        def start(step):
            log = f"--log={step.folder}/job.log"
            commands = [["-m", "paddock.runtime.job", "workflow/scripts/programs.py", log]]
            for node in range(1, step.site.nodes):
                place = step.experiment_folder, str(node), step.site.rendezvous, "1"
                commands.append(["-m", "paddock.runtime.member", *place])
            started = [jobs.enter_context(subprocess.Popen([sys.executable, *c])) for c in commands]
            for each in started:
                jobs.callback(each.kill)
            return started[0]

        yield start
