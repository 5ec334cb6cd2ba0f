"""paddock outside its checkout: `init`, `doctor`, wheels, git URLs and conda."""

import json
import re
import shutil
import sys
from pathlib import Path

import pytest
from helpers import BIN, ROOT, build, digest_in, make_repository, paddock, run, snakemake_command

from paddock.cli.init import init
from paddock.cli.templates import TEMPLATES
from paddock.config.compose import compose, require_experiment
from paddock.config.suites import read_suite
from paddock.planning.targets import Choices, plan_target
from paddock.report.studies import STUDIES


@pytest.fixture(autouse=True)
def no_slurm_of_this_machine(monkeypatch, request):
    if not request.node.get_closest_marker("soak"):
        monkeypatch.setenv("PATH", str(BIN))


def test_init_writes_a_repository_and_overwrites_nothing(tmp_path):
    (folder := tmp_path / "my lab").mkdir()
    (folder / "README.md").write_text("mine")
    assert paddock("init", folder).returncode == 0
    assert (folder / "README.md").read_text() == "mine"
    assert (folder / "slurm/config.yaml").exists()
    assert (
        f"paddock-lab @ {ROOT.as_uri()}" in (folder / "workflow/envs/requirements.txt").read_text()
    )
    (folder / "Snakefile").write_text("edited")
    again = paddock("init", folder)
    assert again.returncode == 1 and "already has Snakefile" in again.stdout
    assert (folder / "Snakefile").read_text() == "edited"


@pytest.mark.parametrize("study", TEMPLATES)
def test_a_repository_with_one_study_has_all_that_it_needs_and_no_other(
    tmp_path, monkeypatch, study
):
    init(tmp_path, [study])
    monkeypatch.chdir(tmp_path)
    included = re.findall(r'include: "(.*)"', Path("Snakefile").read_text())
    assert sorted(included) == sorted(map(str, Path().glob("workflow/rules/*")))
    rules = "".join(Path(each).read_text() for each in included)
    for name in {name for suite in ("smoke", "laptop", "paper") for name in read_suite(suite)}:
        require_experiment(name)
    experiments = sorted(path.stem for path in Path().glob("config/experiment/*"))
    found = {compose(Path("config"), name)["study"] for name in (experiments[0], experiments[-1])}
    assert found - {"collection"} == {study}
    if study not in ("leaderboard", "programs"):  # Those need the user's paths.
        plan = plan_target("paper", Choices(suite="smoke"), STUDIES)
        assert all(f"rule {step.kind}:" in rules for step in plan.all_steps if step.has_job)


def test_every_experiment_belongs_to_a_study():
    patterns = [pattern for kit in TEMPLATES.values() for pattern in kit.experiments]
    claimed = {path for each in patterns for path in ROOT.glob(f"config/experiment/{each}.yaml")}
    assert claimed == set(ROOT.glob("config/experiment/*"))


def checks_of(*arguments, folder):
    result = paddock("doctor", "--json", *arguments, folder=folder)
    report = json.loads(result.stdout)
    assert result.returncode == (not report["ok"])
    return {check["subject"]: check for check in report["checks"]}


@pytest.mark.soak
def test_doctor_finds_each_lack_and_gives_its_remedy(tmp_path, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    monkeypatch.setenv("DOCKER_HOST", f"unix://{tmp_path}/absent.sock")
    healthy = checks_of(folder=make_repository(tmp_path))
    assert {"Python", "GPUs", "containers", "SLURM", "MPI", "disk", "memory"} <= set(healthy)
    assert "lacking" not in [check["verdict"] for check in healthy.values()]
    overrides = (
        "site.device=cuda site.containers.simulators.image=x site.slurm.account=lab "
        "task.observation=birds_eye algo.buffer_size=1000000000 algo.total_samples=1000000000"
    )
    ill = checks_of("SAC_000", "--hydra", overrides, folder=tmp_path)
    lacks = {
        name for name, check in ill.items() if check["verdict"] == "lacking" and check["remedy"]
    }
    assert lacks == {"GPUs", "containers", "SLURM", "disk", "memory"}
    assert not (tmp_path / "results").exists()


def succeed(*command, folder=None):
    result = run(list(map(str, command)), folder)
    assert result.returncode == 0, result.stdout


@pytest.fixture(scope="module")
def digest(tmp_path_factory):
    build(repository := make_repository(tmp_path_factory.mktemp("checkout")))
    return digest_in(repository)


@pytest.mark.soak
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_paddock_starts_a_repository_that_runs(digest, tmp_path, monkeypatch, source):
    monkeypatch.delenv("PYTHONPATH")
    programs, lab = tmp_path / "my venv/bin", tmp_path / "my lab"
    succeed(sys.executable, "-m", "venv", programs.parent)
    pip = [programs / "python", "-m", "pip"]
    wanted = f"git+{ROOT.as_uri()}"
    if source == "wheel":
        succeed(*pip, "wheel", "--no-deps", "--wheel-dir", tmp_path, ROOT)
        [wanted] = tmp_path.glob("*.whl")
    succeed(*pip, "install", "--constraint", ROOT / "workflow/envs/constraints.txt", wanted)
    succeed(programs / "paddock", "init", lab)
    succeed(programs / "snakemake", *snakemake_command()[1:], folder=lab)
    assert digest_in(lab) == digest
    succeed(*pip, "install", "--requirement", "workflow/envs/requirements.txt", folder=lab)


@pytest.mark.soak
@pytest.mark.skipif(not shutil.which("conda"), reason="There is no conda on the PATH")
def test_the_steps_run_in_conda(tmp_path):
    succeed(BIN / "paddock", "init", tmp_path)
    succeed(*snakemake_command(), "--sdm", "conda", folder=tmp_path)
    packages = json.loads((tmp_path / "results/PPO_smoke/manifest.json").read_text())["packages"]
    # The checkout's environment has pytest, and the one that conda made has not.
    assert "torch" in packages and "pytest" not in packages
