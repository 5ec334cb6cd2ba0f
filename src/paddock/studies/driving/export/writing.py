"""Write the folder that the leaderboard's evaluator takes as an agent."""

import json
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from paddock.algos.agent import Agent
from paddock.config.calls import Call
from paddock.driving.settings import VECTORS, CarModel, TaskSettings
from paddock.errors import InputError
from paddock.files import copy_file, hash_file, hash_json, write_versioned
from paddock.store import dependencies
from paddock.store.recorder import PACKAGE
from paddock.store.sources import given_checkpoint, keep_given_checkpoints
from paddock.store.steps import Result, Step
from paddock.training.checkpoints import hash_weights, save_checkpoint

POLICY_FILE, POLICY_FORMAT, MODEL_FILE = "policy.json", 1, "model.pth"
_COPIED = {
    "agent.py": Path(__file__).with_name("agent.py"),
    "paddock_readings.py": PACKAGE / "driving/carla/readings.py",
}


class Policy(BaseModel):
    """What an exported agent needs beside its weights."""

    task: dict[str, Any]
    car: CarModel
    encoder: str | None
    learner: str | None
    python: str
    """One with paddock, which the evaluator's own cannot have."""
    repository: Path
    """Where the user's own code is, if the policy has any."""


def write_agent(
    folder: Path,
    agent: Agent,
    task: Mapping[str, Any],
    encoder: str | None = None,
    learner: str | None = None,
) -> list[Path]:
    policy = Policy(
        task={key: task[key] for key in ("observation", "birds_eye") if key in task},
        car=agent.trained_on.get("car", "generic"),  # type: ignore[arg-type]
        encoder=encoder,
        learner=learner,
        python=sys.executable,
        repository=Path.cwd(),
    )
    save_checkpoint(folder / MODEL_FILE, {"agent": agent.export()})
    write_versioned(folder / POLICY_FILE, POLICY_FORMAT, policy.model_dump(mode="json"))
    for name, source in _COPIED.items():
        copy_file(source, folder / name)
    return [folder / name for name in (*_COPIED, POLICY_FILE, MODEL_FILE)]


def export(step: Step) -> Result:
    """The model that a leaderboard experiment names."""
    keep_given_checkpoints(step)
    path = given_checkpoint(step, "model")
    assert path
    if step.after.get("model"):
        [training] = step.earlier("model")
        if not (training.kind == "train" and "traffic" in training.settings):
            raise InputError("Setting 'agent.model': that is no driving experiment. Name one.")
        algo, task = training.settings["algo"], training.settings["task"]
        encoder = algo["network"]["encoder"]
        learner = algo["name"] if ":" in algo["name"] else None
        code = encoder and Call.model_validate(encoder).name, learner
    else:
        task, code = _task_of(step.files["model"][0], Agent.load(path)), (None, None)
    agent = Agent.load(path, *code)
    files = write_agent(step.folder / "agent", agent, task, *code)
    copies = list(_COPIED.values())
    dependencies.note_files(step, copies)
    digest = hash_json([hash_weights(agent.state_dict()), task, *map(hash_file, copies)])
    return Result(digest, files=[str(each.relative_to(step.folder)) for each in files])


def _task_of(path: Path, agent: Agent) -> dict[str, Any]:
    """No file may choose what code is run, so only a built-in observation is taken from it."""
    if (observation := agent.trained_on.get("observation")) not in (*VECTORS, "birds_eye"):
        raise InputError(
            f"Setting 'agent.model': {path} records no driving observation of paddock's own. "
            "Name its experiment instead, or export that and set agent.file."
        )
    view = json.loads(agent.trained_on.get("view", "{}"))
    return TaskSettings.parse({"observation": observation, "birds_eye": view}).plain()
