"""Debian's Open MPI, beside the MPICH that the other tests use."""

import os

import pytest
from helpers import build, digest_in, events, make_repository
from private_cluster import require

pytestmark = pytest.mark.cluster
NAME = "ES_smoke"


def test_more_ranks_than_slots_give_the_same_digest(slurm, tmp_path, monkeypatch):
    require("mpiexec.openmpi")
    local, submitted = (make_repository(tmp_path / each) for each in ("local", "submitted"))
    build(local, NAME)
    monkeypatch.setenv("MPI4PY_LIBMPI", "libmpi.so.40")
    monkeypatch.setenv("PATH", os.pathsep.join([str(tmp_path), os.environ["PATH"]]))
    (tmp_path / "mpiexec").write_text('#!/bin/sh\nexec mpiexec.openmpi --allow-run-as-root "$@"')
    (tmp_path / "mpiexec").chmod(0o755)
    build(submitted, NAME, "site.mpi.ranks=5", cores=None)
    assert digest_in(submitted, NAME) == digest_in(local, NAME)
    assert events(submitted / "results" / NAME, "finished", "ranks")
