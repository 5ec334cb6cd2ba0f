"""Waiting, processes and scratch repositories."""

import json
import shutil
import subprocess
import sys
import time
from pathlib import Path

import psutil

ROOT = Path(__file__).parents[1]
BIN = Path(sys.executable).parent


def wait_until(condition, timeout_s=60.0):
    deadline_s = time.monotonic() + timeout_s
    while not (value := condition()):
        assert time.monotonic() < deadline_s, f"Still false after {timeout_s} s: {condition}"
        time.sleep(0.02)
    return value


def is_running(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def make_repository(folder):
    for name in ("config", "workflow", "profiles"):
        shutil.copytree(ROOT / name, folder / name)
    shutil.copy(ROOT / "Snakefile", folder)
    return folder


def snakemake_command(name="PPO_smoke", overrides="", cores=2):
    command = [BIN / "snakemake", "--cores", str(cores), f"results/{name}/done"]
    return command + (["--config", f"hydra={overrides}"] if overrides else [])


def run(command, folder=None):
    """The result has both streams in `stdout`."""
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    return subprocess.run(command, cwd=folder, text=True, timeout=1200, **streams)


def build(repository, *arguments, **keywords):
    result = run(snakemake_command(*arguments, **keywords), repository)
    assert result.returncode == 0, result.stdout
    return result.stdout


def paddock(*arguments, folder=None):
    return run([BIN / "paddock", *map(str, arguments)], folder)


def read(path):
    return json.loads(path.read_text())
