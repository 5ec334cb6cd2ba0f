"""The training loop and its checkpointer, around a trainer that only counts."""

import contextlib
from types import SimpleNamespace

import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from toy_trainers import Counter

from paddock.config.settings import SiteSettings
from paddock.runtime.endings import Stopped
from paddock.runtime.progress import read_progress
from paddock.training.checkpointer import Checkpointer
from paddock.training.checkpoints import latest_paths
from paddock.training.loop import train
from paddock.training.ranks import Ranks


def saved_in(folder):
    return [int(path.stem[-9:]) for path in latest_paths(folder)]


def test_a_stop_saves_the_last_whole_iteration_and_the_next_run_resumes_it(tmp_path, capsys):
    site = SiteSettings(checkpoint_every_s=3600)
    with pytest.raises(Stopped):
        train(Counter(stop_in=3), tmp_path, site, {})
    assert saved_in(tmp_path) == [2]
    train(resumed := Counter(), tmp_path, site, {})
    assert resumed.advances == 3 and saved_in(tmp_path) == [2, 5]
    assert "resumed, done: 20, unit: beans" in capsys.readouterr().out
    assert [row["count"] for row in resumed.history] == [1, 2, 3, 4, 5]
    assert "50 of 50 beans" in str(read_progress(tmp_path))
    logged = EventAccumulator(str(tmp_path / "tensorboard")).Reload().Scalars("count")
    assert [(each.step, each.value) for each in logged] == [(100 * n, n) for n in range(1, 6)]
    train(finished := Counter(), tmp_path, site, {})
    assert finished.advances == 0


def test_a_checkpoint_does_not_grow_with_the_history_and_notices_damage_to_it(tmp_path):
    train(Counter(), tmp_path, SiteSettings(checkpoint_every_s=0, checkpoints_kept=5), None)
    assert len({path.stat().st_size for path in latest_paths(tmp_path)}) == 1
    log = tmp_path / "history.jsonl"
    log.write_text(log.read_text().replace("5", "7"))
    train(resumed := Counter(), tmp_path, SiteSettings(), None)
    assert resumed.advances == 1 and log.read_text().count("\n") == 5 and "7" not in log.read_text()


def test_a_state_that_is_dear_to_copy_or_save_is_copied_and_saved_less_often(tmp_path, monkeypatch):
    """By the clocks, an iteration takes 2 s, a copy 1 s and a save 3 s."""
    clock = SimpleNamespace(now_s=0.0)
    clock.monotonic = clock.thread_time = lambda: clock.now_s
    monkeypatch.setattr("paddock.training.checkpointer.time", clock)

    class Dear(Counter):
        def state(self):
            clock.now_s += 1
            return super().state()

        def saving(self, state, *_):
            clock.now_s += 3
            return contextlib.nullcontext(state)

    checkpointer = Checkpointer(Dear(), tmp_path, SiteSettings(), Ranks())
    for _ in range(1000):
        clock.now_s += 2
        checkpointer.keep_up()
    assert 1.01 < clock.now_s / 2000 < 1.03 and latest_paths(tmp_path)


def test_timed_saves_keep_the_newest_and_may_have_their_own_folder(tmp_path):
    site = SiteSettings(checkpoint_every_s=0, checkpoints_kept=3)
    train(Counter(), tmp_path, site, None, checkpoint_folder=tmp_path / "own")
    assert saved_in(tmp_path / "own") == [3, 4, 5]
    assert sorted(path.name for path in tmp_path.iterdir()) == ["own", "progress.json"]
