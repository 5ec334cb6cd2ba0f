"""Cut lanes into spans. Drawing those is several times faster than drawing every metre."""

import numpy as np

from paddock.driving.maps.town import MAX_SPAN_M, SPAN, Surface

# How far a span's middle may stray from the lane's, and how much the lane's width may change in it.
_MAX_SAG_M, _MAX_WIDENING_M = 0.06, 0.1


def cut_into_spans(lanes: np.ndarray, points: np.ndarray, successors: np.ndarray) -> np.ndarray:
    lane, index = lanes[points["lane"]], np.arange(len(points))
    directions = points["cos"] + 1j * points["sin"]
    turns_rad = np.append(0, np.abs(np.angle(directions[1:] / directions[:-1])))
    must_be_equal = (
        points["lane"],
        (index - lane["first_point"]) * lane["spacing_m"] // (MAX_SPAN_M - 1),
        # A chord sags by its length times its turn, over 8.
        np.sqrt(turns_rad * lane["spacing_m"]).cumsum(dtype=float) // np.sqrt(8 * _MAX_SAG_M),
        (points["half_width_m"] / _MAX_WIDENING_M + 0.25) // 1,  # Round widths are on no border.
        *(points[name] for name in ("mark_left", "mark_right", "speed_limit_mps")),
    )
    cuts = np.flatnonzero(np.any([np.diff(each, prepend=-1) for each in must_be_equal], axis=0))
    ends = np.minimum(np.append(cuts[1:], len(points)), lane["last_point"][cuts])
    spans = np.zeros(len(cuts), SPAN)
    spans["first_point"], spans["last_point"] = cuts, ends
    spans["has_speed_sign"] = _limit_changes(lanes, points, successors)[cuts]
    return spans[ends > cuts]


def _limit_changes(lanes: np.ndarray, points: np.ndarray, successors: np.ndarray) -> np.ndarray:
    """By point, whether a car can arrive there under another limit."""
    limits = points["speed_limit_mps"]
    changes = np.diff(limits, prepend=0) != 0
    changes[lanes["first_point"]] = False
    ends = np.repeat(lanes["last_point"], lanes["successor_count"])
    starts = lanes["first_point"][successors]
    changes[starts[limits[ends] != limits[starts]]] = True
    return changes & (points["surface"] == Surface.DRIVING)
