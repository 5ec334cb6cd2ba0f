"""Where the ego is: along its route, and among the lanes."""

import numpy as np

from paddock.driving.maps.town import Signal, Surface, Town
from paddock.driving.routes.course import Course
from paddock.driving.task.geometry import clip, in_frame, nearest_point, relative_heading
from paddock.driving.task.kernels import Record, routine, view
from paddock.driving.task.state import Rules

_MAX_WAYPOINTS_PER_STEP = 6
_ALLOWED_OUTSIDE_M = 0.5
_ONCOMING_COS = -0.5
_SCENERY_BEYOND_M = 1.0
# The middle of a junction is paved, though no lane may cover it.
_JUNCTION_APRON_M = 6.0


@view
def route_of(course: Course, episode: Record) -> np.ndarray:
    """The episode's waypoints, indexed by metres from the start."""
    return course.waypoints[episode.first_waypoint : episode.first_waypoint + episode.length_m + 1]


@routine
def signal_at(town: Town, rules: Rules, lane: int) -> int:
    return town.lanes[lane].signal if rules.signals and lane >= 0 else Signal.NONE.value


@routine
def unserved_stop_sign(town: Town, course: Course, rules: Rules, episode: Record) -> int:
    """The lane that starts at the next stop line, if the ego has yet to stop there, or else -1."""
    lane = course.stop_lines[episode.next_stop_line].lane
    return lane if signal_at(town, rules, lane) == Signal.STOP and not episode.stop_served else -1


@routine
def enter_route(course: Course, episode: Record) -> None:
    """Point a blank episode at the start of its route."""
    route = course.routes[episode.route]
    episode.first_waypoint, episode.length_m = route.first_waypoint, route.length_m
    episode.next_stop_line, episode.next_entry = route.first_stop_line, route.first_entry


@routine
def follow_route(course: Course, episode: Record, ego: Record) -> int:
    """Advance past the waypoints that are now behind the ego. Returns how many."""
    route, before_m = route_of(course, episode), episode.passed_m
    last_m = min(before_m + _MAX_WAYPOINTS_PER_STEP, episode.length_m)
    while episode.passed_m < last_m and in_frame(route[episode.passed_m + 1], ego.x, ego.y)[0] > 0:
        episode.passed_m += 1
    ahead_m, episode.offset_m = in_frame(route[episode.passed_m], ego.x, ego.y)
    episode.progress_m = episode.passed_m + clip(ahead_m, 0.0, 1.0)
    while course.entries[episode.next_entry].at_m <= episode.progress_m:
        episode.next_entry += 1
    return episode.passed_m - before_m


@routine
def locate(town: Town, course: Course, episode: Record, ego: Record) -> None:
    """Find the nearest lane, and whether the ego should be in it."""
    point = town.points[route_of(course, episode)[episode.passed_m].point]
    episode.speed_limit_mps = point.speed_limit_mps
    episode.in_junction = town.lanes[point.lane].junction >= 0
    episode.off_road = episode.in_scenery = episode.outside_lanes = False
    ahead_m, right_m = in_frame(point, ego.x, ego.y)

    # Nearly always the ego is in its route's lane, and no search is needed.
    if abs(right_m) > point.half_width_m or abs(ahead_m) > 2:
        index, outside_m = nearest_point(town, ego.x, ego.y, ego.z, Surface.PARKING.value)
        if index >= 0:
            point = town.points[index]
            right_m = in_frame(point, ego.x, ego.y)[1]
        on_apron = episode.in_junction and abs(episode.offset_m) < _JUNCTION_APRON_M
        episode.in_junction = town.lanes[point.lane].junction >= 0
        episode.outside_lanes = outside_m > _ALLOWED_OUTSIDE_M
        off_road_m = 0.9 * ego.half_width_m  # With 95% of its width beyond the edge.
        if outside_m > off_road_m and not on_apron:
            off_shoulder_m = nearest_point(town, ego.x, ego.y, ego.z, Surface.SHOULDER.value)[1]
            off_sidewalk_m = nearest_point(town, ego.x, ego.y, ego.z, Surface.SIDEWALK.value)[1]
            episode.off_road = off_shoulder_m > off_road_m
            episode.in_scenery = off_sidewalk_m > _SCENERY_BEYOND_M

    if episode.in_junction:
        episode.off_centre = 0.0
    else:
        episode.off_centre = min(abs(right_m) / max(point.half_width_m, 0.1), 1.0)
        if point.surface == Surface.DRIVING and relative_heading(point, ego)[0] < _ONCOMING_COS:
            episode.outside_lanes |= not episode.may_use_oncoming
