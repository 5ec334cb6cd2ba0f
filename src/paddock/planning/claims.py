"""Find the runs that a claim is about, and record whether its test came before them."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from paddock.config.claims import Quantity
from paddock.config.sweeps import SweepOfRuns
from paddock.errors import InputError
from paddock.files import hash_json, read_versioned, write_versioned
from paddock.planning.arms import Arm, arm_and_task, find_arm
from paddock.planning.placing import Target
from paddock.store.builds import LINKS, Build
from paddock.store.sources import step_with_model
from paddock.store.steps import key_name

_REGISTER, _REGISTER_FORMAT = Path(LINKS, "tests.json"), 1


class Sample(NamedTuple):
    runs: tuple[str, ...]
    """One for each seed, by name."""
    metric: str | None
    """None for the sweep's."""


def samples_of(planned: SweepOfRuns) -> dict[str, list[Sample]]:
    """For each claim that is run, its own sample and any that is subtracted."""
    sweep = planned.sweep
    places = {run.name: arm_and_task(run, sweep, planned.task_keys) for run in planned.runs}
    arms = list(dict.fromkeys(arm for arm, _ in places.values()))
    tasks = list(dict.fromkeys(Arm(None, task) for _, task in places.values()))

    def sample(quantity: Quantity, key: str) -> Sample:
        arm = find_arm(arms, quantity.arm, f"{key}.arm")
        task = find_arm(tasks, quantity.task, f"{key}.task", noun="task").values
        runs = tuple(name for name, place in places.items() if place == (arm, task))
        return Sample(runs, quantity.metric or sweep.metric)

    return {
        name: list(
            map(sample, claim.quantities, (f"sweep.claims.{name}", f"sweep.claims.{name}.minus"))
        )
        for name, claim in sweep.claims.items()
        if not claim.not_run
    }


def require_testable(planned: SweepOfRuns, score: str) -> None:
    """A claim about no arm, or about nothing, must not show only after the runs."""
    for name, samples in samples_of(planned).items():
        if len({(runs, metric or score) for runs, metric in samples}) < len(samples):
            raise InputError(
                f"Setting 'sweep.claims.{name}.minus' would subtract a number from itself. Name "
                "another arm, task or metric."
            )


def register_tests(sweep: Target, is_finished: Callable[[Path], bool]) -> None:
    """A test is judged only once, when a command first meets it."""
    if not isinstance(planned := sweep.plan.settings, SweepOfRuns):
        return

    def may_be_known(run: Target) -> bool:
        """A trained model's score is no secret, even if it is now to be tested in another way."""
        model = step_with_model(run.plan)
        return all(is_finished(step.folder) for step in ([model] if model else run.plan.own))

    known = {run.build.name for run in sweep.members if may_be_known(run)}
    folder, samples = sweep.build.folder, samples_of(planned)
    register = _read_register(folder)
    for name, test in _tests(planned, [run.build for run in sweep.members]).items():
        register.setdefault(test, not any(known.intersection(e.runs) for e in samples[name]))
    if register != _read_register(folder):
        write_versioned(folder / _REGISTER, _REGISTER_FORMAT, {"came_first": register})


def fixed_before_runs(sweep: Build, planned: SweepOfRuns) -> set[str]:
    """The claims whose tests were written before any of their runs had finished training."""
    register = _read_register(sweep.folder)
    tests = _tests(planned, sweep.member_builds())
    return {name for name, test in tests.items() if register.get(test)}


def _tests(planned: SweepOfRuns, runs: Sequence[Build]) -> dict[str, str]:
    """A hash of all that decides each verdict. The keys of its published steps stand for a run."""
    keys = {run.name: sorted(map(key_name, set(run.own) - set(run.intermediate))) for run in runs}
    tests = {}
    for name, samples in samples_of(planned).items():
        claim = planned.sweep.claims[name]
        numbers = [(sorted(keys[run] for run in each.runs), each.metric) for each in samples]
        tests[name] = hash_json([numbers, claim.above, claim.below])
    return tests


def _read_register(folder: Path) -> dict[str, bool]:
    path = folder / _REGISTER
    return read_versioned(path, _REGISTER_FORMAT)["came_first"] if path.exists() else {}
