"""Drive routes under the leaderboard's rules."""

import itertools
import time
from collections import defaultdict
from collections.abc import Callable, Container, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from paddock.driving.routes.stage import Stage
from paddock.driving.scoring import Scorecard
from paddock.driving.settings import CarlaSettings, CarSettings, TrafficSettings
from paddock.driving.simulators import Conditions, make_simulator
from paddock.driving.task.simulator import Simulator
from paddock.driving.task.state import EGO, Outcome
from paddock.runtime import heartbeat
from paddock.seeds import derive_seed
from paddock.store.steps import Step

Driver = Callable[[Simulator], np.ndarray]
Watcher = Callable[[Simulator], None]
RULE_BASED: dict[str, Driver] = {
    "expert": Simulator.expert_actions,
    "blind": Simulator.blind_actions,
}
BATCH = 64


class Trial(NamedTuple):
    stage: Stage
    route: int
    seed: int


def all_trials(stages: Sequence[Stage], seed: int, purpose: str = "evaluation") -> list[Trial]:
    return [
        Trial(stage, route, derive_seed(seed, f"{purpose} in {stage.town_name}", route))
        for stage in stages
        for route in range(len(stage.route_ids))
    ]


def trials_of(step: Step, seed: int | None = None) -> list[Trial]:
    """Every route of a step once, in traffic from the step's seed or from `seed`."""
    stages = [Stage.load(folder) for folder in step.after["routes"]]
    return all_trials(stages, step.settings["seed"] if seed is None else seed)


def conditions_of(step: Step) -> Conditions:
    """Those under which it scores a driver."""
    settings = step.settings
    traffic, car = (
        TrafficSettings.parse(settings["traffic"]),
        CarSettings.parse(settings.get("car", {})),
    )
    rules = settings.get("validation", settings).get("rules", "leaderboard_2.0")
    return Conditions(traffic, carla_of(step), car, rules)


def carla_of(step: Step) -> CarlaSettings | None:
    """None for a step on the embedded simulator."""
    return CarlaSettings.parse(step.settings["carla"]) if "carla" in step.settings else None


def batch_size(carla: CarlaSettings | None) -> int:
    """Trial `i` is driven in world `i % batch_size`."""
    return 1 if carla else BATCH


def run_trials(
    trials: Sequence[Trial],
    conditions: Conditions,
    driver: Driver,
    watch: Watcher = lambda _: None,
    skip: Container[int] = (),
) -> Iterator[dict[str, Any]]:
    """A leaderboard record for each trial as it ends, but for those whose index is in `skip`.

    `watch` is called as they begin, and after every step.
    """
    # Towns and files may number their routes alike. The leaderboard tells those apart by `rep`.
    repeats: defaultdict[str, Iterator[int]] = defaultdict(itertools.count)
    names = (trial.stage.route_ids[trial.route] for trial in trials)
    ids = [f"RouteScenario_{name}_rep{next(repeats[name])}" for name in names]
    size = batch_size(conditions.carla)
    for first in range(0, len(trials), size):
        # A trial keeps its row when others are skipped, so that the network gives the same bits.
        batch = trials[first : first + size]
        worlds = [world for world in range(len(batch)) if first + world not in skip]
        if not worlds:
            continue
        stages = [each.stage for each in batch]
        simulator = make_simulator(stages, conditions)
        cards = [Scorecard(conditions.scoring or "leaderboard_2.0") for _ in batch]
        for world, record in _run_batch(simulator, batch, cards, worlds, driver, watch):
            index, (stage, route, _) = first + world, batch[world]
            types = stage.types_along(route) if conditions.traffic.scenarios else []
            about = {"route_id": ids[index], "town_name": stage.town_name, "scenario_types": types}
            yield {"index": index, **about, **record}


def _run_batch(
    simulator: Simulator,
    trials: Sequence[Trial],
    cards: Sequence[Scorecard],
    worlds: list[int],
    driver: Driver,
    watch: Watcher,
) -> Iterator[tuple[int, dict[str, Any]]]:
    simulator.careful = heartbeat.has_predecessor()
    simulator.start({world: (trials[world].route, trials[world].seed) for world in worlds})
    episodes, egos = simulator.episodes, simulator.actors[:, EGO]
    spent_s = np.zeros(len(trials))
    unreported = np.isin(np.arange(len(trials)), worlds)
    while True:
        watch(simulator)
        running = episodes["outcome"] == Outcome.RUNNING.value
        for world in np.flatnonzero(unreported & ~running).tolist():
            junction_m = trials[world].stage.course.first_junction_m(trials[world].route)
            record = cards[world].close(episodes[world], egos[world], junction_m)
            record["meta"]["duration_system"] = round(spent_s[world], 3)
            yield world, record
        if not (unreported := running).any():
            return
        start_s, before_mps = time.perf_counter(), egos["speed_mps"].copy()
        simulator.step(driver(simulator))
        spent_s += running * (time.perf_counter() - start_s) / running.sum()
        heartbeat.report_progress(0)
        for world in np.flatnonzero(running & (episodes["events"] != 0)).tolist():
            cards[world].note_events(episodes[world], egos[world], before_mps[world])
