"""A NoCrash-style suite (Codevilla et al., 2019): reach the goal in time, and hit nothing."""

import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

from paddock.driving.cameras.settings import CameraSettings
from paddock.driving.cameras.weather import WEATHERS
from paddock.driving.routes.stage import Stage
from paddock.driving.task.state import STEP_S
from paddock.driving.trials import carla_of
from paddock.files import hash_json, write_versioned
from paddock.runtime import heartbeat
from paddock.runtime.records import RecordStore
from paddock.seeds import derive_seed
from paddock.store.steps import Result, Step
from paddock.studies.imitation.controls import Control
from paddock.studies.imitation.drive import CRASHED, SUCCESS, Draw, Drive, Rig
from paddock.studies.imitation.lockstep import Episode, in_lockstep
from paddock.studies.imitation.rates import RECORDS_FILE, RECORDS_FORMAT
from paddock.studies.imitation.settings import SuiteSettings

Driver = Callable[[Drive], Control]
Watcher = Callable[[int, Drive], None]
"""It is given a trial's index and its drive, before every step."""
VEHICLES_AND_WALKERS = {"empty": (0, 0), "regular": (20, 50), "dense": (100, 250)}


class Trial(NamedTuple):
    condition: str
    density: str
    stage: Stage
    draw: Draw


def trials(
    suite: SuiteSettings, towns: Sequence[Stage], weathers: Sequence[int]
) -> Iterator[Trial]:
    """`towns` are the training town and any new one, and `weathers` those of training."""
    new_weathers = [each for each in WEATHERS if each not in weathers]
    for condition, density in itertools.product(suite.conditions, suite.densities):
        stage = towns[-1 if "town" in condition else 0]
        choice = new_weathers if "weather" in condition else weathers
        each = min(suite.weathers_per_route or len(choice), len(choice))
        for route, turn in itertools.product(range(len(stage.route_ids)), range(each)):
            weather = choice[(route * each + turn) % len(choice)]
            seed = derive_seed(suite.seed, f"NoCrash in {stage.town_name}", route, weather)
            draw = Draw(route, weather, *VEHICLES_AND_WALKERS[density], seed)
            yield Trial(condition, density, stage, draw)


def expert(drive: Drive) -> Control:
    advice = drive.advice()
    return Control.of_action(advice.steer, advice.pedal)


def blind(drive: Drive) -> Control:
    """It has the expert's top speed. Any faster, it would hit more and flatter the policies."""
    [[steer, pedal]] = drive.simulator.blind_actions()
    return Control.of_action(steer, min(pedal, drive.top_mps - drive.speed_mps))


_RULE_BASED = {"expert": expert, "blind": blind}


def trials_of(step: Step, seed: int | None = None) -> list[Trial]:
    """In traffic from the step's seed, or from `seed`."""
    suite = SuiteSettings.parse(step.settings["suite"] | ({} if seed is None else {"seed": seed}))
    towns = [Stage.load(folder) for folder in step.after["routes"]]
    return list(trials(suite, towns, step.settings["weathers"]))


def drive_all(
    step: Step, wanted: Mapping[int, Trial], watch: Watcher = lambda *_: None
) -> Iterator[tuple[int, dict[str, Any]]]:
    """The index and record of each of the step's `wanted` trials, as it ends."""
    settings, policy = step.settings, None
    rig = Rig(None, settings["radius_m"], settings["top_speed_kmh"], carla_of(step))
    if not (driver := _RULE_BASED.get(settings.get("driver", ""))):
        from paddock.studies.imitation.policy import policy_of  # The others need no torch.

        cameras = CameraSettings.parse(settings["cameras"])
        policy = policy_of(step, cameras)
        rig = rig._replace(cameras=cameras, batch_size=settings.get("batch_size", 1))
    episodes = {i: attempt(each, driver, rig, partial(watch, i)) for i, each in wanted.items()}
    return in_lockstep(episodes, policy, rig.batch_size)


def attempt(
    trial: Trial, driver: Driver | None, rig: Rig, watch: Callable[[Drive], None] = lambda _: None
) -> Episode[dict[str, Any]]:
    """With no `driver`, the policy drives. If an image is lost, the car holds its last control."""
    drive, control = Drive(trial.stage, trial.draw, rig), Control(0.0, 0.0, 1.0)
    while not drive.outcome:
        watch(drive)
        if driver:
            control = driver(drive)
        elif shot := drive.shoot():
            control = yield drive.observation(shot)
        drive.step(control)
    return {
        "condition": trial.condition,
        "density": trial.density,
        "town": trial.stage.town_name,
        "route": trial.stage.route_ids[trial.draw.route],
        "weather": trial.draw.weather,
        "success": drive.outcome == SUCCESS,
        "outcome": drive.outcome,
        "passed_m": int(drive.episode["passed_m"]),
        "duration_s": round(drive.steps * STEP_S, 1),
        "red_lights": drive.red_lights,
    }


def score(step: Step) -> Result:
    wanted = trials_of(step)
    store = RecordStore(step.folder, "drives", len(wanted))
    for index, record in drive_all(step, {index: wanted[index] for index in store.missing()}):
        trial = wanted[index]
        store.add(index, record)
        if record["outcome"] == CRASHED:
            name = trial.stage.route_name(trial.draw.route)
            warning = f"{name} keeps crashing the simulator. It counts as failed."
            heartbeat.announce("route_set_aside", route=name, warning=warning)
    records = store.read()
    write_versioned(step.folder / RECORDS_FILE, RECORDS_FORMAT, {"episodes": records})
    return Result(hash_json(records), files=[RECORDS_FILE])
