"""The whole report, with every step that is not brief as a SLURM job."""

import pytest
from helpers import (
    add_the_tutorials_study,
    build,
    build_suite,
    make_repository,
    paddock,
    read,
    started,
)
from private_cluster import output_of

pytestmark = pytest.mark.cluster


def test_the_smoke_suite_has_the_same_digests_under_slurm(smoke, slurm, tmp_path):
    submitted = make_repository(tmp_path / "my repository")
    output = build_suite(submitted, cores=None)
    local, remote = (read(each / "results/paper/manifest.json") for each in (smoke[0], submitted))
    assert len(local["members"]) == 7 and remote["members"] == local["members"]
    assert remote["digest"] in (submitted / "results/paper/index.html").read_text()
    for rule in ("train", "collect", "imitate", "lifetimes", "evolve", "shard"):
        assert f"slurm_logs/rule_{rule}/" in output
    assert "Nothing to be done" in build_suite(submitted, cores=None)


def test_a_sweep_of_a_users_study_is_stopped_and_resumed_as_a_whole(slurm, tmp_path):
    repository, overrides = (
        add_the_tutorials_study(make_repository(tmp_path)),
        "gains=[0] sweep.seeds=[0,1]",
    )
    output_of("scontrol", "update", "PartitionName=main", "State=DOWN")
    with started(repository, "Gains", overrides, cores=None) as snakemake:
        snakemake.until(lambda: len(output_of("squeue", "--noheader").splitlines()) == 2)
    stopped = paddock("stop", "Gains", folder=repository).stdout
    assert "Cancelled on SLURM" in stopped and not output_of("squeue", "--noheader")
    output_of("scontrol", "update", "PartitionName=main", "State=UP")
    build(repository, "Gains", overrides, cores=None)
    assert read(repository / "results/Gains/metrics.json")["runs_failed"] == 0
