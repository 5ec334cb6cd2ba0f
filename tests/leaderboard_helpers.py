"""Experiments on the fake evaluator, in a built-in town that the stand-in has as its own."""

import functools
import gzip
import json
import sys

import numpy as np
from carla_helpers import stand_in
from helpers import ROOT, read

from paddock.driving.maps.builtin import builtin_opendrive
from paddock.driving.routes.sources import random_stage

FAKE = ROOT / "tests/fake_leaderboard"


@functools.cache
def hazel():
    return random_stage("Hazel", routes=20, length_m=60)


def straight_route():
    """The index of one that an agent completes without steering."""
    courses = map(hazel().course.waypoints_of, range(20))
    return next(
        at for at, each in enumerate(courses) if np.ptp(each["cos"]) + np.ptp(each["sin"]) < 1e-3
    )


def route_xml(name, scenarios=("Accident",), town="Hazel", **attributes):
    positions = "".join(
        f'<position x="{x}" y="{y}" z="{z}" yaw="{np.degrees(np.arctan2(sin, cos))}" command="4"/>'
        for x, y, z, cos, sin, *_ in hazel().course.waypoints_of(straight_route()).tolist()
    )
    listed = "".join(f'<scenario name="{each}_1" type="{each}"/>' for each in scenarios)
    more = "".join(f' {key}="{value}"' for key, value in attributes.items())
    inside = f"<waypoints>{positions}</waypoints><scenarios>{listed}</scenarios>"
    return f'<route id="{name}" town="{town}"{more}>{inside}</route>\n'


def write_routes(repository, *routes):
    (repository / "routes.xml").write_text(f"<routes>\n{''.join(routes)}</routes>\n")


def write_experiment(repository, *routes, site=None, variables=None, **settings):
    """`Mine`. Its agent reads `agent.txt`, which names weights outside the repository."""
    write_routes(repository, *routes)
    (towns := repository.parent / "towns").mkdir(exist_ok=True)
    (towns / "Hazel.xodr.gz").write_bytes(gzip.compress(builtin_opendrive("Hazel"), mtime=0))
    (repository.parent / "weights").write_text("0.9")
    (repository / "agent.txt").write_text(str(repository.parent / "weights*"))
    variables = {"SAVE_PATH": "{output}", **(variables or {})}
    content = {
        "defaults": ["Leaderboard", "_self_"],
        "evaluator": {"folder": FAKE, "python": sys.executable, "variables": variables},
        "agent": {"file": FAKE / "faulty_agent.py", "config": "agent.txt"},
        "routes": {"file": "routes.xml"},
        "job": {"cores": 1, "memory_mb": 300, "minutes": 1},
        "site": {"carla": stand_in(f"-towns={towns}"), **(site or {})},
    }
    for key, value in settings.items():
        content[key] = content[key] | value if key in content else value
    (repository / "config/experiment/Mine.yaml").write_text(json.dumps(content, default=str))


def records_of(repository, name="Mine"):
    return read(repository / "results" / name / "records.json")["_checkpoint"]["records"]
