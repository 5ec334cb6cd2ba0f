"""`paddock play`: record more drives of a finished experiment."""

from enum import StrEnum
from typing import Annotated

import typer

from paddock.cli.options import Name
from paddock.experiment.errors import InputError
from paddock.experiment.manifest import published_step


class Who(StrEnum):
    POLICY = "policy"
    EXPERT = "expert"
    BLIND = "blind"


def play(
    name: Name,
    route: Annotated[
        list[int] | None,
        typer.Option(min=0, help="An `index` in records.json; repeatable. Default: 1, 2 and 3."),
    ] = None,
    driver: Annotated[Who, typer.Option(help="Who drives.")] = Who.POLICY,
    seed: Annotated[
        int | None, typer.Option(min=0, help="Of the traffic. Default: the evaluation's.")
    ] = None,
    seconds: Annotated[
        float, typer.Option(min=1, max=1200, help="Simulated time to film, at most.")
    ] = 120,
) -> None:
    """Record more drives of a finished experiment, as GIFs in results/NAME/drives/."""
    step = published_step(name, "evaluate")

    from paddock.driving.evaluation import film, policy_driver
    from paddock.driving.settings import TrafficSettings
    from paddock.driving.trials import RULE_BASED, trials_of

    trials = trials_of(step, seed)
    # Route 0 is already in drive.gif.
    indices = route or range(len(trials))[1:4] or [0]
    if max(indices) >= len(trials):
        raise InputError(f"{name} has no route {max(indices)}. Choose 0 to {len(trials) - 1}.")
    drives = policy_driver(step) if driver == Who.POLICY else RULE_BASED[driver]
    traffic = TrafficSettings.parse(step.settings["traffic"])
    for index in indices:
        stem = f"{driver}_route{index}" + ("" if seed is None else f"_seed{seed}")
        path = step.experiment_folder / "drives" / f"{stem}.gif"
        record = film(trials[index], traffic, drives, seconds, path)
        print(f"{path}  driving score {record['scores']['score_composed']:.1f}  {record['status']}")
