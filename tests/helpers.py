"""Waiting, processes and scratch repositories."""

import contextlib
import functools
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from concurrent.futures import Future
from pathlib import Path

import psutil
import pytest

from paddock.config.settings import SiteSettings
from paddock.planning.placing import place
from paddock.planning.targets import plan_experiment
from paddock.report.studies import STUDIES
from paddock.runtime.progress import read_progress
from paddock.runtime.supervisor import Supervisor
from paddock.store.builds import note_as_latest
from paddock.store.events import read_events
from paddock.store.revisions import Revisions

ROOT = Path(__file__).parents[1]
BIN = Path(sys.executable).parent
TIMEOUT_S = 1200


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


def family_of(pid):
    return [pid, *(each.pid for each in psutil.Process(pid).children(recursive=True))]


def wait_until_gone(pids):
    wait_until(lambda: not any(map(is_running, pids)), timeout_s=5)


def processes_in(folder):
    """All that work there, whoever started them."""
    found = psutil.process_iter(["cwd", "cmdline"])
    return [each for each in found if each.info["cwd"] == str(folder) and is_running(each.pid)]


def python(code):
    return [sys.executable, "-c", code]


def supervisor_in(folder, **site):
    return Supervisor(folder, folder / "events.jsonl", SiteSettings(**site))


def events(folder, kind=None, process=None):
    return [
        each
        for each in read_events(folder / "events.jsonl")
        if kind in (None, each["event"]) and process in (None, each["process"])
    ]


def watched(supervisor, work):
    """The result of `work()`, which runs in a thread while the supervisor keeps watch."""
    outcome, deadline_s = Future(), time.monotonic() + 60

    def attempt():
        try:
            outcome.set_result(work())
        except BaseException as error:
            outcome.set_exception(error)

    threading.Thread(target=attempt, daemon=True).start()
    supervisor.wait_until(lambda: outcome.done() or time.monotonic() > deadline_s)
    return outcome.result(timeout=0)


def make_repository(folder, with_td3=False):
    """`paddock clean` plans every experiment, and for TD3's it would have to load torch."""
    for name in ("config", "workflow", "profiles", "examples"):
        shutil.copytree(ROOT / name, folder / name)
    if not with_td3:
        (folder / "config/experiment/TD3_Pendulum.yaml").unlink()
    shutil.copy(ROOT / "Snakefile", folder)
    shutil.copy(ROOT / "slurm", folder, follow_symlinks=False)
    return folder


def snakemake_command(name="PPO_smoke", overrides="", cores=2):
    """With no `cores`, it goes to SLURM."""
    where = ["--cores", str(cores)] if cores else ["--profile", "slurm"]
    command = [BIN / "snakemake", *where, f"results/{name}/done"]
    return command + (["--config", f"hydra={overrides}"] if overrides else [])


def suite_command(suite="smoke", cores=2):
    return [*snakemake_command(cores=cores)[:3], "--config", f"suite={suite}"]


def build_suite(repository, *arguments, **keywords):
    result = run(suite_command(*arguments, **keywords), repository)
    assert result.returncode == 0, result.stdout
    return result.stdout


def alone(smoke, name, folder):
    """A repository with one experiment of the smoke suite, as if only that had been built."""
    steps = read(smoke[0] / "results" / name / "manifest.json")["steps"]
    own = smoke[0] / "results" / name
    stored = [each for each in smoke[0].glob("results/[rs]*/*") if each.name in steps]
    datasets = [each.resolve() for each in own.glob("data/*")]
    for source in (own, smoke[0] / "results/store/code", *stored, *datasets):
        shutil.copytree(source, folder / source.relative_to(smoke[0]), symlinks=True)
    return make_repository(folder)


def write_files_of(page, repository):
    """Those of its blocks that start with a file's name."""
    text = (ROOT / "docs" / page).read_text()
    for content, name in re.findall(r"```\w+\n(# (\S+\.\w+)\n.*?)```", text, re.DOTALL):
        (repository / name).write_text(content)


def include(repository, rules):
    last = 'include: "workflow/rules/slurm.smk"'
    edit(repository / "Snakefile", last, f"{last.replace('slurm', rules)}\n{last}")


def add_the_tutorials_study(repository):
    write_files_of("adding-a-study.md", repository)
    include(repository, "gains")
    return repository


def jobs_in_plan(output):
    """How many of each rule Snakemake says that it will run."""
    table = output.partition("Job stats:")[2].partition("total")[0]
    return {rule: int(count) for rule, count in re.findall(r"^(\w+) +(\d+)$", table, re.MULTILINE)}


def copy_of(built, folder):
    """A repository with the results of the shared build, for a test that changes them."""
    return shutil.copytree(built[0], folder / "copy", symlinks=True)


def run(command, folder=None):
    """The result has both streams in `stdout`."""
    if command[:2] == [BIN / "snakemake", "--cores"]:
        return _run_forked(command, folder)
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    return subprocess.run(command, cwd=folder, text=True, timeout=TIMEOUT_S, **streams)


def _run_forked(command, folder):
    server = _snakemake_server(os.environ.get("PYTHONPATH"), threading.get_ident())
    with tempfile.NamedTemporaryFile("r") as output:
        request = [command, Path(folder or "").absolute(), dict(os.environ), output.name, TIMEOUT_S]
        print(json.dumps(request, default=str), file=server.stdin, flush=True)
        return subprocess.CompletedProcess(command, int(server.stdout.readline()), output.read())


@functools.cache
def _snakemake_server(python_path, thread):
    """Python reads its path as it starts, and a server runs one command at a time."""
    command = [sys.executable, "-P", ROOT / "tests/snakemake_server.py"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    return subprocess.Popen(command, cwd=ROOT, text=True, **pipes)


def build(repository, *arguments, **keywords):
    result = run(snakemake_command(*arguments, **keywords), repository)
    assert result.returncode == 0, result.stdout
    return result.stdout


@contextlib.contextmanager
def started(repository, *arguments, output="output.txt", **keywords):
    """Snakemake in a process group of its own, as in a terminal. It writes to `output`."""
    command = snakemake_command(*arguments, **keywords)
    with (
        (repository / output).open("w") as file,
        subprocess.Popen(
            ["env", "--default-signal", *command],  # The tests may be running under nohup.
            cwd=repository,
            stdout=file,
            stderr=file,
            start_new_session=True,
        ) as snakemake,
    ):

        def until(condition):
            """As `wait_until`, but it fails at once if Snakemake has ended."""
            wait_until(lambda: condition() or snakemake.poll() is not None, timeout_s=300)
            value = condition()
            assert value, (repository / output).read_text()
            return value

        snakemake.until = until
        try:
            yield snakemake
        finally:
            snakemake.kill()


def digest_in(repository, name="PPO_smoke"):
    return (repository / "results" / name / "done").read_text()


def samples_done(results):
    found = map(read_progress, results.glob("steps/train-*"))
    return max((progress.done for progress in found if progress), default=0)


def paddock(*arguments, folder=None):
    return run([BIN / "paddock", *map(str, arguments)], folder)


def read(path):
    return json.loads(path.read_text())


def placed(name, overrides=""):
    """As a command in the working folder would leave it, just before its jobs start."""
    target = place(name, plan_experiment(name, overrides, STUDIES), overrides, Revisions())
    for step in target.steps:
        step.save()
    note_as_latest(target.build)
    return target


def report(*arguments, folder):
    return json.loads(paddock(*arguments, "--json", folder=folder).stdout)


def make_lab(folder):
    """A repository with a quick study and an environment of the user's own, from `lab/`."""
    for path in make_repository(folder).glob("config/experiment/*_paper.yaml"):
        path.unlink()  # They take `paddock clean` seconds to plan.
    shutil.copytree(ROOT / "tests/lab", folder, dirs_exist_ok=True)
    include(folder, "sums")
    return folder


def snakemake(repository, *arguments, succeeds=True):
    result = run([BIN / "snakemake", "--cores", "2", *arguments], repository)
    assert (result.returncode == 0) == succeeds, result.stdout
    assert "Traceback" not in result.stdout or not succeeds, result.stdout
    return result.stdout


def edit(path, old, new):
    text = path.read_text()
    assert old in text
    path.write_text(text.replace(old, new))


def metrics_of(repository, name):
    return read(repository / "results" / name / "metrics.json")


def stored(repository, kind):
    return sorted(repository.glob(f"results/store/{kind}-*"))


def contents_of(folder):
    """Every file's bytes and time, and where every link leads."""
    return {
        path: path.readlink() if path.is_symlink() else (path.read_bytes(), path.stat().st_mtime_ns)
        for path in folder.rglob("*")
        if path.is_symlink() or path.is_file()
    }


def require_latex_to_compile(tables):
    """In the working folder, and within the page's width."""
    if not shutil.which("pdflatex"):
        pytest.skip("There is no pdflatex, so the tables were not compiled")
    inputs = "".join(rf"\input{{{each}}}" for each in tables)
    Path("paper.tex").write_text(
        rf"\documentclass{{article}}\usepackage{{booktabs}}\begin{{document}}{inputs}\end{{document}}"
    )
    latex = subprocess.run(["pdflatex", "-halt-on-error", "paper"], capture_output=True, input=b"")
    assert latex.returncode == 0 and b"Overfull" not in latex.stdout, latex.stdout.decode()
