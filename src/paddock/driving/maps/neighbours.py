"""What lies beside each point of a lane, and which lanes lead into each junction."""

import numpy as np
from scipy.spatial import KDTree

from paddock.driving.maps.town import APPROACH, Surface, positions

_CANDIDATES = 12
# From a lane's edge, the middle of its neighbour is sought around this distance.
_PROBE_M = 1.0
_MOST_GAP_M, _MOST_STAGGER_M, _MOST_STEP_M, _LEAST_HALF_WIDTH_M = 0.45, 1.3, 1.0, 0.05
_PARALLEL_COS = 0.9
# The leaderboard's background traffic appears this far before a junction, if the least fits.
_SOURCE_M, _LEAST_SOURCE_M = 40.0, 15.0


def find_neighbours(points: np.ndarray) -> np.ndarray:
    """For each point, the one abreast of it in the next lane to its left and its right, or -1."""
    centres, ways = positions(points)[:, :2] @ [1, 1j], points["cos"] + 1j * points["sin"]
    half_widths_m = points["half_width_m"]
    usable = np.flatnonzero(half_widths_m > _LEAST_HALF_WIDTH_M)
    tree = KDTree(positions(points[usable])[:, :2])
    neighbours = np.full((len(points), 2), -1, np.int32)
    for column, side in enumerate((-1, 1) if len(usable) else ()):
        probes = centres + side * 1j * ways * (half_widths_m + _PROBE_M)
        ranks = range(1, min(_CANDIDATES, len(usable)) + 1)
        theirs = usable[tree.query(np.column_stack([probes.real, probes.imag]), k=ranks)[1]]
        offsets = (centres[theirs] - centres[:, None]) / ways[:, None]
        gaps_m = np.abs(side * offsets.imag - half_widths_m[:, None] - half_widths_m[theirs])
        fits = (
            (gaps_m < _MOST_GAP_M)
            & (np.abs(offsets.real) < _MOST_STAGGER_M)
            & (points["lane"][theirs] != points["lane"][:, None])
            & (np.abs((ways[theirs] / ways[:, None]).real) > _PARALLEL_COS)
            & (np.abs(points["z"][theirs] - points["z"][:, None]) < _MOST_STEP_M)
        )
        best = np.where(fits, 3 * gaps_m + np.abs(offsets.real), np.inf).argmin(axis=1)
        neighbours[:, column] = np.where(fits.any(axis=1), theirs[np.arange(len(best)), best], -1)
    return neighbours


def find_approaches(
    lanes: np.ndarray, points: np.ndarray, successors: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """By junction, where its approaches start in the second array, and that array."""
    before = np.repeat(np.arange(len(lanes)), lanes["successor_count"])
    is_driving = points["surface"][lanes["first_point"][before]] == Surface.DRIVING
    enters = is_driving & (lanes["junction"][before] < 0) & (lanes["junction"][successors] >= 0)
    pairs = np.column_stack([lanes["junction"][successors], before])[enters]
    junctions, entering = np.unique(pairs, axis=0).T
    approaches, own = np.zeros(len(entering), APPROACH), lanes[entering]
    back = (np.minimum(own["length_m"], _SOURCE_M) / own["spacing_m"]).astype(int)
    approaches["lane"] = entering
    approaches["source"] = np.where(own["length_m"] < _LEAST_SOURCE_M, -1, own["last_point"] - back)
    starts = np.searchsorted(junctions, np.arange(lanes["junction"].max() + 2))
    return starts.astype(np.int32), approaches
