"""The 46 scenario types of the leaderboard 2.x and Bench2Drive.

Defaults are the leaderboard's. New scenarios draw their parameters from the ranges that
Bench2Drive's routes have, or for a type that those lack, the leaderboard's training routes.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

from paddock.driving.maps.town import Command, Signal
from paddock.driving.routes.scenarios import crossers, junctions, obstacles, streams, street
from paddock.driving.routes.scenarios.names import USUAL
from paddock.driving.routes.scenarios.placement import Placement
from paddock.driving.routes.scenarios.roads import Arm
from paddock.driving.routes.scenarios.scripts import Script
from paddock.driving.routes.scenarios.spots import (
    Beside,
    BikeLane,
    Junction,
    LaneChange,
    MainRoad,
    OffRamp,
    OnRamp,
    PastOnRamp,
    Spot,
    Street,
)


class ScenarioType(NamedTuple):
    script: Callable[[Placement], Script]
    spot: Spot
    """Where a new one fits."""
    defaults: Mapping[str, Any] = {}
    ranges: Mapping[str, Any] = {}
    """A pair is a range, a pair of pairs those of an interval's ends, and a list a choice."""
    has_timeout: bool = False
    must_meet: bool = False
    """A new one's first actor must cross or join the route."""
    is_at_start: bool = False


_LEFT, _RIGHT, _TURNS = (Command.LEFT,), (Command.RIGHT,), (Command.LEFT, Command.RIGHT)
_LIT, _UNLIT = (Signal.LIGHT,), (Signal.NONE, Signal.STOP, Signal.YIELD)
_OUTERMOST = Beside.KERB | Beside.PARKING


def _stream(
    script: Callable[[Placement], Script],
    spot: Spot,
    speeds_mps: tuple[int, int],
    gaps_m: tuple[int, int],
    default_mps: float = 10,
    default_gaps_m: tuple[float, float] = (20, 50),
) -> ScenarioType:
    defaults = {"flow_speed": default_mps, "source_dist_interval": default_gaps_m}
    ranges = {"flow_speed": speeds_mps, "source_dist_interval": tuple((e, e) for e in gaps_m)}
    return ScenarioType(script, spot, defaults, ranges, has_timeout=True, must_meet=True)


def _turn(
    turn: Command,
    is_lit: bool,
    speeds_mps: tuple[int, int],
    gaps_m: tuple[int, int],
    joins: bool = False,
) -> ScenarioType:
    arm = Arm.opposite if turn == Command.LEFT else Arm.left
    script = partial(streams.at_turn, arm=arm, is_lit=is_lit, turns_right=joins)
    spot = Junction((turn,), _LIT if is_lit else _UNLIT)
    return _stream(script, spot, speeds_mps, gaps_m, 20, (25, 50))


def _merge(speeds_mps: tuple[int, int], gaps_m: tuple[int, int], **options: Any) -> ScenarioType:
    script = partial(streams.to_join, **options)
    return _stream(script, OnRamp(), speeds_mps, gaps_m)


def _obstacles(
    name: str,
    script: Callable[..., Script],
    defaults: Mapping[str, Any],
    ranges: Mapping[str, Any] = {},
    frequency: object = ((38, 61), (130, 183)),
) -> dict[str, ScenarioType]:
    """With a second lane to pass in, and with only the oncoming one."""
    defaults = {"speed": 60, "frequency": (20, 100), **defaults}
    ranges = {"distance": (40, 45), **ranges}
    return {
        name + "TwoWays" * two_ways: ScenarioType(
            partial(script, two_ways=two_ways),
            Street(115, Beside.ONCOMING if two_ways else Beside.ALIKE, _OUTERMOST),
            defaults,
            ranges | ({"frequency": frequency} if two_ways else {}),
            has_timeout=True,
        )
        for two_ways in (False, True)
    }


def _lights(
    stages: tuple[bool | None, ...], turns: tuple[Command, ...], past_m: float
) -> ScenarioType:
    return ScenarioType(
        partial(junctions.forced_lights, stages=stages, past_m=past_m), Junction(turns, _LIT)
    )


def _rival(is_lit: bool) -> ScenarioType:
    script, spot = (
        partial(junctions.crossing_rival, is_lit=is_lit),
        Junction(signals=_LIT if is_lit else _UNLIT),
    )
    return ScenarioType(
        script, spot, {"direction": "right"}, {"direction": ["left", "right"]}, must_meet=True
    )


_PLAIN_TURN = partial(junctions.through, past_m=10)
_COVER = {"distance": 12, "crossing_angle": 0, "blocker_model": "static.prop.vendingmachine"}

TYPES: dict[str, ScenarioType] = {
    # Streams.
    "SignalizedJunctionLeftTurn": _turn(Command.LEFT, True, (9, 11), (18, 28)),
    "SignalizedJunctionRightTurn": _turn(Command.RIGHT, True, (10, 14), (22, 31)),
    "NonSignalizedJunctionLeftTurn": _turn(Command.LEFT, False, (8, 11), (22, 29)),
    "NonSignalizedJunctionRightTurn": _turn(Command.RIGHT, False, (8, 14), (21, 26)),
    "SignalizedJunctionLeftTurnEnterFlow": _turn(Command.LEFT, True, (8, 10), (20, 27), joins=True),
    "NonSignalizedJunctionLeftTurnEnterFlow": _turn(
        Command.LEFT, False, (8, 10), (20, 27), joins=True
    ),
    "EnterActorFlow": _merge((12, 19), (25, 36), in_every_lane=True),
    "EnterActorFlowV2": _merge((15, 22), (15, 40), clears_junction=False),
    "MergerIntoSlowTraffic": _merge((9, 10), (15, 38)),
    "MergerIntoSlowTrafficV2": _merge((10, 10), (12, 33), clears_junction=False),
    "HighwayExit": _stream(streams.before_exit, OffRamp(), (10, 15), (17, 40)),
    "InterurbanActorFlow": _stream(
        partial(streams.on_main_road, both_ways=False), MainRoad(_LEFT, _UNLIT), (15, 16), (49, 86)
    ),
    "InterurbanAdvancedActorFlow": _stream(
        partial(streams.on_main_road, both_ways=True),
        MainRoad(_LEFT, _UNLIT, arm=Arm.left),
        (16, 18),
        (42, 91),
    ),
    "CrossingBicycleFlow": _stream(streams.of_cyclists, BikeLane(_TURNS), (8, 12), (12, 29)),
    # Obstacles.
    **_obstacles(
        "Accident", partial(obstacles.in_lane, obstacle=obstacles.ACCIDENT), {"distance": 120}
    ),
    **_obstacles(
        "ParkedObstacle",
        partial(obstacles.in_lane, obstacle=obstacles.BROKEN_DOWN_CAR),
        {"distance": 120},
    ),
    **_obstacles(
        "ConstructionObstacle",
        partial(obstacles.in_lane, obstacle=obstacles.ROAD_WORKS),
        {"distance": 100},
    ),
    **_obstacles(
        "HazardAtSideLane",
        obstacles.cyclists,
        {
            "distance": 100,
            "bicycle_drive_distance": 50,
            "bicycle_speed": 10,
            "frequency": (100, 100),
        },
        {"bicycle_drive_distance": (40, 50), "bicycle_speed": (5, 15)},
        frequency=(75, 140),
    ),
    "VehicleOpensDoorTwoWays": ScenarioType(
        obstacles.opening_door,
        Street(90, Beside.ONCOMING, Beside.PARKING),
        {"distance": 50, "frequency": (20, 100)},
        {"distance": (37, 59), "frequency": ((38, 61), (130, 183))},
        has_timeout=True,
    ),
    # Timed crossers.
    "DynamicObjectCrossing": ScenarioType(
        partial(crossers.from_cover, behind_car=False),
        Street(60, right=Beside.KERB),
        _COVER,
        {"distance": (40, 50), "direction": ["right"], "crossing_angle": (0, 20)},
    ),
    "ParkingCrossingPedestrian": ScenarioType(
        partial(crossers.from_cover, behind_car=True),
        Street(60, right=Beside.PARKING),
        _COVER,
        {"distance": (36, 45), "direction": ["right"], "crossing_angle": (0, 20)},
    ),
    "VehicleTurningRoute": ScenarioType(
        partial(crossers.past_junction, is_cyclist=True), Junction(_TURNS)
    ),
    "VehicleTurningRoutePedestrian": ScenarioType(
        partial(crossers.past_junction, is_cyclist=False), Junction(_TURNS)
    ),
    "PedestrianCrossing": ScenarioType(crossers.before_junction, Junction()),
    "OppositeVehicleRunningRedLight": _rival(is_lit=True),
    "OppositeVehicleTakingPriority": _rival(is_lit=False),
    # Cut-ins and the rest.
    "ParkingCutIn": ScenarioType(
        street.parking_cut_in, Street(70, right=Beside.PARKING), ranges={"direction": ["right"]}
    ),
    "StaticCutIn": ScenarioType(
        street.static_cut_in,
        Street(110, right=Beside.PARKING),
        {"distance": 100},
        {"distance": (40, 45), "direction": ["right"]},
    ),
    "HighwayCutIn": ScenarioType(street.highway_cut_in, PastOnRamp()),
    "ParkingExit": ScenarioType(
        street.parking_exit,
        Street(50, right=Beside.PARKING, behind_m=35),
        {"front_vehicle_distance": 20, "behind_vehicle_distance": 10, "flow_distance": 25},
        {
            "front_vehicle_distance": (9, 9),
            "behind_vehicle_distance": (9, 9),
            "direction": ["right"],
        },
        has_timeout=True,
        is_at_start=True,
    ),
    "InvadingTurn": ScenarioType(
        obstacles.invading_oncoming,
        Street(95, Beside.ONCOMING, _OUTERMOST),
        {"distance": 100, "offset": 0.25},
        {"distance": (50, 60), "offset": [0.15, 0.2, 0.25, 0.3, 0.35, 0.4]},
        has_timeout=True,
    ),
    "YieldToEmergencyVehicle": ScenarioType(
        street.emergency_vehicle,
        Street(110, Beside.ALIKE, behind_m=30),
        {"distance": 140},
        {"distance": (26, 30)},
    ),
    "BlockedIntersection": ScenarioType(junctions.blocked_exit, Junction(_TURNS), has_timeout=True),
    "HardBreakRoute": ScenarioType(street.hard_brake, Street(80, behind_m=30)),
    "ControlLoss": ScenarioType(street.debris, Street(80)),
    "PriorityAtJunction": _lights((True, True, True), (*_TURNS, Command.STRAIGHT), 0),
    "VanillaSignalizedTurnEncounterRedLight": _lights((False, True, True), _TURNS, 10),
    "VanillaSignalizedTurnEncounterGreenLight": _lights((True, False, None), _TURNS, 10),
    "VanillaNonSignalizedTurn": ScenarioType(
        _PLAIN_TURN, Junction(_TURNS, (Signal.NONE, Signal.YIELD))
    ),
    "VanillaNonSignalizedTurnEncounterStopsign": ScenarioType(
        _PLAIN_TURN, Junction(_TURNS, (Signal.STOP,))
    ),
    "T_Junction": ScenarioType(_PLAIN_TURN, Junction(_TURNS, arms=3), has_timeout=True),
    "SequentialLaneChange": ScenarioType(
        partial(street.nothing, length_m=200), LaneChange(), has_timeout=True
    ),
}


def types_named(setting: Sequence[str] | None) -> list[str]:
    """By `routes.scenario_types`."""
    return list(TYPES if setting == "all" else setting or USUAL)
