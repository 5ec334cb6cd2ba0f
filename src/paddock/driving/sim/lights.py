"""Traffic lights. Their state is a function of the clock, so a large town costs nothing."""

from paddock.driving.maps.town import Town
from paddock.driving.task.kernels import Record, routine
from paddock.driving.task.state import STEP_S, Light

GREEN_S, YELLOW_S, ALL_RED_S = 8.0, 3.0, 1.0
_PHASE_S = GREEN_S + YELLOW_S + ALL_RED_S
# Far from any multiple of the phase, so that neighbouring junctions are out of step.
_GROUP_OFFSET_S = 17.3


@routine
def clock_s(world: Record, episode: Record) -> float:
    return world.light_offset_s + episode.steps * STEP_S


@routine
def _phase(lane: Record, now_s: float) -> tuple[int, float]:
    """The phase that a light's group is in, and how long it has been."""
    local_s = now_s + (lane.light_group + 1) * _GROUP_OFFSET_S
    phases_gone = int(local_s / _PHASE_S)
    # Run by Python, the field's one byte would overflow in a long drive.
    return phases_gone % int(lane.phases), local_s - phases_gone * _PHASE_S


@routine
def yellow_left_s(lane: Record, now_s: float) -> float:
    return GREEN_S + YELLOW_S - _phase(lane, now_s)[1]


@routine
def light_state(town: Town, lane_index: int, now_s: float) -> int:
    """Green where there is no light."""
    if lane_index < 0 or town.lanes[lane_index].phases == 0:
        return Light.GREEN.value
    lane = town.lanes[lane_index]
    phase, into_phase_s = _phase(lane, now_s)
    if phase != lane.phase or into_phase_s >= GREEN_S + YELLOW_S:
        return Light.RED.value
    return Light.GREEN.value if into_phase_s < GREEN_S else Light.YELLOW.value
