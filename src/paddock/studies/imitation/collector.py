"""A collector's process: drive and record the episodes of its range that are missing."""

import functools
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from paddock.driving.routes.stage import Stage
from paddock.driving.task.state import STANDING_MPS, STEP_S
from paddock.driving.trials import carla_of
from paddock.errors import PaddockError
from paddock.runtime import heartbeat
from paddock.runtime.progress import ProgressMeter
from paddock.seeds import stream
from paddock.store.steps import Result, Step
from paddock.studies.imitation.controls import Control
from paddock.studies.imitation.drive import CRASHED, SUCCESS, Draw, Drive, Rig
from paddock.studies.imitation.kinds import Collecting, episodes_folder
from paddock.studies.imitation.layout import episode_path
from paddock.studies.imitation.lockstep import Episode, in_lockstep
from paddock.studies.imitation.measurements import measure
from paddock.studies.imitation.noise import Noise, gaussian_noise, triangular_noise
from paddock.studies.imitation.settings import DatasetSettings
from paddock.studies.imitation.writer import EpisodeLocks, EpisodeWriter

if TYPE_CHECKING:
    from paddock.studies.imitation.policy import Ensemble

# Past these, a policy's further frames would all teach the same, or something absurd.
_ASTRAY_M, _STALLED_S = 4.0, 5.0


class Collector:
    def __init__(
        self, stage: Stage, recipe: dict[str, Any], rig: Rig, policy: "Ensemble | None"
    ) -> None:
        self._stage, self._rig, self._policy = stage, rig, policy
        self._seed, self._mode = recipe["seed"], recipe["mode"]
        self._dataset = DatasetSettings.parse(recipe["dataset"])

    def collect(
        self, folder: Path, numbers: Sequence[int], redraws: int, *, packed: bool = False
    ) -> Iterator[int]:
        """Yields each of the `numbers` once its episode is there, whoever has written it."""

        def unless_taken(number: int, waits: bool) -> Episode[bool]:
            with locks.holding(number, waits) as is_ours:
                if is_ours and not episode_path(folder, number).exists():
                    yield from self._episode(folder, number, redraws, packed)
                return is_ours

        drive = functools.partial(in_lockstep, policy=self._policy, batch_size=self._rig.batch_size)
        with EpisodeLocks(folder) as locks:
            taken = []
            for number, is_done in drive({each: unless_taken(each, False) for each in numbers}):
                if is_done:
                    yield number
                else:
                    taken.append(number)
            # It holds no other episode while it waits, or two runs could wait for each other.
            for number in taken:
                yield from dict(drive({number: unless_taken(number, True)}))

    def _episode(self, folder: Path, number: int, redraws: int, packed: bool) -> Episode[None]:
        """It depends only on its number and the seed, as do its redraws."""
        failures: list[str] = []
        while len(failures) <= redraws:
            rng = stream(self._seed, "episode", number, len(failures))
            draw = self._draw(rng)
            with EpisodeWriter(folder, number, packed=packed) as writer:
                drive = Drive(self._stage, draw, self._rig)
                outcome, dropped = yield from self._record(drive, self._noise(rng), writer)
                is_kept = outcome == SUCCESS if self._mode == "expert" else outcome != CRASHED
                if is_kept:
                    facts = {
                        "outcome": outcome,
                        "failed_draws": failures,
                        "dropped_frames": dropped,
                    }
                    writer.finish(self._metadata(draw, drive) | facts)
                    return
            failures.append(outcome)
            heartbeat.announce("redrawn", episode=number, outcome=outcome)
        counts = ", ".join(f"{count} {name}" for name, count in Counter(failures).most_common())
        raise PaddockError(
            f"Episode {number} failed in every draw: {counts}. Raise collection.redraws, or ask "
            "for less traffic or noise, or for shorter routes."
        )

    def _draw(self, rng: np.random.Generator) -> Draw:
        dataset = self._dataset
        return Draw(
            route=int(rng.integers(len(self._stage.route_ids))),
            weather=int(rng.choice(dataset.weathers)),
            vehicles=int(rng.integers(dataset.vehicles[0], dataset.vehicles[1] + 1)),
            walkers=int(rng.integers(dataset.walkers[0], dataset.walkers[1] + 1)),
            seed=int(rng.integers(2**31)),
        )

    def _noise(self, rng: np.random.Generator) -> Noise:
        if self._mode == "dart" and self._policy:
            return gaussian_noise(self._policy.error_covariance, rng)
        return triangular_noise(self._dataset, rng)

    def _record(
        self, drive: Drive, noise: Noise, writer: EpisodeWriter
    ) -> Episode[tuple[str, int]]:
        """Returns the outcome, and how many frames were lost for want of an image."""
        policy_drives = self._mode == "dagger"
        own, dropped, stalled_s = None, 0, 0.0
        while not drive.outcome:
            is_recorded = drive.steps % self._dataset.record_every == 0
            shot = drive.shoot() if is_recorded or policy_drives else None
            if shot and self._policy:  # Without an image it holds its control.
                own = yield drive.observation(shot)
            advice = drive.advice()
            expert = Control.of_action(advice.steer, advice.pedal)
            applied = own if own and policy_drives else noise(expert, drive.speed_mps)
            if is_recorded and shot:
                writer.add(measure(drive, shot.frame, advice, own, applied), shot.images)
            dropped += is_recorded and not shot
            drive.step(applied)
            if policy_drives and not drive.outcome:
                stalls = drive.speed_mps < STANDING_MPS and expert.throttle > 0
                stalled_s = stalled_s + STEP_S if stalls else 0.0
                if stalled_s > _STALLED_S or abs(drive.episode["offset_m"]) > _ASTRAY_M:
                    return "stalled" if stalls else "off_route", dropped
        return drive.outcome, dropped

    def _metadata(self, draw: Draw, drive: Drive) -> dict[str, Any]:
        start_pose, end_pose = drive.waypoints["point"][[0, -1]].tolist()
        return {
            "number_of_vehicles": draw.vehicles,
            "number_of_pedestrian": draw.walkers,
            "seeds_vehicles": draw.seed,
            "seeds_pedestrians": draw.seed,
            "weather": draw.weather,
            "start_pose": start_pose,
            "end_pose": end_pose,
            "town": self._stage.town_name,
            "route": self._stage.route_ids[draw.route],
            "mode": self._mode,
            "duration_s": round(drive.steps * STEP_S, 1),
        }


def collect(step: Step) -> Result:
    folder, numbers = episodes_folder(step), range(*step.settings["episodes"])
    dataset, policy = DatasetSettings.parse(step.settings["dataset"]), None
    if step.after["policy"] or step.files:
        from paddock.studies.imitation.policy import policy_of  # An expert alone needs no torch.

        policy = policy_of(step, dataset.cameras)
    batch_size = step.settings.get("batch_size", 1)
    rig = Rig(dataset.cameras, dataset.radius_m, dataset.top_speed_kmh, carla_of(step), batch_size)
    collector = Collector(Stage.load(step.after["routes"][0]), step.settings, rig, policy)

    missing = [number for number in numbers if not episode_path(folder, number).exists()]
    done = len(numbers) - len(missing)
    meter = ProgressMeter(step.folder, done, len(numbers), "episodes")
    redraws = step.details_as(Collecting).redraws
    for _ in collector.collect(folder, missing, redraws, packed=step.site.pack_episodes):
        heartbeat.report_progress(done := done + 1)
        meter.report(done)
    return Result(digest="")
