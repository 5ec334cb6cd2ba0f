"""What jobs ask for, and where a site puts things. tests/cluster/ has the real SLURM."""

import contextlib
import math
import os
import subprocess
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import pytest
from helpers import ROOT, python, run

from paddock.algos import job
from paddock.config.compose import compose
from paddock.config.settings import SiteSettings
from paddock.errors import InputError
from paddock.runtime import slurm
from paddock.runtime.site import enter, link_elsewhere
from paddock.runtime.slurm import duration_s
from paddock.store import leases
from paddock.store.locks import Busy, holder, lock
from paddock.store.steps import Step
from paddock.studies.driving.plan import plan


def training_of(name, overrides=""):
    return plan(Path("results", name, "steps"), compose(ROOT / "config", name, overrides)).own[0]


@pytest.mark.parametrize(
    ("text", "seconds"),
    [
        ("0:42", 42),
        ("9:00", 540),
        ("1:00:01", 3601),
        ("2-03:00:00", 183_600),
        ("infinite", math.inf),
    ],
)
def test_slurms_durations(text, seconds):
    assert duration_s(text) == seconds


def test_needs_follow_the_settings():
    small, paper = training_of("PPO_000").needs, training_of("PPO_paper").needs
    assert (small.cores, small.gpus) == (4, 0) and small.memory_on_mb(2) < 3000
    assert paper.memory_mb > 65_536 * 10 * 256 * 256 / 2**20 and paper.minutes > 50 * small.minutes
    halved = training_of("PPO_paper", "site.nodes=2 site.device=cuda site.workers=16").needs
    assert (halved.nodes, halved.gpus, halved.cores) == (2, 4, 16)
    assert 20 * 1024 < halved.memory_on_mb(16) < paper.memory_mb
    sac = training_of("SAC_000", "task.observation=birds_eye algo.buffer_size=10000").needs
    assert min(sac.memory_mb, sac.disk_mb) > 10_000 * 10 * 256 * 256 / 2**20


def test_where_a_run_happens_does_not_name_its_steps():
    site = "site.nodes=2 site.slurm.account=lab site.containers.simulators.image=x"
    here, there = (training_of("PPO_smoke", f"algo.ranks=2 {each}") for each in ("", site))
    assert here.folder == there.folder
    with pytest.raises(InputError, match=r"^Setting 'site\.nodes': 2 cannot share 1 ranks"):
        training_of("PPO_smoke", "site.nodes=2")


def test_no_chunk_of_worlds_runs_on_two_nodes(monkeypatch, tmp_path):
    step = training_of("PPO_smoke", "algo.ranks=4 pool.envs=64 site.nodes=2")
    shares = []
    monkeypatch.setattr(job, "chunks_of", lambda _: range(8))
    monkeypatch.setattr(
        job, "add_workers", lambda _, chunks, *__, forks: shares.append(chunks) or []
    )
    for node in (0, 1):
        job.launch_workers(step, type("Supervisor", (), {"private_folder": tmp_path}), node)
    assert shares == [[0, 1, 4, 5], [2, 3, 6, 7]]


def test_results_elsewhere_are_linked_and_earlier_ones_are_not_hidden(tmp_path):
    site, folder = SiteSettings(results_folder=tmp_path / "big"), tmp_path / "results/Mine"
    link_elsewhere(folder, SiteSettings(results_folder=tmp_path / "bgi"), "results_folder")
    for _ in range(2):
        link_elsewhere(folder, site, "results_folder")
    assert folder.resolve() == tmp_path / "big/Mine" and folder.is_dir()
    (earlier := tmp_path / "results/Earlier").mkdir()
    with pytest.raises(InputError, match=f"Move it to {tmp_path}/big/Earlier"):
        link_elsewhere(earlier, site, "results_folder")


@pytest.mark.parametrize(
    ("site", "told"),
    [({"scratch_folder": "$UNSET/x"}, "is not set"), ({"modules": ["cuda"]}, "MODULESHOME")],
)
def test_a_site_that_this_machine_is_not_gives_its_cause(monkeypatch, tmp_path, site, told):
    monkeypatch.setattr(os, "environ", {})
    with pytest.raises(InputError, match=told):
        enter(Step.plan(tmp_path / "train", {}, site=SiteSettings.parse(site)))


def test_a_scratch_folder_may_name_a_variable_that_only_the_jobs_script_has(tmp_path):
    step = "Step(Path(), '', {}, {}, {}, site=Site(scratch_folder='$SLURM_TMPDIR/x'), slurm={})"
    code = (
        "import os; from pathlib import Path; from paddock.runtime.site import Step, enter; "
        f"from paddock.config.settings import SiteSettings as Site; enter({step})"
    )
    script = ["sh", "-c", 'env --unset=SLURM_TMPDIR "$@"; exit $?', "sh", *python(code)]
    job = {**os.environ, "SLURM_JOB_ID": "7", "SLURM_TMPDIR": str(tmp_path)}
    subprocess.run(script, env=job, check=True)
    assert (tmp_path / "x").is_dir()


def test_a_nodes_process_records_neither_its_scratch_folder_nor_paddocks_own_search(tmp_path):
    start = """import os, subprocess, sys; from pathlib import Path
from paddock.runtime.site import SiteSettings, Step, enter, start_recording
step = Step(Path("results/store/a"), "", {}, {}, {}, site=SiteSettings(scratch_folder="scratch"))
start_recording(step)
"""
    node = python(start + 'enter(step); os.listdir("scratch"); os.listdir("data")')
    for name in ("data", "notes"):
        (tmp_path / name).mkdir()
    subprocess.run(python(f"{start}subprocess.run({node}, check=True)"), cwd=tmp_path, check=True)
    record = "".join(path.read_text() for path in tmp_path.glob("results/store/a/dependencies/*"))
    assert '"data/"' in record and "scratch/" not in record and "notes/" not in record


@pytest.mark.parametrize("reserved", ["CoreSpecCount=2", "CPUEfctv=60 CoreSpecCount=2"])
def test_a_job_leaves_the_cores_that_a_node_reserves(monkeypatch, reserved):
    answers = {
        "sinfo": "big*|1-00:00:00|n1|256000|(null)",
        "scontrol": f"NodeName=n1 CPUAlloc=0 CPUTot=64 {reserved} ThreadsPerCore=2 OS=Linux 6.1",
    }
    monkeypatch.setattr(slurm, "ask", lambda program, *_: answers[program])
    assert slurm.find_partition(None).cores == 60


def test_where_flock_holds_within_a_node_a_lease_keeps_the_others_out(tmp_path, monkeypatch):
    """Each node has a lock file of its own here, as it has a lock table of its own there."""

    def on_node(name):
        monkeypatch.setattr("socket.gethostname", lambda: name)
        (tmp_path / ".lock").unlink(missing_ok=True)

    mount = SimpleNamespace(mountpoint=str(tmp_path), opts="rw,localflock,lazystatfs")
    monkeypatch.setattr("psutil.disk_partitions", lambda all: [mount])
    monkeypatch.setattr(leases, "_mounts", leases._mounts.__wrapped__)
    on_node("n1")
    with lock(tmp_path):
        on_node("n2")
        with pytest.raises(Busy), lock(tmp_path, patience_s=0):
            pass
        assert holder(tmp_path)
        os.utime(tmp_path / ".lease", (0, 0), follow_symlinks=False)  # As if n1 had died.
        with lock(tmp_path, patience_s=0):
            assert holder(tmp_path).host == "n2"
    assert not holder(tmp_path)


@pytest.mark.parametrize("moment", ["lstat", "symlink_to", "unlink"])
def test_only_one_of_two_nodes_takes_over_a_dead_nodes_lease(tmp_path, monkeypatch, moment):
    """The whole of n2's attempt falls just before one of n1's calls to the file system."""
    monkeypatch.setattr(leases, "has_local_locks", lambda folder: True)
    (lease := tmp_path / ".lease").symlink_to("dead")
    os.utime(lease, (0, 0), follow_symlinks=False)
    winners, plain = [], getattr(Path, moment)

    def attempt(name):
        with mock.patch("socket.gethostname", return_value=name):
            if held.enter_context(leases.leased(tmp_path, patience_s=0)):
                winners.append(name)

    def interrupted(*arguments, **keywords):
        monkeypatch.setattr(Path, moment, plain)
        attempt("n2")
        return plain(*arguments, **keywords)

    with contextlib.ExitStack() as held:
        monkeypatch.setattr(Path, moment, interrupted)
        attempt("n1")
        assert getattr(Path, moment) is plain and winners == [lease.readlink().name]


def test_a_full_disk_is_named_also_when_numpy_meets_it(tmp_path):
    code = f"""import resource, numpy, pathlib
from paddock.errors import explain
from paddock.files import save_array
resource.setrlimit(resource.RLIMIT_FSIZE, (10_000, 10_000))
try:
    save_array(pathlib.Path({str(tmp_path)!r}, "a.npy"), numpy.zeros(100_000))
except OSError as error:
    print(explain(error))"""
    assert "no room on the disk" in run(python(code)).stdout and not any(tmp_path.iterdir())
