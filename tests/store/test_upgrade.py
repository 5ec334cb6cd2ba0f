"""A repository that paddock 0.1.0 has written and run. `tests/released/README.md` describes it."""

import itertools
import re
import shutil
import tarfile
from pathlib import Path

import pytest
from helpers import (
    ROOT,
    build,
    build_suite,
    contents_of,
    edit,
    events,
    jobs_in_plan,
    paddock,
    read,
    report,
    snakemake,
)

from paddock import Agent, Dataset, Model
from paddock.planning import adopting
from paddock.planning.targets import plan_experiment
from paddock.report.studies import STUDIES


@pytest.fixture
def released(tmp_path, monkeypatch):
    with tarfile.open(ROOT / "tests/released/repository-0.1.0.tar.xz") as archive:
        archive.extractall(folder := tmp_path / "my lab", filter="data")
    monkeypatch.chdir(folder)
    return folder


def digests():
    return {path.parent.name: path.read_text() for path in Path().glob("results/*/done")}


def test_it_keeps_its_digests_retrains_nothing_and_resumes(released):
    before, metrics = digests(), read(Path("results/paper/metrics.json"))
    edit(Path("config/algo/sac.yaml"), "name: sac", "name: sac  # Mine.")
    told = paddock("init", "--update").stdout
    assert "Updated workflow/rules/common.smk" in told and "paddock keep" in told
    assert "Left config/algo/sac.yaml" in told and "\n-name: sac  # Mine." in told
    assert "Removed workflow/scripts/step.py" in told
    Path("config/experiment/TD3_Pendulum.yaml").unlink()  # Planning it loads torch.
    assert "train runs again, as paddock" in snakemake(released, "-n", "results/Drive/done")
    assert report("clean", folder=released)["steps"] == []

    kept = paddock("keep")
    assert kept.returncode == 0, kept.stdout
    assert jobs_in_plan(build_suite(released, "released")).keys() <= {"all"}
    assert "Nothing to be done" in build(released, "Longer")
    # All its seeds have one score, for which no interval is given any more.
    del metrics["Seeds/best_return_low"], metrics["Seeds/best_return_high"]
    assert digests() == before and read(Path("results/paper/metrics.json")) == metrics
    assert "were kept with" in Path("results/paper/index.html").read_text()
    assert not re.search("Updated|Added|Moved", paddock("init", "--update").stdout)

    assert Agent.load("results/Drive/model_final.pth")
    assert Model.load("results/ES_smoke/model_final.npz")
    [episodes] = Path("results/Collect/data").iterdir()
    assert len(list(Dataset(episodes))) == 2

    build(released, "Unfinished")
    [resumed] = events(Path("results/Unfinished"), "resumed")
    assert resumed["done"] == 5000
    assert read(Path("results/Unfinished/metrics.json"))["training_samples"] == 40_000


def test_a_repository_of_morphology_alone_gets_only_its_files_and_still_plans(released):
    """As `paddock init --study morphology` wrote it, with no config/algo/."""
    for group in ("algo", "driving", "gymnasium"):
        shutil.rmtree(released / "config" / group)
    Path("workflow/rules/learning.smk").unlink()
    shutil.rmtree("results")
    told = paddock("init", "--update").stdout
    assert "Added config/morphology/tuned/ppo.yaml" in told
    assert not re.search(
        "Added (config/experiment/(PPO|SAC|CartPole|Pendulum|TD3)|examples/)", told
    )
    assert plan_experiment("Evolve", "", STUDIES).settings.algo.max_kl == 0.2
    of_ppo = "~algo.minibatches ~algo.epochs ~algo.entropy_weight ~algo.learning_rate"
    own = f"algo.name=own_learners:DQN {of_ppo}"
    assert plan_experiment("Evolve", own, STUDIES).settings.algo.family == "own"


class Killed(BaseException):
    pass


def test_a_kill_at_any_point_of_the_migration_loses_nothing(released, tmp_path, monkeypatch):
    """Every rename and link is a point. Each try gets a little further than the last."""

    def state(folder):
        found = contents_of(folder / "results").items()
        return {
            path.relative_to(folder): each if isinstance(each, Path) else each[0]
            for path, each in found
            if path.name != ".lock" and ".partial" not in path.name
        }

    calm = shutil.copytree(released, tmp_path / "calm", symlinks=True)
    with monkeypatch.context() as patch:
        patch.chdir(calm)
        assert adopting.adopt_earlier_results() > 50

    def dying(act):
        def act_or_die(*arguments):
            act(*arguments)
            if next(countdown) == 0:
                raise Killed

        return act_or_die

    for name in ("rename", "symlink_to", "replace"):
        monkeypatch.setattr(Path, name, dying(getattr(Path, name)))
    for tries in itertools.count():
        countdown = itertools.count(7 * tries, -1)
        try:
            adopting.adopt_earlier_results()
            break
        except Killed:
            pass
    assert tries > 10 and state(released) == state(calm)
