"""Every type of scenario is a hazard to a driver that ignores it, and the expert survives it."""

import dataclasses
import gzip
from xml.etree.ElementTree import Element

import gymnasium as gym
import numpy as np
import pytest
from scenario_routes import ALONE, LEADERBOARD, TRAFFIC, generated, stage_with

from paddock.driving.env import DrivingVectorEnv
from paddock.driving.routes import files
from paddock.driving.routes.building import StageBuilder
from paddock.driving.routes.generator import RouteGenerator
from paddock.driving.routes.scenarios.catalogue import TYPES
from paddock.driving.routes.scenarios.names import ABILITIES, USUAL
from paddock.driving.simulators import make_embedded
from paddock.driving.success import success_rate
from paddock.driving.task.simulator import Simulator
from paddock.driving.task.state import EGO, Light, Outcome
from paddock.driving.trials import Trial, all_trials, run_trials

pytestmark = pytest.mark.xdist_group("scenarios")  # They share the generated routes.
SPAWN_NOTHING = {
    *("ControlLoss", "HardBreakRoute", "PriorityAtJunction", "T_Junction", "SequentialLaneChange"),
    *(each for each in TYPES if each.startswith("Vanilla")),
}


def rate(name, driver, conditions=ALONE):
    """Over each of its routes in three kinds of traffic."""
    trials = [each for seed in range(3) for each in all_trials([stage_with(name)], seed)]
    return success_rate(
        list(run_trials(trials, conditions._replace(scoring="bench2drive"), driver))
    )


def ignoring(simulator):
    """The expert, shown none of the scenario's actors."""
    kinds = simulator.actors["kind"].copy()
    simulator.actors["kind"][:, EGO + 1 :] = 0
    actions = simulator.expert_actions()
    simulator.actors["kind"] = kinds
    return actions


def test_there_are_46_types_and_bench2drives_abilities_name_44():
    assert len(TYPES) == 46
    assert set(TYPES).difference(*ABILITIES.values()) == {"EnterActorFlowV2", "PriorityAtJunction"}
    assert [len(each) for each in ABILITIES.values()] == [16, 9, 12, 2, 19]


@pytest.mark.parametrize("name", sorted(set(TYPES) - SPAWN_NOTHING))
def test_it_catches_a_driver_that_ignores_it_and_not_the_expert(name):
    expert, careless = rate(name, Simulator.expert_actions), rate(name, ignoring)
    assert expert >= 60 and 100 - careless >= max(2 * (100 - expert), 30)


@pytest.mark.parametrize("name", sorted(SPAWN_NOTHING))
def test_the_expert_gets_through_those_that_spawn_nothing(name):
    assert not stage_with(name).course.scripted.size
    assert rate(name, Simulator.expert_actions, LEADERBOARD) >= 60


def test_the_expert_succeeds_on_most_routes_in_the_leaderboards_traffic():
    trials = all_trials([stage_with(*TYPES)], 0)
    assert success_rate(list(run_trials(trials, LEADERBOARD, Simulator.expert_actions))) >= 85


def replaying_the_drive_without(name, conditions):
    """The success rates of the expert's very actions: without the scenario, and then with it."""
    calm = conditions._replace(traffic=conditions.traffic.model_copy(update={"scenarios": False}))
    recorded = []

    def recording(simulator):
        recorded.append(simulator.expert_actions())
        return recorded[-1]

    def replaying(simulator):
        return recorded[min(simulator.episodes["steps"].max(), len(recorded) - 1)]

    return rate(name, recording, calm), rate(name, replaying, conditions)


def test_debris_throws_a_driver_who_does_not_correct_off_the_road():
    no_lights = ALONE._replace(traffic=ALONE.traffic.model_copy(update={"signals": False}))
    without, with_it = replaying_the_drive_without("ControlLoss", no_lights)
    assert without == 100 and with_it < 40
    assert rate("ControlLoss", Simulator.expert_actions, no_lights) == 100


def test_the_traffic_ahead_brakes_to_a_stop_and_later_drives_on():
    stage, speeds_mps = stage_with("HardBreakRoute"), []

    def watch(simulator):
        running = simulator.state.running[0, 0]
        ego, cars = simulator.actors[0, EGO], simulator.actors[0, 1:41]
        way, apart = (
            ego["cos"] + 1j * ego["sin"],
            cars["x"] - ego["x"] + 1j * (cars["y"] - ego["y"]),
        )
        leads = (cars["kind"] > 0) & ((apart / way).real > 0)
        leads &= ((cars["cos"] + 1j * cars["sin"]) / way).real > 0.9
        if running["is_triggered"] and leads.any():
            speeds_mps.append(cars["speed_mps"][leads].max())

    list(run_trials([Trial(stage, 0, 0)], LEADERBOARD, Simulator.expert_actions, watch))
    assert speeds_mps[0] > 5 and max(speeds_mps[30:99]) == 0 and speeds_mps[130] > 3


RED, GREEN = Light.RED, Light.GREEN


@pytest.mark.parametrize(
    ("name", "lights"),
    [
        ("PriorityAtJunction", [GREEN, GREEN, GREEN]),
        ("OppositeVehicleRunningRedLight", [GREEN, GREEN, GREEN]),
        ("SignalizedJunctionLeftTurn", [RED, GREEN, GREEN]),
        ("SignalizedJunctionRightTurn", [RED, GREEN, GREEN]),
        ("VanillaSignalizedTurnEncounterRedLight", [RED, GREEN, GREEN]),
        ("VanillaSignalizedTurnEncounterGreenLight", [GREEN, RED]),
    ],
)
def test_the_egos_light_is_forced_in_stages_of_five_seconds(name, lights):
    simulator = make_embedded([stage_with(name)] * 10, ALONE)
    simulator.start({world: (world, world) for world in range(10)})
    running, shown = simulator.state.running[:, 0], [set() for _ in lights]
    while running["triggered_s"].min() < 5 * len(lights):
        actions = simulator.expert_actions()
        actions[running["is_triggered"], 1] = -1
        simulator.step(actions)
        for world, since_s in enumerate(running["triggered_s"]):
            if 0.2 < since_s % 5 < 4.8 and since_s < 5 * len(lights):
                light = simulator.light_of(world, simulator.next_stop_line(world))
                shown[int(since_s / 5)].add(light)
    assert shown == [{each} for each in lights]


def test_generated_scenarios_are_written_in_the_leaderboards_form_and_all_run(tmp_path):
    (graph, routes), path = generated(), tmp_path / "routes.xml.gz"
    along = list(RouteGenerator(graph, "Rowan").routes(range(30), 1000, 0, 100))
    files.write_routes(path, [*routes[:92], *along])
    builder = StageBuilder(graph, "Rowan")
    builder.add(files.read_routes(path))
    stage = builder.build()
    assert not any(stage.left_out.values())
    assert [stage.types_along(route) for route in range(46)] == [[each] for each in TYPES]
    usual = {each for route in range(92, 122) for each in stage.types_along(route)}
    assert len(usual) > 4 and usual <= set(USUAL)
    text = gzip.decompress(path.read_bytes()).decode()
    assert all(f'<scenario name="{e}_00" type="{e}"><trigger_point x=' in text for e in TYPES)
    [bare] = RouteGenerator(graph, "Rowan", varies_scenarios=False).routes([0], 1000, 0, 100)
    assert {child.tag for each in bare.scenarios for child in each} == {"trigger_point"}
    plain = next(RouteGenerator(graph, "Rowan").routes([0], 1000, 0))
    np.testing.assert_array_equal(plain.positions, along[0].positions)


def test_a_restored_or_regrouped_world_goes_on_bit_for_bit():
    stage, options = stage_with(*TYPES), {"car": {"model": "mkz", "randomise": 0.2}}
    options |= {
        "task": {"observation": "wide_vector", "jump_start": 0.5},
        "autoreset_mode": "SameStep",
    }

    def make(worlds):
        return DrivingVectorEnv(town=[stage] * worlds, **options, **TRAFFIC.plain())

    def drive(env, steps):
        results = [env.step(env.simulator.expert_actions()) for _ in range(steps)]
        return np.array([np.column_stack([each[0]["scene"], *each[1:4]]) for each in results])

    whole, few, resumed = make(92), make(5), make(92)
    whole.reset(seed=0), few.reset(seed=0)
    few.careful = True
    np.testing.assert_array_equal(drive(whole, 100)[:, :5], drive(few, 100))
    resumed.restore(whole.snapshot())
    assert whole.simulator.state.scripted["is_shown"].sum() > 100
    np.testing.assert_array_equal(drive(resumed, 250), later := drive(whole, 250))
    assert (
        later[..., -1].sum() > 30 and (whole.simulator.episodes["outcome"] == Outcome.RUNNING).all()
    )


def test_the_gymnasium_environment_takes_any_types():
    env = gym.make(
        "paddock/Driving-v0", town="Rowan", scenario_every_m=200, scenario_types=["Accident"]
    )
    stage = env.unwrapped.simulator.stages[0]
    assert {each for route in range(50) for each in stage.types_along(route)} == {"Accident"}


def test_an_obstacle_stops_short_of_a_junction_unless_its_vehicles_would_not_fit():
    graph, routes = generated()
    builder = StageBuilder(graph, "Rowan")
    route = next(each for each in routes if each.id == "T_Junction_0")
    for name in ("ParkedObstacle", "Accident"):
        element = Element("scenario", type=name)
        element.append(route.scenarios[0].find("trigger_point"))
        builder.add([dataclasses.replace(route, scenarios=(element,))])
    stage = builder.build()
    assert stage.left_out["skipped"] == {"Accident (a junction leaves no room for its vehicles)": 1}
    end_m = stage.course.scenarios_of(0)["end_m"][0]
    assert end_m == pytest.approx(stage.course.first_junction_m(0) + 50, abs=5)
