"""Each scenario, generated into a route file, read back, and driven."""

import dataclasses
import gzip
import json

import numpy as np
import pytest
from helpers import paddock
from xodr import road, write_routes, write_town

from paddock.driving.routes import files
from paddock.driving.routes.building import StageBuilder
from paddock.driving.routes.course import Script
from paddock.driving.routes.generator import RouteGenerator
from paddock.driving.routes.graph import LaneGraph
from paddock.driving.routes.sources import load_town
from paddock.driving.settings import TrafficSettings
from paddock.driving.sim.lights import clock_s, light_state
from paddock.driving.sim.simulator import EmbeddedSimulator
from paddock.driving.task.state import Event, Light, Outcome


@pytest.fixture(scope="module")
def generated(tmp_path_factory):
    graph, path = LaneGraph(load_town("Hazel", None)[0]), tmp_path_factory.mktemp("r") / "r.xml.gz"
    files.write_routes(path, RouteGenerator(graph, "Hazel").routes(range(150), 300, 0, 100))
    return graph, list(files.read_routes(path)), path


def test_generated_files_hold_every_kind_in_carls_form(generated):
    graph, routes, path = generated
    builder = StageBuilder(graph, "Hazel")
    builder.add(routes)
    stage = builder.build()
    assert stage.scenario_count == sum(len(route.scenarios) for route in routes) > 300
    assert not stage.unsupported_scenarios
    text = gzip.decompress(path.read_bytes()).decode()
    for script in Script:
        assert f'<scenario name="{script.name}_00" type="{script.name}"><trigger_point x=' in text
    plain = next(RouteGenerator(graph, "Hazel").routes([0], 300, 0))
    np.testing.assert_allclose(plain.positions["x"], routes[0].positions["x"], atol=0.06)


def drive(generated, script, driver, scenarios=True):
    """Routes with that one scenario and no other traffic. Yields the simulator after each step."""
    graph, routes, _ = generated
    builder = StageBuilder(graph, "Hazel")
    count = builder.add(
        dataclasses.replace(route, scenarios=own[:1])
        for route in routes
        if (own := [each for each in route.scenarios if each.get("type") == script.name])
    )
    traffic = TrafficSettings(vehicles=0, walkers=0, scenarios=scenarios)
    simulator = EmbeddedSimulator([builder.build()] * count, traffic, strict=False)
    simulator.start({world: (world, world) for world in range(count)})
    while (simulator.episodes["outcome"] == Outcome.RUNNING).any():
        simulator.step(driver(simulator))
        yield simulator
    assert (simulator.episodes["outcome"] == Outcome.COMPLETED).all()


def share_with(event, steps):
    return np.any([each.episodes["events"] & event for each in steps], axis=0).mean()


@pytest.mark.parametrize(
    ("script", "hit"),
    [
        (Script.HardBreakRoute, Event.HIT_VEHICLE),
        (Script.DynamicObjectCrossing, Event.HIT_WALKER),
        (Script.VehicleTurningRoute, Event.HIT_VEHICLE),
    ],
)
def test_a_hazard_catches_the_blind_driver_and_not_the_expert(generated, script, hit):
    assert share_with(hit, drive(generated, script, EmbeddedSimulator.blind_actions)) > 0.6
    assert share_with(hit, drive(generated, script, EmbeddedSimulator.expert_actions)) < 0.1
    assert share_with(hit, drive(generated, script, EmbeddedSimulator.blind_actions, False)) == 0


def test_the_lead_brakes_at_its_limit(generated):
    steps = drive(generated, Script.HardBreakRoute, EmbeddedSimulator.expert_actions)
    hardest = np.min([each.state.drivers["acceleration_mps2"].min(1) for each in steps], axis=0)
    assert np.mean(hardest == -8) > 0.8


def test_control_loss_pushes_the_ego_off_its_line_after_the_trigger(generated):
    pushed, calm = (
        [
            each.episodes.copy()
            for each in drive(generated, Script.ControlLoss, EmbeddedSimulator.blind_actions, runs)
        ]
        for runs in (True, False)
    )
    pushed, calm = (np.array(each[: min(len(pushed), len(calm))]) for each in (pushed, calm))
    shift_m = np.abs(pushed["offset_m"] - calm["offset_m"])
    assert (shift_m.max(0) > 0.1).all() and not shift_m[calm["progress_m"] < 29].any()


@pytest.mark.parametrize("script", list(Script)[-3:])
def test_rivals_enter_the_junction_while_the_ego_has_green(generated, script):
    met = set()
    for simulator in drive(generated, script, EmbeddedSimulator.expert_actions):
        state, stage = simulator.state, simulator.stages[0]
        scenarios = stage.course.scenarios[::2]
        inside = state.drivers["path"][:, :, 0] == scenarios["rival_lane"][:, None]
        for world in np.flatnonzero((inside & (state.actors["kind"][:, 1:4] > 0)).any(1)):
            now_s = clock_s(state.worlds[world], state.episodes[world])
            is_near = abs(state.episodes[world].progress_m - scenarios[world].scene_m) < 20
            if is_near and light_state(stage.town, scenarios[world].own_lane, now_s) == Light.GREEN:
                met.add(world)
    assert len(met) > 0.6 * len(scenarios)


def with_scenarios(folder, text):
    path = write_routes(folder, [(10, 1.75), (190, 1.75)])
    path.write_text(path.read_text().replace("</route>", f"<scenarios>{text}</scenarios></route>"))
    return paddock("map", write_town(folder, road()), "--routes", path, "--json")


def test_unsupported_and_misplaced_kinds_are_counted_and_reported(tmp_path):
    kinds = [("ControlLoss", 2), ("Accident", 2), ("Accident", 2), ("ControlLoss", 50)]
    text = "".join(
        f'<scenario type="{kind}"><trigger_point x="60" y="{y}" z="0" yaw="0"/></scenario>'
        for kind, y in [*kinds, ("SignalizedJunctionLeftTurn", 2)]
    )
    told = with_scenarios(tmp_path, text).stdout
    report = json.loads(told[told.index("{") : told.index("}") + 1])
    assert (report["scenarios"], report["scenarios_unsupported"]) == (5, 4)
    assert "2 Accident" in told and "1 ControlLoss (it does not fit" in told


def test_a_mistyped_scenario_names_its_file(tmp_path):
    text = '<scenario type="ControlLoss"><trigger_point x="6,5" y="1"/></scenario>'
    result = with_scenarios(tmp_path, text)
    assert result.returncode == 1 and "routes.xml" in result.stdout and '"6,5"' in result.stdout
