"""The actors of scenarios. Each follows a track, and a stream's last one calls up the next."""

from typing import NamedTuple

import numpy as np

from paddock.driving.maps.town import Town
from paddock.driving.routes.course import Course, When
from paddock.driving.sim.random import uniform
from paddock.driving.sim.traffic import choose_size
from paddock.driving.task.geometry import (
    clip,
    in_frame,
    is_within,
    project,
    reach_m,
    relative_heading,
)
from paddock.driving.task.kernels import Record, routine, view
from paddock.driving.task.state import EGO, STEP_S, Kind

# CARLA refuses to spawn a vehicle on another.
_ROOM_M = 7.0
_TOP_PACED_MPS, _PACED_PAST_M = 35.0, 5.0
# How a stream drives once it has become ordinary traffic.
_CAUTIOUS_M, _CAUTIOUS_S = 8.0, 1.6
_TOO_CLOSE_M = 1.5


class WorldState(NamedTuple):
    """One world's part of the state."""

    world: Record
    episode: Record
    actors: np.ndarray
    first: int
    """The actor of the first of `states`."""
    states: np.ndarray
    running: np.ndarray


@routine
def free_slots(sim: WorldState) -> int:
    count = 0
    for state in sim.states:
        count += not state.is_used
    return count


@routine
def add(course: Course, sim: WorldState, running: int, script: int) -> int:
    """An actor that has yet to appear. Returns its slot, or -1 if there is none."""
    world, wanted = sim.world, course.scripted[script]
    for slot, state in enumerate(sim.states):
        if not state.is_used:
            state.is_used, state.running, state.script = True, running, script
            state.is_shown = state.has_started = state.is_later = False
            state.is_last, state.along_m, state.point = wanted.gaps_m[0] > 0, 0.0, -1
            state.wait_s = uniform(world, wanted.starts_s[0], wanted.starts_s[1])
            state.gap_m = uniform(world, wanted.gaps_m[0], wanted.gaps_m[1])
            world.scripted_used = max(world.scripted_used, slot + 1)
            return slot
    return -1


@routine
def remove(sim: WorldState, slot: int) -> None:
    world = sim.world
    sim.states[slot].is_used, sim.actors[sim.first + slot].kind = False, Kind.ABSENT.value
    while world.scripted_used and not sim.states[world.scripted_used - 1].is_used:
        world.scripted_used -= 1


@routine
def since_s(running: Record, moment: int) -> float:
    """Negative until then."""
    if moment == When.TRIGGER and running.is_triggered:
        return running.triggered_s
    if moment == When.CUE and running.is_cued:
        return running.cued_s
    return 1e9 if moment == When.SET_UP else -1.0


@view
def _track_of(course: Course, script: Record) -> np.ndarray:
    return course.tracks[script.first_track : script.first_track + script.length_m + 1]


@routine
def step(town: Town, course: Course, sim: WorldState, slot: int, moves: bool) -> None:
    state, actor = sim.states[slot], sim.actors[sim.first + slot]
    script, running = course.scripted[state.script], sim.running[state.running]
    track = _track_of(course, script)
    if not state.is_shown:
        is_blocked = state.is_last and is_within(sim.actors[EGO], track[0], _ROOM_M)
        if since_s(running, script.appears) < script.appears_s or is_blocked:
            return
        _show(sim, script, track, slot)
        bit = state.script % 30
        if script.is_prefilled and not running.has_filled >> bit & 1:
            running.has_filled |= 1 << bit
            _prefill(town, course, sim, state, track)

    is_hit = actor.kind == Kind.ABSENT
    running.has_crashed |= is_hit
    if moves and not is_hit and since_s(running, script.starts) >= state.wait_s:
        _drive(sim, script, track, state, actor, running.has_crashed)
    is_done = is_hit or (
        state.has_started and state.along_m >= script.length_m and not script.stays
    )
    if state.is_last and (is_done or state.along_m > state.gap_m):
        state.is_last = add(course, sim, state.running, state.script) < 0
    if is_done:
        running.is_over |= script.ends_scenario
        remove(sim, slot)
        if state.is_last:  # No other slot was free for the next.
            add(course, sim, state.running, state.script)


@routine
def _show(sim: WorldState, script: Record, track: np.ndarray, slot: int) -> None:
    state, actor = sim.states[slot], sim.actors[sim.first + slot]
    state.is_shown, actor.kind, actor.lamps, actor.speed_mps = True, script.kind, script.lamps, 0.0
    actor.half_length_m, actor.half_width_m = script.half_size_m[0], script.half_size_m[1]
    if actor.half_length_m == 0:
        choose_size(sim.world, actor)
    _pose(track, state, actor)


@routine
def _prefill(town: Town, course: Course, sim: WorldState, last: Record, track: np.ndarray) -> None:
    script, along_m = course.scripted[last.script], last.gap_m
    while along_m < script.length_m:
        spot = track[int(along_m)]
        in_junction = spot.point >= 0 and town.lanes[town.points[spot.point].lane].junction >= 0
        if (in_junction and not script.fills_junctions) or is_within(
            sim.actors[EGO], spot, _ROOM_M
        ):
            along_m += 1
            continue
        slot = add(course, sim, last.running, last.script)
        if slot < 0:
            return
        state = sim.states[slot]
        state.is_last, state.along_m = False, along_m
        _show(sim, script, track, slot)
        sim.actors[sim.first + slot].speed_mps = script.speed_mps[0]
        along_m += state.gap_m


@routine
def _pose(track: np.ndarray, state: Record, actor: Record) -> None:
    index = int(state.along_m)
    behind, ahead, part = track[index], track[min(index + 1, len(track) - 1)], state.along_m - index
    actor.x = behind.x + part * (ahead.x - behind.x)
    actor.y = behind.y + part * (ahead.y - behind.y)
    actor.cos = behind.cos + part * (ahead.cos - behind.cos)
    actor.sin = behind.sin + part * (ahead.sin - behind.sin)
    actor.z, state.point = behind.z, behind.point


@routine
def _drive(
    sim: WorldState,
    script: Record,
    track: np.ndarray,
    state: Record,
    actor: Record,
    has_crashed: bool,
) -> None:
    ego_mps = sim.actors[EGO].speed_mps
    if not state.has_started:
        own_mps = uniform(sim.world, script.speed_mps[0], script.speed_mps[1])
        state.has_started, state.target_mps = True, own_mps + script.ego_share * ego_mps
    if state.along_m >= script.later_m and not state.is_later:
        state.is_later, state.target_mps = True, script.later_mps + script.later_share * ego_mps
    if script.paced_to_m > 0 and not state.is_later:
        left_s = max(script.paced_to_m - sim.episode.progress_m, 1.0) / max(ego_mps, 0.1)
        wanted_mps = (script.later_m + _PACED_PAST_M - state.along_m) / left_s
        state.target_mps = min(wanted_mps, _TOP_PACED_MPS)

    target_mps, range_m = (
        state.target_mps,
        script.brakes_within[0] + script.brakes_within[1] * actor.speed_mps,
    )
    if range_m == 0 and has_crashed and script.gaps_m[0] > 0:
        range_m = _CAUTIOUS_M + _CAUTIOUS_S * actor.speed_mps
    if range_m > 0:
        target_mps = min(target_mps, _leader_mps(sim, track, state, actor, range_m))
    slowest_mps = actor.speed_mps - script.braking_mps2 * STEP_S
    actor.speed_mps = clip(
        target_mps, slowest_mps, actor.speed_mps + script.acceleration_mps2 * STEP_S
    )
    state.along_m = min(state.along_m + actor.speed_mps * STEP_S, script.length_m)
    if script.stays and state.along_m >= script.length_m:
        actor.speed_mps = 0.0
    _pose(track, state, actor)


@routine
def _leader_mps(
    sim: WorldState, track: np.ndarray, state: Record, actor: Record, range_m: float
) -> float:
    """The speed of the slowest thing on its track within this range."""
    slowest_mps, here = 1e9, int(state.along_m)
    for other in sim.actors[: sim.first + sim.world.scripted_used]:
        if other.kind == Kind.ABSENT or not is_within(actor, other, range_m):
            continue
        forward_m = in_frame(actor, other.x, other.y)[0]
        if forward_m > 0.5:
            spot = track[project(track, here + forward_m, here, len(track) - 1, other.x, other.y)]
            cos, sin = relative_heading(spot, other)
            beside_m = abs(in_frame(spot, other.x, other.y)[1]) - reach_m(other, sin, cos)
            if beside_m < actor.half_width_m + 0.1:
                gap_m = forward_m - actor.half_length_m - other.half_length_m
                slowest_mps = min(
                    slowest_mps, max(other.speed_mps * cos, 0.0) * (gap_m > _TOO_CLOSE_M)
                )
    return slowest_mps
