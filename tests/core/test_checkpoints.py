import signal
import subprocess

import pytest
import torch
from helpers import python, run, wait_until
from toy_trainers import resumed_from, save_iteration

from paddock.algos.settings import NetworkSettings
from paddock.errors import InputError
from paddock.training.checkpoints import load_checkpoint

SAVER = """
import os, resource, signal
from pathlib import Path
from toy_trainers import save_iteration
from paddock.errors import explain
def save():
    save_iteration(Path(), 3, weights=100_000)
"""


@pytest.fixture
def folder(tmp_path):
    for iteration in (0, 1, 2):
        save_iteration(tmp_path, iteration)
    return tmp_path


def test_a_kill_during_the_save_keeps_the_earlier_checkpoints(folder):
    code = SAVER + "os.fsync = lambda _: signal.pause(); save()"
    with subprocess.Popen(python(code), cwd=folder) as saver:
        wait_until(lambda: [path for path in folder.glob(".*") if path.stat().st_size])
        saver.send_signal(signal.SIGKILL)
    assert resumed_from(folder) == 2
    save_iteration(folder, 3)
    assert [path.name[-6:] for path in sorted(folder.iterdir())] == ["02.pth", "03.pth"]


def test_a_full_disk_keeps_the_earlier_checkpoints(folder):
    before = sorted(folder.iterdir())
    code = """resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, 50_000))
try:
    save()
except OSError as error:
    print(explain(error))"""
    told = run(python(SAVER + code), folder).stdout
    assert "no room on the disk" in told and "model_latest_000000003.pth" in told
    assert sorted(folder.iterdir()) == before
    assert resumed_from(folder) == 2


def flip_a_weight(content):
    one = torch.ones(2).numpy().tobytes()
    return content.replace(one, b"\1" + one[1:], 1)


@pytest.mark.parametrize("damage", [lambda _: b"", lambda content: content[:2000], flip_a_weight])
def test_a_damaged_newest_checkpoint_falls_back_to_the_one_before(folder, damage, capsys):
    older, newest = sorted(folder.iterdir())
    newest.write_bytes(damage(newest.read_bytes()))
    assert resumed_from(folder) == 1
    [warning] = (line for line in capsys.readouterr().out.splitlines() if "fell_back" in line)
    assert newest.name in warning and older.name in warning


def test_training_does_not_start_afresh_unasked(folder):
    for path in folder.iterdir():
        path.write_bytes(b"")
    with pytest.raises(InputError, match="Delete them to start afresh"):
        resumed_from(folder)


def test_a_checkpoint_with_pickled_code_is_refused(tmp_path):
    torch.save({"format": 1, "agent": NetworkSettings()}, tmp_path / "model.pth")
    with pytest.raises(InputError, match="pickled code"):
        load_checkpoint(tmp_path / "model.pth")
