"""`paddock play`: record more films of a finished experiment."""

from enum import StrEnum
from typing import Annotated

import typer

from paddock.cli.options import Name
from paddock.config.factories import resolve
from paddock.errors import InputError
from paddock.store.builds import latest_build
from paddock.store.manifest import read_manifest, require_manifest
from paddock.store.steps import RESULTS
from paddock.studies.playing import Player, Request


class Who(StrEnum):
    POLICY = "policy"
    EXPERT = "expert"
    BLIND = "blind"


def play(
    name: Name,
    route: Annotated[
        list[int] | None,
        typer.Option(
            "--route",
            "--episode",
            min=0,
            help="A place in records.json, from 0; repeatable. Default: 1, 2 and 3.",
        ),
    ] = None,
    driver: Annotated[Who, typer.Option(help="Who drives.")] = Who.POLICY,
    body: Annotated[
        str | None, typer.Option(help="Of an evolution: a body's id. Default: the champion.")
    ] = None,
    seed: Annotated[
        int | None,
        typer.Option(min=0, help="Of the traffic or episodes. Default: the evaluation's."),
    ] = None,
    seconds: Annotated[
        float, typer.Option(min=1, max=1200, help="Simulated time to film, at most.")
    ] = 120,
) -> None:
    """Film more drives or episodes of a finished experiment, as GIFs in results/NAME/films/."""
    request = Request(name, route or [], driver.value, body, seed, seconds)
    for path, told in _player_of(name)(request):
        print(f"{path}  {told}")


def _player_of(name: str) -> Player:
    from paddock.config.suites import SUITE
    from paddock.config.sweeps import SWEEP
    from paddock.planning.adopting import adopt_earlier_results
    from paddock.report.studies import STUDIES
    from paddock.studies.study import find_study

    adopt_earlier_results()
    # An evolution has bodies to show long before it has a manifest.
    unfinished = None if read_manifest(RESULTS / name) else latest_build(RESULTS / name)
    settings = unfinished.settings if unfinished else require_manifest(name)["settings"]
    if settings["study"] in (SWEEP, SUITE):
        members = list(require_manifest(name)["members"])
        raise InputError(
            f"{name} is a {settings['study']}. Name one of its runs: {', '.join(members)}."
        )
    study = find_study(settings["study"], STUDIES)
    if not study.player:
        raise InputError(
            f"{name} has nothing to film: the {settings['study']} study has no player."
        )
    return resolve(study.player)
