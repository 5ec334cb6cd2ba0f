"""Small OpenDRIVE and route files, written inline."""

import numpy as np


def lane(lane_id, width=3.5, kind="driving", inside=""):
    return f'<lane id="{lane_id}" type="{kind}">{inside}<width sOffset="0" a="{width}"/></lane>'


def section(*lanes, s=0):
    return f'<laneSection s="{s}"><right>{"".join(lanes)}</right></laneSection>'


TWO_WAY = section(lane(1), lane(-1))


def road(length=200, shape="<line/>", lanes=TWO_WAY, inside="", x=0, y=0, heading=0, **more):
    attributes = " ".join(f'{k}="{v}"' for k, v in {"id": 1, "junction": -1, **more}.items())
    return f"""<road length="{length}" {attributes}>{inside}<planView>
        <geometry s="0" x="{x}" y="{y}" hdg="{heading}" length="{length}">{shape}</geometry>
        </planView><lanes>{lanes}</lanes></road>"""


def signal(kind, s, signal_id=9, more=""):
    place = f's="{s}" t="-4" orientation="+"'
    return f'<signals><signal id="{signal_id}" type="{kind}" {place} {more}/></signals>'


def write_town(folder, *roads, name="Mine.xodr"):
    (folder / name).write_text(f"<OpenDRIVE><header/>{''.join(roads)}</OpenDRIVE>")
    return folder / name


def write_routes(folder, *routes, town="Mine"):
    """Each route is a list of (x, y) in CARLA's frame."""
    body = "".join(
        f'<route id="{index}" town="{town}"><waypoints>'
        + "".join(f'<position x="{x}" y="{y}" z="0"/>' for x, y in points)
        + "</waypoints></route>"
        for index, points in enumerate(routes)
    )
    (folder / "routes.xml").write_text(f"<routes>{body}</routes>")
    return folder / "routes.xml"


def places(records):
    return records["x"].astype(float) + 1j * records["y"].astype(float)


def distance_to_line(place, line):
    """From a complex place to a complex polyline."""
    starts, steps = line[:-1], np.diff(line) + 1e-12
    return np.abs(starts + np.clip(((place - starts) / steps).real, 0, 1) * steps - place).min()
