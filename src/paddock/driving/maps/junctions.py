"""What traffic needs to know of junctions: which lanes conflict, and whose turn it is."""

from collections import defaultdict

import numpy as np
from scipy.spatial import KDTree

from paddock.driving.maps.town import CONFLICT, Signal, Surface, Town, positions

# Two cars whose centre lines come closer than this can touch, given their overhang in a turn.
_CONFLICT_DISTANCE_M = 2.9
_SAME_APPROACH_COS = np.cos(np.radians(35))


def with_conflicts(town: Town) -> Town:
    lanes, points = town.lanes, town.points
    in_junction = (lanes["junction"][points["lane"]] >= 0) & (points["surface"] == Surface.DRIVING)
    inside = np.flatnonzero(in_junction)
    pairs = KDTree(positions(points[inside])).query_pairs(
        _CONFLICT_DISTANCE_M, output_type="ndarray"
    )
    mine, theirs = inside[np.concatenate([pairs, pairs[:, ::-1]])].T
    keys, pair_of = np.unique(
        points["lane"][mine].astype(np.int64) * len(lanes) + points["lane"][theirs],
        return_inverse=True,
    )
    last_shared_point = np.zeros(len(keys), np.int64)
    np.maximum.at(last_shared_point, pair_of, theirs)

    starts = positions(points[lanes["first_point"]])
    found = []
    for key, last_point in zip(keys, last_shared_point, strict=True):
        lane, other = divmod(key, len(lanes))
        if not (lane == other or _leads_to(town, lane, other) or _leads_to(town, other, lane)):
            crosses = np.linalg.norm(starts[lane] - starts[other]) > 1.0
            clear_m = (last_point - lanes["first_point"][other]) * lanes["spacing_m"][other]
            found.append((lane, crosses, other, clear_m))
            lanes["conflict_count"][lane] += 1
            lanes["branch_count"][lane] += not crosses
    lanes["first_conflict"] = lanes["conflict_count"].cumsum() - lanes["conflict_count"]
    return town._replace(conflicts=np.array([each[2:] for each in sorted(found)], CONFLICT))


def _leads_to(town: Town, lane: int, other: int, reach_m: float = _CONFLICT_DISTANCE_M) -> bool:
    """Whether the two are close only because one follows the other."""
    return reach_m > 0 and any(
        after == other
        or _leads_to(town, after, other, reach_m - max(town.lanes["length_m"][after], 0.5))
        for after in town.successors_of(lane)
    )


def assign_phases(town: Town) -> None:
    """OpenDRIVE has no timings. As in CARLA, a junction's approaches get green one at a time."""
    lanes = town.lanes
    groups: defaultdict[int, list[int]] = defaultdict(list)
    for lane in np.flatnonzero(lanes["signal"] == Signal.LIGHT):
        groups[int(lanes["junction"][lane])].append(int(lane))
    for junction, members in groups.items():
        approaches: list[complex] = []
        for member in members:
            start = town.points[lanes["first_point"][member]]
            direction = complex(start["cos"], start["sin"])
            alike = [(direction / each).real > _SAME_APPROACH_COS for each in approaches]
            if not any(alike):
                approaches.append(direction)
            lanes["phase"][member] = [*alike, True].index(True)
        lanes["phases"][members] = max(len(approaches), 2)
        lanes["light_group"][members] = junction
        if junction < 0:  # Lights between junctions stop all directions together.
            lanes["phase"][members], lanes["phases"][members] = 0, 2
