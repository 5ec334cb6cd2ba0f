"""The shapes of actors. Heights are in metres, and the rest in shares of an actor's half sizes."""

import numpy as np

from paddock.driving.cameras.faces import Finish, box, faces, joined
from paddock.driving.cameras.rig import Label

_WHOLE = (-1, 1)
_PAINTED, _DARK, _GLASS, _SKIN = (0, 0, 0), (22, 22, 24), (45, 60, 75), (205, 160, 130)

_VEHICLE = joined(
    faces(box((-0.85, 0.85), (-0.95, 0.95), (0, 0.3)), _DARK, Label.VEHICLE),
    faces(box(_WHOLE, _WHOLE, (0.3, 0.95)), _PAINTED, Label.VEHICLE, Finish.PAINT),
    faces(box((-0.65, 0.4), (-0.85, 0.85), (0.95, 1.4)), _GLASS, Label.VEHICLE),
    faces(box((-0.65, 0.4), (-0.85, 0.85), (1.4, 1.5)), _PAINTED, Label.VEHICLE, Finish.PAINT),
    *(
        faces(box((-1.01, 1.01), side, (0.62, 0.88), end), colour, Label.VEHICLE, finish)
        for side in ((-0.95, -0.5), (0.5, 0.95))
        for end, colour, finish in (
            ("back", (255, 30, 20), Finish.BRAKE_LAMP),
            ("front", (250, 250, 230), Finish.MATT),
        )
    ),
)
_WALKER = joined(
    faces(box((-0.6, 0.6), (-0.8, 0.8), (0, 0.85)), (35, 40, 70), Label.PEDESTRIAN),
    faces(box((-0.8, 0.8), _WHOLE, (0.85, 1.5)), _PAINTED, Label.PEDESTRIAN, Finish.PAINT),
    faces(box((-0.4, 0.4), (-0.4, 0.4), (1.5, 1.78)), _SKIN, Label.PEDESTRIAN),
)
_STATIC = faces(box(_WHOLE, _WHOLE, (0, 1.9)), (200, 120, 40), Label.OTHER)

_BY_KIND = (_STATIC[:0], _VEHICLE, _WALKER, _STATIC)
BODIES = joined(*_BY_KIND)
BODY_STARTS = np.cumsum([0, *map(len, _BY_KIND)])
"""By `Kind`, where its faces begin in `BODIES`."""
PAINTS = np.array(
    [
        *((235, 235, 235), (200, 40, 40), (40, 80, 190), (235, 195, 40)),
        *((40, 150, 160), (40, 40, 45), (150, 70, 170), (230, 120, 40)),
    ],
    np.float32,
)
