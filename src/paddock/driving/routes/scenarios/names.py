"""Groups of scenario types, for those who need no more than their names."""

USUAL = (
    *("ControlLoss", "HardBreakRoute", "DynamicObjectCrossing", "VehicleTurningRoute"),
    *(
        "SignalizedJunctionLeftTurn",
        "SignalizedJunctionRightTurn",
        "OppositeVehicleRunningRedLight",
    ),
)
"""What random routes get unless told otherwise. Any town has room for them."""

IN_CARLA = (
    *(
        "ControlLoss",
        "DynamicObjectCrossing",
        "PedestrianCrossing",
        "VehicleTurningRoutePedestrian",
    ),
    *("VanillaNonSignalizedTurn", "VanillaNonSignalizedTurnEncounterStopsign"),
    *("T_Junction", "SequentialLaneChange"),
)
"""They need no vehicle and no light of their own, so paddock runs them on a CARLA server too."""

_TURN_STREAMS = tuple(
    f"{lit}SignalizedJunction{turn}"
    for lit in ("", "Non")
    for turn in ("LeftTurn", "RightTurn", "LeftTurnEnterFlow")
)
_AT_JUNCTIONS = (
    *("OppositeVehicleRunningRedLight", "OppositeVehicleTakingPriority", "PedestrianCrossing"),
    *("VehicleTurningRoute", "VehicleTurningRoutePedestrian", "BlockedIntersection"),
)
ABILITIES = {
    "merging": (
        *_TURN_STREAMS,
        *("EnterActorFlow", "MergerIntoSlowTraffic", "MergerIntoSlowTrafficV2", "HighwayExit"),
        *("InterurbanActorFlow", "InterurbanAdvancedActorFlow", "CrossingBicycleFlow"),
        *("HighwayCutIn", "ParkingExit", "SequentialLaneChange"),
    ),
    "overtaking": (
        *(
            obstacle + ways
            for obstacle in (
                "Accident",
                "ParkedObstacle",
                "ConstructionObstacle",
                "HazardAtSideLane",
            )
            for ways in ("", "TwoWays")
        ),
        "VehicleOpensDoorTwoWays",
    ),
    "emergency_brake": (
        *_AT_JUNCTIONS,
        *("DynamicObjectCrossing", "ParkingCrossingPedestrian", "ParkingCutIn", "StaticCutIn"),
        *("HardBreakRoute", "ControlLoss"),
    ),
    "give_way": ("InvadingTurn", "YieldToEmergencyVehicle"),
    "traffic_signs": (
        *_TURN_STREAMS,
        *_AT_JUNCTIONS,
        *("EnterActorFlow", "CrossingBicycleFlow", "T_Junction"),
        *("VanillaSignalizedTurnEncounterRedLight", "VanillaSignalizedTurnEncounterGreenLight"),
        *("VanillaNonSignalizedTurn", "VanillaNonSignalizedTurnEncounterStopsign"),
    ),
}
"""Bench2Drive's, with the types that each is judged by."""
