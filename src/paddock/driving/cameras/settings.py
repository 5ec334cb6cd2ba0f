"""Which cameras the ego carries. Names and places are those of DA-RB's collector."""

from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from paddock.config.validation import Settings

AHEAD_M, HEIGHT_M = 2.0, 1.4
"""From the ground below the ego's centre."""
YAWS_DEG = {"Central": 0, "Left": -30, "Right": 30}
KINDS = ("RGB", "Depth", "SemanticSeg")

CameraName = Literal[
    "CentralRGB",
    "LeftRGB",
    "RightRGB",
    "CentralDepth",
    "LeftDepth",
    "RightDepth",
    "CentralSemanticSeg",
    "LeftSemanticSeg",
    "RightSemanticSeg",
]
CameraNames = Annotated[
    tuple[CameraName, ...],
    Field(min_length=1),
    AfterValidator(lambda names: tuple(sorted(set(names)))),
]


def yaw_and_kind(name: str) -> tuple[int, str]:
    side = next(side for side in YAWS_DEG if name.startswith(side))
    return YAWS_DEG[side], name.removeprefix(side)


class CameraSettings(Settings):
    names: CameraNames = ("CentralRGB", "LeftRGB", "RightRGB")
    width_px: int = Field(default=800, ge=16, le=4096)
    height_px: int = Field(default=600, ge=16, le=4096)
    fov_deg: float = Field(default=100.0, ge=10, le=150)
    """From the left edge to the right."""
    pitch_deg: float = Field(default=-15.0, ge=-60, le=60)

    @property
    def optics(self) -> dict[str, float]:
        """What decides how the road looks, at whatever size."""
        aspect = round(self.width_px / self.height_px, 1)
        return {"fov_deg": self.fov_deg, "pitch_deg": self.pitch_deg, "aspect": aspect}
