"""The generic car's build, and what its controls do. They are plausible, and fitted to nothing."""

from paddock.driving.task.kernels import routine

HALF_LENGTH_M, HALF_WIDTH_M = 2.45, 1.05
WHEELBASE_M = 2.86
FULL_BRAKE_MPS2 = 8.0
GRIP_MPS2 = 9.5


@routine
def full_steer_rad(speed_mps: float) -> float:
    """The wheel angle at full lock, which shrinks with speed as in CARLA's steering curve."""
    return 0.75 / (1 + speed_mps / 10)


@routine
def full_throttle_mps2(speed_mps: float) -> float:
    return 4.0 / (1 + speed_mps / 25)


@routine
def drag_mps2(speed_mps: float) -> float:
    return 0.1 + 0.0005 * speed_mps**2
