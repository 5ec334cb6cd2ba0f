"""A small evaluator with the real one's flags, records and exit statuses, on CARLA's own client.

It has no traffic and shares no code with paddock. A route's `ticks` attribute is its time limit,
`infraction` gives it one, and `mislabels` records an agent's crash as some forks do.
"""

import argparse
import enum
import importlib
import json
import os
import signal
import sys
import traceback
from pathlib import Path
from xml.etree import ElementTree

import carla
from srunner.scenariomanager.carla_data_provider import CarlaDataProvider

RoadOption = enum.Enum("RoadOption", "LEFT RIGHT STRAIGHT LANEFOLLOW TO_LEFT TO_RIGHT")
KINDS = (
    "collisions_layout collisions_pedestrian collisions_vehicle red_light stop_infraction "
    "outside_route_lanes min_speed_infractions yield_emergency_vehicle_infractions "
    "scenario_timeouts route_dev vehicle_blocked route_timeout"
)
BLOCKED_TICKS, OFF_ROUTE_M = 40, 8


class Ending(Exception):
    """With the route's status, and the entry's."""


def too_slow(*_):
    raise RuntimeError("Agent took longer than the timeout to send its command")


class LeaderboardEvaluator:
    def __init__(self, flags):
        self.flags, self.client = flags, carla.Client(flags.host, flags.port)
        self.client.set_timeout(flags.timeout)
        settings = carla.WorldSettings(synchronous_mode=True, fixed_delta_seconds=0.05)
        self.client.get_world().apply_settings(settings)
        sys.path.insert(0, str(Path(flags.agent).parent))
        self.module = importlib.import_module(Path(flags.agent).stem)
        [self.route] = ElementTree.parse(flags.routes).iter("route")
        self.sensors, self.passed, self.is_interrupted, self.agent = [], 0, False, None
        signal.signal(signal.SIGINT, lambda *_: setattr(self, "is_interrupted", True))
        signal.signal(signal.SIGALRM, too_slow)

    def save(self, entry_status, records):
        checkpoint = {"global_record": {}, "progress": [len(records), 1], "records": records}
        content = {"_checkpoint": checkpoint, "entry_status": entry_status, "sensors": self.sensors}
        Path(self.flags.checkpoint).write_text(json.dumps(content))

    def load(self):
        world = CarlaDataProvider.world = self.client.load_world(self.route.get("town"), False)
        CarlaDataProvider.town, self.plan = world.get_map(), []
        for each in self.route.find("waypoints"):
            place = carla.Location(*(float(each.get(axis)) for axis in "xyz"))
            pose = carla.Transform(place, carla.Rotation(yaw=float(each.get("yaw"))))
            self.plan.append((pose, RoadOption(int(each.get("command")))))
        blueprint = world.get_blueprint_library().find("vehicle.lincoln.mkz_2020")
        blueprint.set_attribute("role_name", "hero")
        CarlaDataProvider.hero = world.spawn_actor(blueprint, self.plan[0][0])
        world.tick()
        self.scenarios, classes = [], {}
        for file in Path(os.getenv("SCENARIO_RUNNER_ROOT", ".")).glob("srunner/scenarios/*.py"):
            sys.path.insert(0, str(file.parent))
            classes |= vars(importlib.import_module(file.stem))
        for each in self.route.find("scenarios"):
            try:
                self.scenarios.append(classes[each.get("type")]())
            except Exception as error:
                print(f"Skipping scenario '{each.get('name')}' due to setup error: {error}")

    def set_up_agent(self):
        try:
            kind = getattr(self.module, self.module.get_entry_point())
            self.agent = kind(self.flags.host, self.flags.port, 0)
            self.agent.set_global_plan([], self.plan)
            self.agent.setup(self.flags.agent_config)
            sensors = [each["type"] for each in self.agent.sensors()]
        except Exception:
            traceback.print_exc()
            raise Ending("Failed - Agent couldn't be set up", "Finished") from None
        if self.agent.track.value != self.flags.track or "sensor.camera.depth" in sensors:
            raise Ending("Failed - Agent's sensors were invalid", "Rejected")
        self.sensors = [f"carla_{each.rpartition('.')[2]}" for each in sensors]

    def ask_agent(self, now_s):
        signal.setitimer(signal.ITIMER_REAL, self.flags.timeout)
        try:
            return self.agent.run_step({}, now_s)
        except Exception:
            if self.route.get("mislabels"):
                raise
            traceback.print_exc()
            raise Ending("Failed - Agent crashed", "Finished") from None
        finally:
            signal.setitimer(signal.ITIMER_REAL, 0)

    def drive(self):
        hero, standing = CarlaDataProvider.hero, 0
        for tick in range(int(self.route.get("ticks", 400))):
            CarlaDataProvider.world.tick()
            hero.apply_control(control := self.ask_agent(0.05 * tick))
            print("control", control.steer, control.throttle, control.brake)
            for each in self.scenarios:
                getattr(each, "tick", int)()
            gaps_m = [pose.location.distance(hero.get_location()) for pose, _ in self.plan]
            self.passed = gaps_m.index(min(gaps_m)) / (len(gaps_m) - 1)
            standing = standing + 1 if hero.get_velocity().length() < 0.1 else 0
            for happened, status in [
                (self.is_interrupted, "Failed"),
                (self.passed == 1, "Completed" if self.route.get("infraction") else "Perfect"),
                (standing > BLOCKED_TICKS, "Failed - Agent got blocked"),
                (min(gaps_m) > OFF_ROUTE_M, "Failed - Agent deviated from the route"),
            ]:
                if happened:
                    raise Ending(status, "Finished" if self.sensors else "Invalid")
        raise Ending("Failed - Agent timed out", "Finished")

    def run(self):
        self.save("Started", [])
        self.load()
        try:
            self.set_up_agent()
            self.drive()
        except Ending as ending:
            status, entry_status = ending.args
        except Exception:
            print("Error during the simulation:", traceback.format_exc())
            status, entry_status = "Failed - Simulation crashed", "Crashed"
        if self.agent:
            self.agent.destroy()
        infractions = {
            kind: ["Once"] * (kind == self.route.get("infraction")) for kind in KINDS.split()
        }
        completion, penalty = 100 * self.passed, 0.6 if self.route.get("infraction") else 1
        scores = {"route": completion, "penalty": penalty, "composed": completion * penalty}
        record = {
            "index": 0,
            "route_id": f"RouteScenario_{self.route.get('id')}_rep0",
            "status": status,
            "num_infractions": sum(map(len, infractions.values())),
            "infractions": infractions,
            "scores": {f"score_{key}": each for key, each in scores.items()},
            "meta": {"route_length": len(self.plan) - 1, "duration_game": 9, "duration_system": 1},
        }
        self.save(entry_status, [record])
        return entry_status in ("Crashed", "Rejected")


def main():
    parser = argparse.ArgumentParser()
    for name in "host routes agent agent-config track checkpoint debug-checkpoint".split():  # noqa: SIM905
        parser.add_argument(f"--{name}", required=True)
    for name in ("port", "traffic-manager-port", "traffic-manager-seed"):
        parser.add_argument(f"--{name}", type=int, required=True)
    parser.add_argument("--timeout", type=float, required=True)
    print("flags", flags := parser.parse_args())
    sys.exit(255 if LeaderboardEvaluator(flags).run() else 0)


if __name__ == "__main__":
    main()
