"""Contact sheets: rows of frames with their labels, to see at a glance what a dataset holds."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from paddock.driving.cameras.rig import Label
from paddock.files import save_png
from paddock.studies.imitation.controls import Control, Direction

SHEET_FILE, COLUMNS = "contact_sheet.png", 6
_TILE_PX, _LINE_PX, _GAP_PX = 288, 18, 6
# Cityscapes' colours, as in CARLA's own viewer.
_COLOURS = np.zeros((256, 3), np.uint8)
_COLOURS[: len(Label)] = [
    *((0, 0, 0), (70, 70, 70), (190, 153, 153), (250, 170, 160), (220, 20, 60), (153, 153, 153)),
    *((157, 234, 50), (128, 64, 128), (244, 35, 232), (107, 142, 35), (0, 0, 142)),
    *((102, 102, 156), (220, 220, 0)),
]


class Tile(NamedTuple):
    image: np.ndarray
    camera: str
    direction: Direction
    speed_mps: float
    expert: Control

    def picture(self) -> Image.Image:
        pixels = self.image
        if self.camera.endswith("SemanticSeg"):
            pixels = _COLOURS[pixels[..., 0]]
        elif self.camera.endswith("Depth"):  # From 1 m to 1,000 m, by the logarithm.
            share = np.maximum(pixels @ [1, 2**8, 2**16] / 2**24, 1e-3)
            pixels = (255 * (1 + np.log10(share) / 3)).astype(np.uint8)
        size = _TILE_PX, _TILE_PX * len(pixels) // pixels.shape[1]
        return Image.fromarray(pixels).resize(size, Image.Resampling.NEAREST)

    def caption(self) -> str:
        steer, pedal = self.expert.steer, self.expert.pedal
        told = f"{self.direction.name.lower()}, {3.6 * self.speed_mps:.0f} km/h"
        return f"{told}: steer {steer:+.2f}, pedal {pedal:+.2f}"


def draw_sheet(rows: Mapping[str, Sequence[Tile]], path: Path) -> None:
    """`rows` are given by their titles."""
    height_px = max(tile.picture().height for row in rows.values() for tile in row)
    column_px, row_px = _TILE_PX + _GAP_PX, height_px + 2 * _LINE_PX + _GAP_PX
    sheet = Image.new("RGB", (COLUMNS * column_px + _GAP_PX, len(rows) * row_px + _GAP_PX), "white")
    pen, font = ImageDraw.Draw(sheet), ImageFont.load_default(13)
    for row, (title, tiles) in enumerate(rows.items()):
        top = _GAP_PX + row * row_px
        pen.text((_GAP_PX, top), title, "black", font)
        for column, tile in enumerate(tiles):
            left = _GAP_PX + column * column_px
            sheet.paste(tile.picture(), (left, top + _LINE_PX))
            pen.text((left, top + _LINE_PX + height_px), tile.caption(), "dimgrey", font)
    save_png(sheet, path)
