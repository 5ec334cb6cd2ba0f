"""`paddock clean` deletes only what paddock has made and nothing needs."""

import shutil
from pathlib import Path

import pytest
from helpers import build, contents_of, edit, jobs_in_plan, paddock, report, started, stored


@pytest.fixture(autouse=True)
def only_the_labs_experiments(lab):
    """Each `paddock clean` would take seconds to plan the others."""
    for path in lab.glob("config/experiment/*_*.yaml"):
        path.unlink()


def deleted(lab, *names):
    steps = report("clean", "--delete", *names, folder=lab)["steps"]
    assert not any(Path(each["folder"]).exists() for each in steps)
    return sorted(Path(each["folder"]).name.partition("-")[0] for each in steps)


@pytest.mark.parametrize("how", ["renamed", "copied", "copied without its file"])
def test_a_renamed_or_copied_experiment_loses_nothing(lab, how):
    if how == "renamed":
        Path("results/Sums").rename("results/Other")
        Path("config/experiment/Sums.yaml").rename("config/experiment/Other.yaml")
    else:
        shutil.copytree("results/Sums", "results/Other", symlinks=True)
        shutil.rmtree("results/Sums")
        if how != "copied":
            Path("config/experiment/Sums.yaml").unlink()
    assert deleted(lab) == []
    if how == "renamed":
        assert jobs_in_plan(build(lab, "Other")) == {"publish": 1}


def test_a_users_own_folders_are_never_touched(lab):
    for name in ("notes/data/town-01", "Sums/steps/mine-0123456789", "store/mine-0123456789"):
        Path("results", name).mkdir(parents=True)
        Path("results", name, "labels.csv").write_text("a week's work")
    before = {path: each for path, each in contents_of(lab).items() if path.name != ".lock"}
    assert deleted(lab) == [] and before.items() <= contents_of(lab).items()


def test_the_files_own_run_outlives_trials_and_only_older_trials_go(lab, to_run):
    build(lab, "Sums", "seed=1")
    assert deleted(lab) == []
    build(lab, "Sums", "seed=2")
    [listed, _] = report("clean", folder=lab)["steps"]
    assert listed["changes"] == ["seed 1 -> 2"] and len(stored(lab, "add")) == 3
    assert deleted(lab, "Sums") == ["add", "scale"]
    assert to_run("Sums")[0] == to_run("Sums", "seed=2")[0] == []
    assert all(link.exists() for link in Path("results/Sums/steps").iterdir())


def test_stale_work_stays_until_what_replaces_it_is_finished(lab):
    edit(Path("tens.py"), "10", "20")
    assert deleted(lab) == []
    Path("hold").touch()
    with started(lab, "Sums") as command:
        command.until(lambda: len(list(lab.glob("results/store/add-*/attempts.txt"))) == 2)
        assert deleted(lab) == []
        Path("hold").unlink()
        assert command.wait(120) == 0
    assert deleted(lab) == ["add", "scale"]


def test_an_experiment_whose_file_is_broken_keeps_all_its_steps(lab):
    build(lab, "Sums", "seed=1")
    edit(Path("config/experiment/Sums.yaml"), "study:", "factr: 2\nstudy:")
    assert deleted(lab) == []


@pytest.mark.parametrize("content", [b"", b"[]", b'{"format": 2}'])
def test_a_damaged_note_of_the_latest_run_is_no_obstacle(lab, content):
    Path("results/Sums/steps/latest").write_bytes(content)
    status = paddock("status")
    assert status.returncode == 0 and status.stdout.startswith("Sums: ")
    assert deleted(lab) == []


def test_a_step_that_a_copy_of_the_repository_links_to_is_left(lab, tmp_path):
    Path("config/experiment/Big.yaml").write_text(
        f"defaults: [Sums]\nseed: 1\nsite: {{results_folder: {tmp_path / 'big'}}}"
    )
    build(lab, "Big")
    copy = shutil.copytree(lab, tmp_path / "copy", symlinks=True)
    (copy / "config/experiment/Big.yaml").unlink()
    (copy / "results/Big").unlink()
    assert report("clean", folder=copy)["steps"] == []
    shutil.rmtree(lab / "results")
    assert len(report("clean", folder=copy)["steps"]) == 2


def test_a_step_whose_file_an_unbuilt_experiment_names_is_left(lab):
    before = set(stored(lab, "add"))
    build(lab, "Sums", "seed=1")
    [trial] = set(stored(lab, "add")) - before
    build(lab, "Sums")
    Path("config/experiment/Later.yaml").write_text(f"defaults: [Sums]\ninputs: [{trial}/sum.txt]")
    listed = [each["folder"] for each in report("clean", folder=lab)["steps"]]
    assert [Path(each).name.partition("-")[0] for each in listed] == ["scale"]
