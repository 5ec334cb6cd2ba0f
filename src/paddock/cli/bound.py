"""`paddock bound`: certify anyone's cost matrix."""

import json
from pathlib import Path
from typing import Annotated

import typer

from paddock.cli.options import AsJson
from paddock.errors import InputError

_HEAVIEST_SHOWN = 5


def bound(
    matrix: Annotated[
        Path, typer.Argument(help="A .npy file of costs in [0, 1], environments by policies.")
    ],
    delta: Annotated[float, typer.Option(help="The chance that the bound may be wrong.")] = 0.01,
    as_json: AsJson = False,
) -> None:
    """Bound the expected cost of the best posterior over a matrix's policies, by PAC-Bayes."""
    from paddock.studies.pac_bayes.arrays import read_costs
    from paddock.studies.pac_bayes.bounds import FORMS, certify, rounded_up

    if not 0 < delta < 1:
        raise InputError(f"--delta is {delta}, but must lie between 0 and 1, as 0.01 does.")
    found = certify(read_costs(matrix), delta)
    if as_json:
        print(json.dumps(found, indent=2))
        return
    print(
        f"{found['environments']:,} environments, {found['policies']:,} policies, delta {delta:g}"
    )
    for key in FORMS:
        print(f"{key:<16}{rounded_up(found[key])}" + ", which says nothing" * (found[key] >= 1))
    for key in ("empirical_cost", "kl"):
        print(f"{key:<16}{found[key]:.4f}")
    heaviest = sorted(enumerate(found["posterior"]), key=lambda each: -each[1])[:_HEAVIEST_SHOWN]
    shown = ", ".join(f"{weight:.4f} on policy {index}" for index, weight in heaviest)
    print(f"{'posterior':<16}{shown}" + ", ..." * (found["policies"] > _HEAVIEST_SHOWN))
    print("They hold if the environments are independent, and the policies never saw them.")
