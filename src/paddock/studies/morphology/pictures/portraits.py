"""Bodies at rest."""

from collections.abc import Mapping, Sequence

import numpy as np
from PIL import Image

from paddock.studies.morphology.bodies.genome import Genome
from paddock.studies.morphology.bodies.skeleton import bones_of, standing_height_m
from paddock.studies.morphology.pictures.painter import Painter, capsules_of, write

_WIDTH_PX, _HEIGHT_PX, _TITLE_PX, _GAP_PX = 240, 190, 30, 4


def portrait(genome: Genome, caption: str = "") -> Image.Image:
    """All are to one scale, unless a body would not fit."""
    bones = bones_of(genome)
    head = np.array([0, 0, standing_height_m(bones)])
    limbs = head + np.array([(bone.start, bone.end) for bone in bones])
    points = np.vstack([head, *limbs])
    centre = (points.min(axis=0) + points.max(axis=0)) / 2
    distance_m = max(2.6, 3.6 * np.linalg.norm(points - centre, axis=1).max())
    painter = Painter((_WIDTH_PX, _HEIGHT_PX), centre, distance_m)
    capsules = capsules_of(head, limbs, [bone.side for bone in bones])
    painter.ground(_level, cell_m=0.5)
    painter.shadows(capsules, _level)
    painter.capsules(capsules)
    return painter.picture(caption)


def _level(points: np.ndarray) -> np.ndarray:
    return np.zeros(points.shape)


def gallery(rows: Mapping[str, Sequence[tuple[Genome, str]]]) -> Image.Image:
    """By its title, each row's bodies and their captions."""
    columns = max(2, *map(len, rows.values()))
    column_px, row_px = _WIDTH_PX + _GAP_PX, _TITLE_PX + _HEIGHT_PX
    sheet = Image.new("RGB", (columns * column_px + _GAP_PX, len(rows) * row_px + _GAP_PX), "white")
    for row, (title, tiles) in enumerate(rows.items()):
        write(sheet, (_GAP_PX, row * row_px + 8), title, size_px=16)
        for column, tile in enumerate(tiles):
            sheet.paste(portrait(*tile), (_GAP_PX + column * column_px, row * row_px + _TITLE_PX))
    return sheet
