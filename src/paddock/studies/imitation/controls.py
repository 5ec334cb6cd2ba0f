"""What a driver is told, and what it answers, in the original's terms."""

from enum import IntEnum
from typing import NamedTuple, Self


class Direction(IntEnum):
    """The values of a frame's `directions`."""

    FOLLOW = 2
    LEFT = 3
    RIGHT = 4
    STRAIGHT = 5


class Control(NamedTuple):
    steer: float
    throttle: float
    brake: float

    @classmethod
    def of_action(cls, steer: float, pedal: float) -> Self:
        """Clipped to what the car can do."""
        steer, pedal = (min(max(float(each), -1.0), 1.0) for each in (steer, pedal))
        return cls(steer, max(0.0, pedal), max(0.0, -pedal))

    @property
    def pedal(self) -> float:
        return self.throttle - self.brake
