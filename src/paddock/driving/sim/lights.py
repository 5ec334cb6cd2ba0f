"""Traffic lights. Their state is a function of the clock, so a large town costs nothing."""

from paddock.driving.maps.town import Town
from paddock.driving.task.kernels import Record, routine
from paddock.driving.task.state import STEP_S, Light

# Far from any multiple of the phase, so that neighbouring junctions are out of step.
_GROUP_OFFSET_S = 17.3


@routine
def clock_s(world: Record, episode: Record) -> float:
    return world.light_offset_s + episode.steps * STEP_S


@routine
def _phase(world: Record, lane: Record, now_s: float) -> tuple[int, float]:
    """The phase that a light's group is in, and how long it has been."""
    phase_s = world.green_s + world.yellow_s + world.all_red_s
    local_s = now_s + (lane.light_group + 1) * _GROUP_OFFSET_S
    phases_gone = int(local_s / phase_s)
    # Run by Python, the field's one byte would overflow in a long drive.
    return phases_gone % int(lane.phases), local_s - phases_gone * phase_s


@routine
def yellow_left_s(world: Record, lane: Record, now_s: float) -> float:
    return world.green_s + world.yellow_s - _phase(world, lane, now_s)[1]


@routine
def light_state(town: Town, world: Record, lane_index: int, now_s: float) -> int:
    """Green where there is no light."""
    if lane_index < 0 or town.lanes[lane_index].phases == 0:
        return Light.GREEN.value
    lane = town.lanes[lane_index]
    if world.forces_lights and lane.light_group == world.forced_group:
        return Light.GREEN.value if world.green_phases >> lane.phase & 1 else Light.RED.value
    phase, into_phase_s = _phase(world, lane, now_s)
    if phase != lane.phase or into_phase_s >= world.green_s + world.yellow_s:
        return Light.RED.value
    return Light.GREEN.value if into_phase_s < world.green_s else Light.YELLOW.value
