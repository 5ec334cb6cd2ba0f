"""A policy from the embedded simulator as a leaderboard agent."""

import numpy as np
from helpers import alone, build, paddock, read
from leaderboard_helpers import records_of, route_xml, write_experiment

from paddock.driving.carla import readings
from paddock.driving.observers import Observer
from paddock.driving.routes.sources import random_stage
from paddock.driving.scene import Scene
from paddock.driving.settings import CarSettings, TaskSettings, TrafficSettings
from paddock.driving.sim.lights import clock_s, yellow_left_s
from paddock.driving.simulators import Conditions, make_embedded
from paddock.driving.task.simulator import blank_lights
from paddock.driving.task.state import Lamp, Light
from paddock.studies.driving.export.serving import ReportedWorld


def test_it_sees_what_the_embedded_policy_saw():
    stage = random_stage("Alder", routes=1, length_m=400)
    conditions = Conditions(TrafficSettings(vehicles=20, walkers=5), car=CarSettings(model="mkz"))
    embedded, town = make_embedded([stage], conditions), stage.town
    lanes = blank_lights(town, embedded.rules)["lane"]
    starts = town.points[town.lanes["first_point"][lanes]]
    poses = [[(e["x"], e["y"], np.degrees(np.arctan2(e["sin"], e["cos"])))] for e in starts]
    reported, task = (
        ReportedWorld(stage, conditions, poses),
        TaskSettings(observation="wide_vector"),
    )
    observe, states = Observer(task, stage, conditions), set()
    world, actions = embedded.state.worlds[0], None
    embedded.start({0: (0, 0)})
    for _ in range(700):
        now_s = clock_s(world, embedded.episodes[0])
        lights = [
            (embedded.light_of(0, e), yellow_left_s(world, town.lanes[e], now_s)) for e in lanes
        ]
        actors = embedded.actors[0][embedded.actors[0]["kind"] > 0].tolist()
        reported.report = {"actors": actors, "lights": lights, "gear": 1}
        reported.start({0: (0, 0)}) if actions is None else reported.step(actions)
        theirs, ours = (observe(Scene(each, task.birds_eye)) for each in (embedded, reported))
        np.testing.assert_allclose(ours["scene"], theirs["scene"], atol=1e-4)
        states.add(int(embedded.episodes[0]["light_ahead"]))
        embedded.step(actions := embedded.expert_actions())
    assert embedded.episodes[0]["passed_m"] > 50 and Light.RED in states


def test_the_copied_readings_use_paddocks_numbers():
    assert sorted(readings._LAMPS) == sorted(Lamp)
    assert {str(key).upper(): each for key, each in readings._LIGHTS.items()} == {
        each.name: each for each in (Light.YELLOW, Light.RED)
    }


def test_an_experiment_is_exported_and_drives_at_half_the_evaluators_rate(smoke, tmp_path):
    repository = alone(smoke, "PPO_smoke", tmp_path / "my repository")
    agent = {"file": None, "config": "", "model": "PPO_smoke", "track": "MAP"}
    write_experiment(repository, route_xml("0", ticks=40), agent=agent)
    assert "Rule: train" not in build(repository, "Mine")
    assert records_of(repository)[0]["status"] == "Failed - Agent timed out"
    [log] = repository.glob("results/Mine/steps/route-*/logs/evaluator.log")
    controls = [line for line in log.read_text().splitlines() if line.startswith("control")]
    assert controls[::2] == controls[1::2] and len(set(controls)) > 10

    export = "export", "PPO_smoke", "--format", "leaderboard", "--output"
    assert "must name a new folder" in paddock(*export, "config", folder=repository).stdout
    assert paddock(*export, "agent", folder=repository).returncode == 0
    [made] = repository.glob("results/Mine/steps/export-*/agent")
    assert read(repository / "agent/policy.json") == read(made / "policy.json")
