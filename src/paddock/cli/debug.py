"""`paddock debug`: run an experiment's next step in this process, on a copy."""

import bdb
import contextlib
import cProfile
import pdb
import signal
import subprocess
import sys
import tempfile
import traceback
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, NoReturn

import typer

from paddock.cli.options import Name
from paddock.cli.profiles import profile_table
from paddock.config.factories import resolve_main
from paddock.errors import PaddockError
from paddock.runtime.progress import read_progress
from paddock.store.dependencies import work_of_rules
from paddock.store.steps import RESULTS, Step

_PROFILED_S = 30.0


def debug(
    name: Name,
    step: Annotated[
        str | None, typer.Option(help="Its kind, such as evaluate. Default: the next one.")
    ] = None,
    hydra: Annotated[str, typer.Option(help="Overrides, as for snakemake.")] = "",
    afresh: Annotated[bool, typer.Option("--afresh", help="Do not resume the real run.")] = False,
    profile: Annotated[bool, typer.Option("--profile", help="Show where the time goes.")] = False,
    seconds: Annotated[
        float | None, typer.Option(min=0.1, help="Stop after so long. Default with --profile: 30.")
    ] = None,
    post_mortem: Annotated[
        bool, typer.Option("--pdb", help="Open the debugger where it fails.")
    ] = False,
) -> None:
    """Run the next step in the foreground, where breakpoint() works. It changes no result."""
    from paddock.planning.adopting import require_adopted
    from paddock.planning.placing import place
    from paddock.planning.scratch import copy_to_scratch, next_step, resume_from_real_run
    from paddock.planning.targets import plan_experiment
    from paddock.report.studies import STUDIES
    from paddock.store.revisions import Revisions

    require_adopted()
    target = place(name, plan_experiment(name, hydra, STUDIES), hydra, revisions := Revisions())
    real = next_step(target, step)
    _have_snakemake_note_its_rules(name, hydra)
    with tempfile.TemporaryDirectory(prefix="paddock-debug-") as scratch:
        *earlier, chosen = copy_to_scratch(target, real, Path(scratch))
        resumes = not afresh and resume_from_real_run(chosen, real, revisions)
        profiler = cProfile.Profile()
        try:
            for each in earlier:
                print(f"{name}: first {each.title}, which is not finished.")
                _run(each)
            start = "from the real run's latest checkpoint" if resumes else "from its beginning"
            print(f"{name}: {chosen.title}, {start}. Ctrl-C stops it.", flush=True)
            limit_s = seconds or _PROFILED_S * profile
            with _stopped_after(limit_s), profiler if profile else contextlib.nullcontext():
                _run(chosen)
        except (KeyboardInterrupt, bdb.BdbQuit):
            print(f"Stopped. {read_progress(chosen.folder) or ''}")
        except Exception as error:
            if not post_mortem:
                raise
            traceback.print_exception(error)
            pdb.post_mortem(error.__traceback__)
            raise typer.Exit(1) from None
        else:
            metrics = (f"\n  {key}: {value:g}" for key, value in chosen.result().metrics.items())
            print(f"Finished. Nothing is kept.{''.join(metrics)}")
    if profile and profiler.getstats():
        print(profile_table(profiler))


def _have_snakemake_note_its_rules(name: str, overrides: str) -> None:
    """Only it reads the rule files, which say what each kind of step runs."""
    command = [sys.executable, "-m", "snakemake", "--dry-run", str(RESULTS / name / "done")]
    command += ["--config", f"hydra={overrides}"] if overrides else []
    done = subprocess.run(command, capture_output=True, text=True, stdin=subprocess.DEVNULL)
    if done.returncode:
        raise PaddockError(f"Snakemake cannot plan {name}:\n{done.stdout}{done.stderr}")


def _run(step: Step) -> None:
    if result := resolve_main(work_of_rules()[step.kind])(step):
        step.finish(result)


@contextlib.contextmanager
def _stopped_after(limit_s: float) -> Iterator[None]:
    """As by Ctrl-C. Zero is no limit."""

    def interrupt(*_: object) -> NoReturn:
        raise KeyboardInterrupt

    signal.signal(signal.SIGALRM, interrupt)
    signal.setitimer(signal.ITIMER_REAL, limit_s)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
