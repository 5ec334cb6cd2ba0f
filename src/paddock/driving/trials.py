"""Drive routes under the leaderboard's rules, and score them."""

import itertools
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from paddock.driving.routes.stage import Stage
from paddock.driving.scoring import Scorecard, leaderboard_file
from paddock.driving.settings import TrafficSettings
from paddock.driving.sim.simulator import Simulator
from paddock.driving.task.state import EGO, Outcome
from paddock.experiment.files import hash_json, write_json
from paddock.experiment.seeds import derive_seed
from paddock.experiment.steps import Result, Step

Driver = Callable[[Simulator], np.ndarray]
RULE_BASED: dict[str, Driver] = {
    "expert": Simulator.expert_actions,
    "blind": Simulator.blind_actions,
}
BATCH = 64


class Trial(NamedTuple):
    stage: Stage
    route: int
    seed: int


def all_trials(stages: Sequence[Stage], seed: int) -> list[Trial]:
    return [
        Trial(stage, route, derive_seed(seed, f"evaluation in {stage.town_name}", route))
        for stage in stages
        for route in range(len(stage.route_ids))
    ]


def trials_of(step: Step, seed: int | None = None) -> list[Trial]:
    """Every route of a step once, in traffic from the step's seed or from `seed`."""
    stages = [Stage.load(folder) for folder in step.after["routes"]]
    return all_trials(stages, step.settings["seed"] if seed is None else seed)


def score_driver(step: Step, driver: Driver, prefix: str = "") -> Result:
    """Run all of a step's trials, and write their records to `<prefix>records.json`."""
    records = run_trials(trials_of(step), TrafficSettings.parse(step.settings["traffic"]), driver)
    content, name = leaderboard_file(records), f"{prefix}records.json"
    write_json(step.folder / name, content)
    overall = content["_checkpoint"]["global_record"]
    metrics = {
        "driving_score": overall["scores_mean"]["score_composed"],
        "route_completion": overall["scores_mean"]["score_route"],
        "infraction_penalty": overall["scores_mean"]["score_penalty"],
        "routes": len(records),
        "routes_failed": len(overall["meta"]["exceptions"]),
        "route_length_m": round(overall["meta"]["total_length"] / len(records), 1),
        **{f"{key}_per_km": rate for key, rate in overall["infractions"].items()},
    }
    digest = hash_json([[record["scores"], record["infractions"]] for record in records])
    return Result(digest, metrics, [name])


def run_trials(
    trials: Sequence[Trial],
    traffic: TrafficSettings,
    driver: Driver,
    watch: Callable[[Simulator], None] = lambda _: None,
) -> list[dict[str, Any]]:
    """One leaderboard record per trial. `watch` is called before every step."""
    batches = (trials[first : first + BATCH] for first in range(0, len(trials), BATCH))
    records = itertools.chain(*(_run_batch(batch, traffic, driver, watch) for batch in batches))
    # Towns and files may number their routes alike. The leaderboard tells those apart by `rep`.
    repeats: defaultdict[str, Iterator[int]] = defaultdict(itertools.count)
    ids = (trial.stage.route_ids[trial.route] for trial in trials)
    return [
        {"index": index, "route_id": f"RouteScenario_{name}_rep{next(repeats[name])}", **record}
        for index, (name, record) in enumerate(zip(ids, records, strict=True))
    ]


def _run_batch(
    trials: Sequence[Trial],
    traffic: TrafficSettings,
    driver: Driver,
    watch: Callable[[Simulator], None],
) -> list[dict[str, Any]]:
    simulator = Simulator([trial.stage for trial in trials], traffic, strict=False)
    simulator.start({world: (trial.route, trial.seed) for world, trial in enumerate(trials)})
    episodes, egos = simulator.episodes, simulator.state.actors[:, EGO]
    cards = [Scorecard() for _ in trials]
    spent_s = np.zeros(len(trials))
    while (running := episodes["outcome"] == Outcome.RUNNING).any():
        watch(simulator)
        start_s = time.perf_counter()
        simulator.step(driver(simulator))
        spent_s += running * (time.perf_counter() - start_s) / running.sum()
        for world in np.flatnonzero(running & (episodes["events"] != 0)).tolist():
            cards[world].note_events(episodes[world], egos[world])

    records = []
    for world, trial in enumerate(trials):
        record = cards[world].close(episodes[world], egos[world])
        record["meta"]["duration_system"] = round(spent_s[world], 3)
        records.append({"town_name": trial.stage.town_name, **record})
    return records
