"""`paddock map`: describe and draw a town, and check a route file against it."""

import dataclasses
import json
from collections import Counter, defaultdict
from pathlib import Path
from typing import Annotated

import typer

from paddock.cli.options import AsJson
from paddock.errors import InputError

_LEFT_OUT = {"skipped": "Skipped, as by the leaderboard", "unsupported": "Not run"}


def map_town(
    file: Annotated[Path, typer.Argument(help="An .xodr or .xodr.gz file, or a built-in town.")],
    routes: Annotated[
        Path | None, typer.Option(help="A leaderboard or CaRL route file to plan in this town.")
    ] = None,
    png: Annotated[Path | None, typer.Option(help="Draw the town and its routes here.")] = None,
    town: Annotated[
        str | None, typer.Option(help="The town's name in the route file, if not the file's name.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Describe and draw a town, and plan a file's routes in it."""
    from paddock.driving.maps.catalogue import find_town, town_name
    from paddock.driving.maps.layouts import BUILTIN_TOWNS
    from paddock.driving.pictures.town_map import draw_map
    from paddock.driving.routes.sources import Survey, load_town, survey_routes

    try:
        name, source = (town_name(file), file) if file.exists() else find_town(str(file), None)
    except InputError:
        built_in = ", ".join(BUILTIN_TOWNS)
        raise InputError(f"There is no file {file}. The built-in towns are {built_in}.") from None
    lanes, facts = load_town(name, source)
    planned, problems, left_out, route_ids = (
        survey_routes(lanes, town or name, routes)
        if routes
        else Survey([], [], defaultdict(Counter), {})
    )
    if png:
        draw_map(lanes, [route.positions for route in planned], name, png)

    given = sum(len(route.scenarios) for route in planned)
    report = {
        "town": name,
        **dataclasses.asdict(facts),
        "routes": len(planned) + len(problems),
        "routes_planned": len(planned),
        "scenarios": given,
        "scenarios_run": given - sum(counts.total() for counts in left_out.values()),
        **{f"scenarios_{why}": left_out[why].total() for why in _LEFT_OUT},
    }
    if as_json:
        print(json.dumps(report, indent=2))
    else:
        print("\n".join(f"{key:<23}{value}" for key, value in report.items()))
    for problem in problems:
        typer.echo(f"Not planned: {problem}", err=True)
    for why, told in _LEFT_OUT.items():
        for kind, count in sorted(left_out[why].items()):
            typer.echo(
                f"{told}: {count} {kind}, on route {', '.join(dict.fromkeys(route_ids[kind]))}",
                err=True,
            )
    if routes and not report["routes"]:
        typer.echo(f"{routes} has no route in '{town or name}'. See --town.", err=True)
