"""The whole report, with every step that is not brief as a SLURM job."""

import pytest
from helpers import build_suite, make_repository, read

pytestmark = pytest.mark.cluster


def test_the_smoke_suite_has_the_same_digests_under_slurm(smoke, slurm, tmp_path):
    submitted = make_repository(tmp_path / "my repository")
    output = build_suite(submitted, cores=None)
    local, remote = (read(each / "results/paper/manifest.json") for each in (smoke[0], submitted))
    assert len(local["members"]) == 6 and remote["members"] == local["members"]
    assert remote["digest"] in (submitted / "results/paper/index.html").read_text()
    for rule in ("train", "collect", "imitate", "lifetimes", "evolve", "shard"):
        assert f"slurm_logs/rule_{rule}/" in output
    assert "Nothing to be done" in build_suite(submitted, cores=None)
