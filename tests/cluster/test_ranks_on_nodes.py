"""MPI ranks under SLURM."""

import signal

import pytest
from helpers import build, digest_in, events, make_repository, processes_in, started, wait_until

from paddock.runtime.progress import read_progress

pytestmark = pytest.mark.cluster
NAME, LONGER = "ES_smoke", "evolution.generations=60 evolution.target_return=null"


@pytest.mark.parametrize(
    ("site", "rank", "number"),
    [
        ("site.nodes=2 site.mpi.ranks=4", 1, signal.SIGKILL),
        pytest.param("site.nodes=2", 1, signal.SIGSTOP, marks=pytest.mark.soak),
        pytest.param("site.nodes=2", 0, signal.SIGSTOP, marks=pytest.mark.soak),
        pytest.param("site.mpi.ranks=3", 1, signal.SIGKILL, marks=pytest.mark.soak),
    ],
)
def test_ranks_under_slurm_give_the_local_digest_after_a_fault(slurm, tmp_path, site, rank, number):
    local, submitted = (make_repository(tmp_path / each) for each in ("local", "my repository"))
    build(local, NAME, LONGER)
    results = submitted / "results" / NAME
    overrides = f"{LONGER} {site} site.checkpoint_every_s=0 site.freeze_timeout_s=8"
    with started(submitted, NAME, overrides, cores=None) as snakemake:
        snakemake.until(lambda: any(map(read_progress, results.glob("steps/evolve-*"))))
        ranks = {
            int(each.environ()["PMI_RANK"]): each
            for each in processes_in(submitted)
            if each.info["cmdline"][1:3] == ["-m", "paddock.runtime.parallel.ranks"]
        }
        nodes = {each.environ()["SLURMD_NODENAME"] for each in ranks.values()}
        ranks[rank].send_signal(number)
        snakemake.until(lambda: events(results, "resumed"))
        wait_until(lambda: not any(each.is_running() for each in ranks.values()), timeout_s=20)
        assert snakemake.wait() == 0, (submitted / "output.txt").read_text()
    assert len(nodes) == (2 if "nodes" in site else 1)
    assert digest_in(submitted, NAME) == digest_in(local, NAME)
