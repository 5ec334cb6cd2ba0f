"""The process in which a group of bodies live, one after another: each learns, and is scored."""

import shutil
import statistics
from pathlib import Path

from paddock.algos.choice import parse_algo
from paddock.algos.runner import Runner
from paddock.algos.training import Training
from paddock.envs.pool import Pool
from paddock.envs.settings import ChunkSpec
from paddock.files import (
    atomic_write,
    copy_file,
    hash_json,
    remove_partial_files,
    save_png,
)
from paddock.runtime import heartbeat
from paddock.store.dependencies import inherit_record
from paddock.store.steps import Result, Step, steps_on_disk
from paddock.studies.morphology.bodies.mjcf import standalone_xml
from paddock.studies.morphology.episodes import env_arguments, evaluate, seed_of
from paddock.studies.morphology.pictures.portraits import portrait
from paddock.studies.morphology.records import (
    OF_A_FAILURE,
    OF_A_LIFE,
    Birth,
    file_of,
    load,
    read_births,
    store,
)
from paddock.studies.morphology.worlds.vector_env import BlowUp, BodyVectorEnv
from paddock.training.checkpoints import hash_weights, save_checkpoint
from paddock.training.history import History, recent_mean
from paddock.training.loop import train
from paddock.training.ranks import Ranks
from paddock.training.trainer import Position, Report

# The paper averages the last 10 training episodes, over the last 100 of its 1,220 updates.
_RECENT_EPISODES, _LAST_SHARE = 10, 100 / 1220


def live(step: Step) -> Result:
    births, files = read_births(step.after["bodies"][0])[slice(*step.settings["places"])], []
    for folder in step.folder.glob("*/"):
        remove_partial_files(folder)
    for index, birth in enumerate(births):
        if not _files_if_over(step, birth):
            _take_from_twin(step, birth)
        if not _files_if_over(step, birth):
            _live_one(step, birth, index, len(births))
        shutil.rmtree(_checkpoints_of(step, birth), ignore_errors=True)
        files.append(_files_if_over(step, birth))
    outcomes = [load(step.folder / own[-1]) for own in files]
    return Result(hash_json(outcomes), files=[name for own in files for name in own])


def _take_from_twin(step: Step, birth: Birth) -> None:
    """If this very body has had this very life in a step that may be continued."""
    for twin in steps_on_disk(step.may_continue):
        names = _files_if_over(twin, birth)
        if names and Birth.read(twin.folder, birth.id) == birth:
            inherit_record(step, twin)
            for name in names:
                copy_file(twin.folder / name, step.folder / name)
            return


def _live_one(step: Step, birth: Birth, index: int, group_size: int) -> None:
    def path(kind: str) -> Path:
        return step.folder / file_of(kind, birth.id)

    path("metadata").unlink(missing_ok=True)  # This file marks the others as complete.
    with atomic_write(path("xml")) as file:
        file.write(standalone_xml(birth.genome).encode())
    store(path("unimal_init"), birth.plain())
    save_png(portrait(birth.genome), path("images"))

    known = {**birth.without_genome(), "world": step.settings["world"]}
    known["limbs"] = birth.genome.limb_count
    try:
        runner = runner_for(step, birth)
        training = _Lifetime(runner, birth, index, group_size)
        checkpoints = _checkpoints_of(step, birth)
        train(training, step.folder, step.site, logged_settings=None, checkpoint_folder=checkpoints)
        by_episode = evaluate(step, birth, runner.agent.eval())
    except BlowUp as error:
        store(path("error_metadata"), known | {"error": str(error)})
        warning = f"Body {birth.id} has failed. {error}"
        heartbeat.announce("body_failed", body=birth.id, warning=warning)
        return

    save_checkpoint(path("models"), {"agent": runner.agent.export(), "samples": training.samples})
    curves = _curves(training.history)
    store(path("rewards"), curves)
    measures = {"fitness": by_episode["task"], **by_episode}
    measures["return"] = measures.pop("task") - by_episode["control_cost"]
    store(
        path("metadata"),
        known
        | {key: round(float(values.mean()), 3) for key, values in measures.items()}
        | {
            "training_fitness": training_fitness(curves["task"]),
            "episode_fitness": by_episode["task"].round(3).tolist(),
            "weights": hash_weights(runner.agent.state_dict()),
        },
    )


class _Lifetime(Training):
    """Reports the whole group's progress, since restarts go on only while progress rises."""

    def __init__(self, runner: Runner, birth: Birth, index: int, group_size: int) -> None:
        super().__init__(runner)
        self._birth, self._index, self._group_size = birth, index, group_size

    def position(self) -> Position:
        own = super().position()
        done = self._index * own.total + own.done
        return own._replace(done=done, total=self._group_size * own.total)

    def is_finished(self) -> bool:
        return self.samples >= self._runner.total_samples

    def advance(self) -> Report:
        return super().advance()._replace(note=f"body {self._birth.id}")


def runner_for(step: Step, birth: Birth) -> Runner:
    arguments = env_arguments(step, birth, step.settings["lifetime"]["envs"])
    pool = Pool.in_process(
        [ChunkSpec(factory=f"{BodyVectorEnv.__module__}:BodyVectorEnv", arguments=arguments)]
    )
    return Runner(pool, parse_algo(step.settings["algo"]), seed_of(step, birth), Ranks())


def training_fitness(curve: list[float | None]) -> float | None:
    """The paper's fitness. There is none if no training episode has ended."""
    last = [each for each in curve[-max(round(_LAST_SHARE * len(curve)), 1) :] if each is not None]
    return round(statistics.fmean(last), 3) if last else None


def _curves(history: History) -> dict[str, list]:
    """After each update, means over the latest training episodes."""
    curves: dict[str, list] = {"samples": [row["samples"] for row in history]}
    for key in ("task", "control_cost", "return", "length"):
        ends = range(1, len(history) + 1)
        means = (recent_mean(history[:end], f"episode/{key}", _RECENT_EPISODES) for end in ends)
        curves[key] = [mean and round(mean, 3) for mean in means]
    return curves


def _checkpoints_of(step: Step, birth: Birth) -> Path:
    return step.folder / f"learning_{birth.id}"


def _files_if_over(step: Step, birth: Birth) -> list[str]:
    for kinds in (OF_A_LIFE, OF_A_FAILURE):
        names = [file_of(kind, birth.id) for kind in kinds]
        if all((step.folder / name).exists() for name in names):
            return names
    return []
