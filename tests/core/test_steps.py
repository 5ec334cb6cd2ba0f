import re

import pytest
from helpers import ROOT

from paddock.config.compose import compose
from paddock.errors import InputError
from paddock.files import atomic_write, write_json
from paddock.runtime.progress import read_progress
from paddock.seeds import derive_seed
from paddock.store import steps
from paddock.store.sources import find_model, given_checkpoint, keep_given_checkpoints
from paddock.store.steps import Result, Step
from paddock.studies.driving.plan import plan


def folders(tmp_path, overrides=""):
    found = plan(tmp_path, compose(ROOT / "config", "PPO_smoke", overrides))
    return {step.folder.name for step in [*found.shared, *found.own]}


@pytest.mark.parametrize(
    ("override", "renamed"),
    [
        ("site.workers=7", set()),
        ("seed=1", {"train", "evaluate"}),
        ("evaluation.model=best", {"evaluate"}),
        ("evaluation.routes.count=9", {"Hazel", "evaluate", "baselines"}),
        ("training.routes.seed=5", {"Alder", "train", "evaluate"}),
        ("traffic.walkers=0", {"train", "evaluate", "baselines"}),
    ],
)
def test_a_setting_renames_only_the_steps_that_it_touches(tmp_path, override, renamed):
    new = folders(tmp_path, override) - folders(tmp_path)
    assert {name.partition("-")[0] for name in new} == renamed


def test_a_file_counts_by_its_content_and_not_its_place(tmp_path):
    def folder(name, content):
        (tmp_path / name).write_text(content)
        return Step.plan(tmp_path / "step", {}, files={"town": [tmp_path / name]}).folder

    assert folder("a", "same") == folder("b", "same") != folder("a", "edited")


def test_a_step_that_lost_a_file_is_not_finished(tmp_path):
    step = Step.plan(tmp_path / "step", {"n": 1})
    step.save()
    assert Step.load(step.folder) == step
    (step.folder / "plot.png").touch()
    step.finish(Result("digest", files=["plot.png"]))
    assert step.is_finished()
    (step.folder / "plot.png").unlink()
    assert not step.is_finished()


def test_a_newer_format_is_refused(tmp_path):
    write_json(tmp_path / "step.json", {"format": 99})
    with pytest.raises(InputError, match="format version 99"):
        Step.load(tmp_path)


@pytest.mark.parametrize(
    ("content", "told"), [({"format": 3}, "format version 3"), ({}, "no format"), ([], "no format")]
)
def test_all_of_a_steps_files_are_checked_for_their_version(tmp_path, content, told):
    step = Step(tmp_path, "train", {}, {}, {})
    readers = {
        "step.json": lambda: Step.load(tmp_path),
        "result.json": step.result,
        "origin.json": step.code_versions,
    }
    for name, read_it in readers.items():
        write_json(tmp_path / name, content)
        with pytest.raises(InputError, match=f"{name} has {told}"):
            read_it()


def test_a_failed_write_keeps_the_old_file_and_leaves_nothing(tmp_path):
    path = tmp_path / "file"
    path.write_text("old")
    with pytest.raises(ZeroDivisionError), atomic_write(path) as file:
        file.write(b"half")
        raise ZeroDivisionError
    assert [(each.name, each.read_text()) for each in tmp_path.iterdir()] == [("file", "old")]


def test_every_part_of_an_address_matters():
    addresses = [(0, "a"), (1, "a"), (0, "b"), (0, "a", 0), (0, "a", 1), (0, "a", 0, 0)]
    assert len({derive_seed(*address) for address in addresses}) == len(addresses)


def test_scores_are_dropped_when_the_model_behind_them_changes(tmp_path):
    train = Step.plan(tmp_path / "train", {})
    evaluate = Step.plan(tmp_path / "evaluate", {}, after={"train": [train]})
    train.save(), evaluate.save()
    train.finish(Result("first model"))
    evaluate.begin()
    write_json(evaluate.folder / "drives/0.json", {})
    evaluate.finish(Result("scores"))
    evaluate.begin()
    assert evaluate.is_finished() and (evaluate.folder / "drives/0.json").exists()
    train.finish(Result("second model"))
    evaluate.begin()
    assert not evaluate.is_finished() and not (evaluate.folder / "drives").exists()


def test_a_step_records_all_code_that_worked_on_it(tmp_path, monkeypatch):
    step = Step.plan(tmp_path / "train", {})
    for source in "aab":
        monkeypatch.setattr(steps, "code_version", lambda source=source: {"source": source})
        step.begin()
    assert step.code_versions() == [{"source": "a"}, {"source": "b"}]


def test_a_run_keeps_the_checkpoint_that_it_was_planned_with(tmp_path):
    (source := tmp_path / "model_best.pth").write_text("weights")
    step = Step.plan(tmp_path / "Mine/steps/train", {}, files={"init_from": [source]})
    keep_given_checkpoints(step)
    source.unlink()
    copy = given_checkpoint(step, "init_from")
    with pytest.raises(InputError, match=re.escape(f"name its copy: {copy}")):
        find_model("init_from", "init_from", source, tmp_path / "Mine")
    again = Step.plan(tmp_path / "Mine/steps/train", {}, files={"init_from": [copy]})
    assert again.folder == step.folder


def test_progress_that_a_power_cut_emptied_is_no_obstacle(tmp_path):
    (tmp_path / "progress.json").touch()
    assert read_progress(tmp_path) is None
