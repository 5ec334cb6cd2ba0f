"""The process in which an exported policy runs. It answers each of its agent's lines of JSON.

The agent's readings go through the same kernels as the embedded simulator's state does.
"""

import json
import os
import sys
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch

from paddock.algos.agent import Agent
from paddock.driving.carla.lights import Lights
from paddock.driving.carla.mirrored import MirroredSimulator
from paddock.driving.maps.reader import read_town
from paddock.driving.maps.town import Command
from paddock.driving.observers import ACTION_SPACE, Observer
from paddock.driving.routes.building import StageBuilder
from paddock.driving.routes.files import POSITION, Route
from paddock.driving.routes.graph import LaneGraph
from paddock.driving.routes.sources import planned
from paddock.driving.routes.stage import Stage
from paddock.driving.settings import CarSettings, TaskSettings, TrafficSettings
from paddock.driving.simulators import Conditions, rules_of
from paddock.driving.task.state import Outcome
from paddock.files import read_versioned
from paddock.studies.driving.export.writing import MODEL_FILE, POLICY_FILE, POLICY_FORMAT, Policy
from paddock.studies.driving.policies import agent_driver

_MOST_ACTORS = 200


class ReportedWorld(MirroredSimulator):
    """The evaluator's world, as of the agent's latest `report`."""

    def __init__(self, stage: Stage, conditions: Conditions, lights: Any) -> None:
        super().__init__(stage, conditions.traffic, rules_of([stage], conditions))
        self._lights = Lights(lights, stage.town, self._records.lights)
        self.report: Mapping[str, Any] = {}
        if odd := self._lights.disagreement:
            print(f"Warning: in {stage.town_name}, {odd}. The policy is shown green there.")

    def _start(self, episodes: dict[int, tuple[int, int]]) -> None:
        self._enter_route(*episodes[0])
        self._read_report()
        self._records.take_stock(True, 0.0)

    def _step(self, actions: np.ndarray, worlds: np.ndarray) -> None:
        self._note_action(*actions[0].clip(-1, 1).tolist())
        self._read_report()
        self._records.take_stock(False, self._note_motion())
        self.episodes["outcome"] = Outcome.RUNNING  # Only the evaluator ends the route.

    def _read_report(self) -> None:
        actors = self.actors[0]
        rows = list(map(tuple, self.report["actors"][: len(actors)]))
        actors.view(np.uint8)[:] = 0
        actors[: len(rows)] = rows
        self._lights.show(self.report["lights"])
        self.gears[0] = self.report["gear"]


def _stage_of(start: Mapping[str, Any]) -> Stage:
    with tempfile.TemporaryDirectory() as folder:
        (file := Path(folder, "town.xodr")).write_text(start["opendrive"], encoding="utf-8")
        graph = LaneGraph(read_town(file)[0])
    positions = np.array(list(map(tuple, start["route"])), POSITION)
    positions["command"][positions["command"] < min(Command)] = Command.FOLLOW
    builder = StageBuilder(graph, start["town"])
    builder.add([planned(graph, Route("0", start["town"], positions))])
    return builder.build()


def serve(folder: Path) -> None:
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # Whatever else prints must not be taken for an answer.
    torch.set_num_threads(1)
    policy = Policy(**read_versioned(folder / POLICY_FILE, POLICY_FORMAT))
    sys.path.append(str(policy.repository))
    start, task = json.loads(sys.stdin.readline()), TaskSettings.parse(policy.task)
    stage, traffic = _stage_of(start), TrafficSettings(vehicles=_MOST_ACTORS, walkers=0)
    conditions = Conditions(traffic, car=CarSettings(model=policy.car))
    world, observe = (
        ReportedWorld(stage, conditions, start["lights"]),
        Observer(task, stage, conditions),
    )
    agent = Agent.load(folder / MODEL_FILE, policy.encoder, policy.learner)
    agent.require_spaces(folder / MODEL_FILE, observe.space, ACTION_SPACE)
    drive, actions = agent_driver(agent, observe, task), None
    print("null", file=answers, flush=True)

    for world.report in map(json.loads, sys.stdin):
        if actions is None:
            world.start({0: (0, 0)})
        else:
            world.step(actions)
        steer, pedal = (actions := drive(world))[0].tolist()
        print(
            json.dumps([world.raw_steer(steer, start["locks_deg"]), pedal]),
            file=answers,
            flush=True,
        )


if __name__ == "__main__":
    serve(Path(sys.argv[1]))
