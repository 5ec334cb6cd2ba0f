"""A body in its world, as a frame of a film."""

import numpy as np
from PIL import Image
from scipy.spatial.transform import Rotation

from paddock.studies.morphology.pictures.painter import Capsule, Painter, capsules_of
from paddock.studies.morphology.worlds.tasks import CONTROL_STEP_S
from paddock.studies.morphology.worlds.vector_env import BodyVectorEnv

_SIZE_PX, _DISTANCE_M = (480, 300), 4.2
_THING, _GOAL, _GOAL_RADIUS_M = (150, 110, 200), (90, 190, 120), 0.5
_SQUARE = np.array([(1, -1, -1), (1, 1, -1), (1, 1, 1), (1, -1, 1)])
_CUBE = np.array([sign * np.roll(_SQUARE, axis, axis=1) for axis in range(3) for sign in (1, -1)])
_RING = np.exp(2j * np.pi * np.arange(24) / 24)


def draw_frame(envs: BodyVectorEnv, env: int, label: str) -> Image.Image:
    """The body is never hidden by the ground, even behind an obstacle."""

    def heights_m(points: np.ndarray) -> np.ndarray:
        return envs.ground.heights_m(points.reshape(1, -1), [env]).reshape(points.shape)

    world, pose = envs.world, envs.batch.qpos[env]
    head, here = pose[:3], np.array([complex(*pose[:2])])
    limbs = np.stack([envs.limb_ends(end)[env] for end in (-1, 1)], axis=1)
    capsules = capsules_of(head, limbs, envs.sides)
    # The camera bobs neither with the head nor with the rubble under it.
    floor_m = np.median(heights_m(here + _RING))
    painter = Painter(_SIZE_PX, np.array([*head[:2], floor_m + 0.5]), _DISTANCE_M)
    painter.ground(heights_m, cell_m=0.25 if world.terrain else 1)
    caption = f"{label}   {envs.steps[env] * CONTROL_STEP_S:.1f} s   x = {head[0]:.1f} m"
    if world.place:
        goal = envs.goals[env]
        ring = complex(*goal[:2]) + _GOAL_RADIUS_M * _RING
        painter.solid(np.stack([ring.real, ring.imag, heights_m(ring)], axis=1)[None], _GOAL)
        caption += f"   goal in {np.linalg.norm((goal - head)[:2]):.1f} m"
    painter.shadows(capsules, heights_m)
    if world.thing:
        centre, size = pose[-7:-4], envs.model.geom("thing").size
        if world.thing.get("type") == "box":
            turn = Rotation.from_quat(pose[-4:], scalar_first=True).as_matrix()
            painter.solid(centre + (_CUBE * size) @ turn.T, _THING)
        else:
            capsules.append(Capsule(centre, centre, size[0], _THING))
    painter.capsules(capsules)
    return painter.picture(caption).quantize(96, Image.Quantize.FASTOCTREE)
