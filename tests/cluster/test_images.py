"""paddock's own images. Building one takes minutes, and needs package indexes."""

import os
import shutil
import sys

import pytest
from helpers import ROOT, build, digest_in, make_repository, run
from private_cluster import import_image, output_of, require

from paddock.store.provenance import instruction_set_variables

pytestmark = [pytest.mark.cluster, pytest.mark.soak]


@pytest.fixture(scope="module")
def image(podman_service, tmp_path_factory):
    """On a Debian that is made here, with wheels that are fetched outside it."""
    require("debootstrap")
    podman, folder = podman_service[1], tmp_path_factory.mktemp("image")
    mirror = os.getenv("DEBIAN_MIRROR", "http://deb.debian.org/debian")
    debian = ["--variant=minbase", "--include=python3-venv", "bookworm", folder / "debian", mirror]
    output_of("debootstrap", *debian)
    import_image(podman, folder / "debian", "localhost/debian:1")
    pins = ROOT / "workflow/envs/constraints.txt"
    wheels = ["--wheel-dir", folder / "wheels", "--constraint", pins, ROOT, "hatchling"]
    output_of(sys.executable, "-m", "pip", "wheel", *wheels)
    (folder / "wheels/pip.conf").write_text("[global]\nno-index = true\nfind-links = /etc/xdg/pip")
    output_of(
        *[*podman, "build", "--network=none", f"--volume={folder}/wheels:/etc/xdg/pip:ro"],
        *["--build-arg=BASE=localhost/debian:1", "--tag=localhost/paddock:1"],
        *["--file", ROOT / "containers/Dockerfile", ROOT],
    )
    return "localhost/paddock:1"


def test_the_dockerfile_runs_an_experiment_for_any_user(
    image, podman_service, local_digest, tmp_path
):
    tmp_path.chmod(0o777)
    inside = [*podman_service[1], "run", "--rm", "--network=none", "--user=1234:1234"]
    inside += [f"--env={name}" for name in instruction_set_variables()]
    inside += [f"--volume={tmp_path}:/work", image]
    output_of(*inside, "paddock", "init", ".")
    output_of(*inside, "snakemake", "--cores", "2", "results/PPO_smoke/done")
    assert digest_in(tmp_path) == local_digest()


def test_simulators_and_the_learner_run_in_that_image(image, engine, local_digest, tmp_path):
    site = (f"site.containers.{role}.image={image}" for role in ("simulators", "learner"))
    build(make_repository(tmp_path), overrides=" ".join(site))
    assert digest_in(tmp_path) == local_digest()


@pytest.mark.skipif(not shutil.which("apptainer"), reason="There is no apptainer on the PATH")
def test_simulators_run_in_apptainer(local_digest, tmp_path):
    """PADDOCK_TEST_SIF names an image that was built from containers/paddock.def."""
    if not (sif := os.getenv("PADDOCK_TEST_SIF")):
        pytest.skip("PADDOCK_TEST_SIF is not set")
    if (trial := run(["apptainer", "exec", sif, "true"])).returncode:
        pytest.skip(f"This machine refuses apptainer exec: {trial.stdout}")
    site = f"site.containers.simulators={{engine:apptainer,image:'{sif}'}}"
    build(make_repository(tmp_path), overrides=site)
    assert digest_in(tmp_path) == local_digest()
