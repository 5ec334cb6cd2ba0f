"""A NoCrash-style suite (Codevilla et al., 2019): reach the goal in time, and hit nothing."""

import itertools
from collections.abc import Callable, Iterator, Sequence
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
from paddock.studies.imitation.rates import RECORDS_FILE, RECORDS_FORMAT
from paddock.studies.imitation.settings import EYE, SuiteSettings

Driver = Callable[[Drive], Control | None]
"""It gives None if its image was lost. The car then holds its last control."""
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


def trials_of(step: Step, seed: int | None = None) -> list[Trial]:
    """In traffic from the step's seed, or from `seed`."""
    suite = SuiteSettings.parse(step.settings["suite"] | ({} if seed is None else {"seed": seed}))
    towns = [Stage.load(folder) for folder in step.after["routes"]]
    return list(trials(suite, towns, step.settings["weathers"]))


def driver_of(step: Step) -> tuple[Driver, Rig]:
    settings = step.settings
    rig = Rig(None, settings["radius_m"], settings["top_speed_kmh"], carla_of(step))
    if name := settings.get("driver"):
        return {"expert": expert, "blind": blind}[name], rig
    from paddock.studies.imitation.policy import policy_of  # The others need no torch.

    cameras = CameraSettings.parse(settings["cameras"])
    policy = policy_of(step, cameras)

    def drive_by_camera(drive: Drive) -> Control | None:
        shot = drive.shoot()
        return policy.act(shot.images[EYE], drive.speed_mps, drive.direction) if shot else None

    return drive_by_camera, rig._replace(cameras=cameras)


def attempt(trial: Trial, driver: Driver, rig: Rig) -> dict[str, Any]:
    drive, control = Drive(trial.stage, trial.draw, rig), Control(0.0, 0.0, 1.0)
    while not drive.outcome:
        drive.step(control := driver(drive) or control)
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
    (driver, rig), wanted = driver_of(step), trials_of(step)
    store = RecordStore(step.folder, "drives", len(wanted))
    for index in store.missing():
        trial = wanted[index]
        store.add(index, record := attempt(trial, driver, rig))
        if record["outcome"] == CRASHED:
            name = trial.stage.route_name(trial.draw.route)
            warning = f"{name} keeps crashing the simulator. It counts as failed."
            heartbeat.announce("route_set_aside", route=name, warning=warning)
    records = store.read()
    write_versioned(step.folder / RECORDS_FILE, RECORDS_FORMAT, {"episodes": records})
    return Result(hash_json(records), files=[RECORDS_FILE])
