"""The depth camera that the quadrotor and the minitaur share."""

import math

import numpy as np
from PIL import Image

SIZE_PX, MISS_M = 50, 1000.0


def pixel_rays(forward: tuple[float, float, float], field_of_view_deg: float) -> np.ndarray:
    """3 by pixels, row by row from the top. Each is 1 long along the optical axis.

    So the distance along a ray is a depth. They pass through corners of pixels, as PyBullet's do.
    """
    ahead = np.divide(forward, np.linalg.norm(forward))
    right = np.cross(ahead, (0, 0, 1))
    right = right / np.linalg.norm(right)
    reach, places = math.tan(math.radians(field_of_view_deg / 2)), np.arange(SIZE_PX) * 2 / SIZE_PX
    across, above = np.meshgrid(reach * (places - 1), reach * (1 - places - 2 / SIZE_PX))
    rays = ahead + across[..., None] * right + above[..., None] * np.cross(right, ahead)
    return np.ascontiguousarray(rays.reshape(-1, 3).T, np.float32)


def depth_picture(depths_m: np.ndarray, side_px: int) -> Image.Image:
    """Near is dark."""
    shades = (255 * depths_m / (depths_m + 2)).astype(np.uint8).reshape(SIZE_PX, SIZE_PX)
    return Image.fromarray(shades).resize((side_px, side_px), Image.Resampling.NEAREST)
