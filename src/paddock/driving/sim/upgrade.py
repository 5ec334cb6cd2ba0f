"""Open the worlds that paddock 0.1.0 saved in its checkpoints."""

from collections.abc import Sequence

import numpy as np

from paddock.driving.routes.stage import Stage
from paddock.driving.sim.state import Worlds

# For each array of that version: a record's bytes, and how many of them still mean the same.
_RECORDS = {
    "worlds": (112, 48),
    "episodes": (712, 712),
    "actors": (72, 72),
    "drivers": (88, 88),
    "walkers": (160, 160),
}
_SPARE_VEHICLES = 3


def restore_version_1(state: Worlds, saved: list[np.ndarray]) -> bool:
    """Whether they fit. The actors of that version's scenarios are left out."""
    count, vehicles, walkers = len(state.worlds), state.drivers.shape[1], state.walkers.shape[1]
    if saved[0].size != count * _RECORDS["worlds"][0]:
        return False
    old = {
        name: array.reshape(count, array.size // count // size, size)
        for (name, (size, _)), array in zip(_RECORDS.items(), saved, strict=True)
    }
    spare = old["drivers"].shape[1] - vehicles
    if spare not in (0, _SPARE_VEHICLES) or old["walkers"].shape[1] != walkers:
        return False
    kept = np.r_[: 1 + vehicles, 1 + vehicles + spare : 1 + vehicles + spare + walkers]
    old["actors"], old["drivers"] = old["actors"][:, kept], old["drivers"][:, :vehicles]
    for name, (_, size) in _RECORDS.items():
        if (array := getattr(state, name)).size:
            records = array.view(np.uint8).reshape(count, -1, array.itemsize)
            records[:, : old[name].shape[1], :size] = old[name][..., :size]
    return True


def rejoin_routes(state: Worlds, stages: Sequence[Stage]) -> dict[int, tuple[int, int]]:
    """Returns a route and a seed for each world whose route is no longer as it was saved."""
    lost = {}
    for index, (world, episode) in enumerate(zip(state.worlds, state.episodes, strict=True)):
        course = stages[index].course
        route = course.routes[number := int(episode["route"]) % len(course.routes)]
        if any(route[key] != episode[key] for key in ("first_waypoint", "length_m")):
            lost[index] = number, int(world["random_state"])
        is_past = course.scenarios_of(number)["trigger_m"] < episode["progress_m"]
        world["next_scenario"] = route["first_scenario"] + is_past.sum()
    return lost
