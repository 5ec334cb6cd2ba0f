"""Sort a sweep's runs into arms, which are compared, and tasks, on which they are."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from paddock.config.settings import ExperimentSettings
from paddock.config.sweeps import SEPARATOR, Run, SweepSettings, label_of
from paddock.config.validation import flatten
from paddock.errors import InputError, suggestion
from paddock.studies.study import Study

# These choose the model that is tested, and not the test.
_NOT_OF_THE_TEST = (
    *("evaluation.model", "evaluation.every_samples", "evaluation.stop_below"),
    *("evaluation.validation_episodes", "evaluation.validation_towns"),
    "evaluation.validation_routes",
)


class Arm(NamedTuple):
    name: str | None
    """In `sweep.arms`."""
    values: tuple[tuple[str, str], ...]
    """The key and label of each varied setting that leaves the test alone."""

    def __str__(self) -> str:
        return ", ".join([*filter(None, [self.name]), *map("=".join, self.values)])


Task = tuple[tuple[str, str], ...]
"""The key and label of each varied setting that changes the test."""


def task_keys(
    sweep: SweepSettings, study: Study, runs: Sequence[ExperimentSettings]
) -> tuple[str, ...]:
    if sweep.tasks is not None:
        return sweep.tasks

    def changes_the_test(key: str) -> bool:
        if not is_of_the_test(key, study):
            return False
        # As `evaluation.traffic` does for `traffic`, the test may have a value of its own.
        own = {label_of(flatten(each.plain()).get(f"evaluation.{key}")) for each in runs}
        return len(own) > 1 or own == {"null"}

    for key in filter(changes_the_test, sorted(sweep.keys - sweep.vary.keys())):
        if len({label_of(each.get(key)) for each in sweep.arms.values()}) > 1:
            raise InputError(
                f"Setting 'sweep.arms': '{key}' changes the test, so they would be compared on "
                "different ones. Move it to sweep.vary, or set sweep.tasks=[] if you mean it."
            )
    return tuple(filter(changes_the_test, sweep.vary))


def is_of_the_test(key: str, study: Study) -> bool:
    chooses_model = any(f"{key}.".startswith(f"{each}.") for each in _NOT_OF_THE_TEST)
    return _is_among(key, study.test_keys) and not chooses_model


def _is_among(key: str, groups: Sequence[str]) -> bool:
    return any(f"{key}.".startswith(f"{each}.") or each.startswith(f"{key}.") for each in groups)


def arm_and_task(run: Run, sweep: SweepSettings, tasks: Sequence[str]) -> tuple[Arm, Task]:
    values = [(key, label_of(run.values[key])) for key in sweep.vary]
    of_arm = tuple(each for each in values if each[0] not in tasks)
    return Arm(run.arm, of_arm), tuple(each for each in values if each[0] in tasks)


def baseline_among(arms: Sequence[Arm], given: Any) -> Arm | None:
    if given is None:
        return None
    if len(arms) < 2:
        raise InputError(
            "Setting 'sweep.baseline' needs two arms. Add to sweep.arms or sweep.vary."
        )
    return find_arm(arms, given, "sweep.baseline")


def find_arm(arms: Sequence[Arm], given: Any, key: str, noun: str = "arm") -> Arm:
    """`given` is a name, a value, values by key, or an arm as a run's name or a message has it.

    None stands for the only one.
    """

    def fits(arm: Arm) -> bool:
        own = {"arm": arm.name, **dict(arm.values)}
        if isinstance(given, Mapping):
            return all(_is_same(each, own.get(key)) for key, each in flatten(given).items())
        in_name = [*filter(None, [arm.name]), *map("-".join, sorted(arm.values))]
        spellings = str(arm), SEPARATOR.join(in_name), *map("=".join, arm.values), *own.values()
        return given is None or any(_is_same(given, each) for each in spellings)

    found = list(filter(fits, arms))
    if not found:
        names = list(filter(None, map(str, arms)))
        remedy = suggestion(label_of(given), names) if names else f"There is one {noun}: name none."
        raise InputError(f"Setting '{key}': no {noun} is {label_of(given)}. {remedy}")
    if len(found) > 1:
        told = "is missing, and there are" if given is None else f"is {label_of(given)}, which fits"
        raise InputError(
            f"Setting '{key}' {told} {len(found)} {noun}s. Name one in full, such as '{found[0]}'."
        )
    return found[0]


def _is_same(given: Any, label: str | None) -> bool:
    is_whole = isinstance(given, int | float) and not isinstance(given, bool) and given % 1 == 0
    return label in ([str(int(given)), str(float(given))] if is_whole else [label_of(given)])
