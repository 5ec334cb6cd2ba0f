"""Shards as SLURM jobs."""

import pytest
from helpers import build, digest_in, make_repository
from private_cluster import output_of

pytestmark = [pytest.mark.cluster, pytest.mark.soak]
NAME = "PAC_smoke"


def test_a_certificate_has_the_same_digest_under_slurm(slurm, tmp_path):
    local, submitted = (make_repository(tmp_path / each) for each in ("local", "my repository"))
    build(local, NAME)
    build(submitted, NAME, "site.nodes=2", cores=None)
    assert digest_in(submitted, NAME) == digest_in(local, NAME)
    jobs = output_of("scontrol", "show", "jobs", "--oneliner").splitlines()
    assert sum(str(submitted) in job and "Comment=rule_shard" in job for job in jobs) == 4
