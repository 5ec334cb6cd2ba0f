"""A stand-in for a CARLA 0.9.16 server, which speaks its wire protocol on loopback.

Beside CARLA's flags it takes these:

    -towns=FOLDER        of .xodr.gz files that count as its own maps
    -start-after=SECONDS, -version=TEXT, -host=ADDRESS
    -shared=FILE         through which a generated town passes, as through a real install
    -read-only           its install is, so generating a town crashes it
    -as-root             it exits as Unreal does for root
    -tiles=SECONDS       spawning the hero blocks that long for each 650 m of streaming distance
    -kerbs               walkers stick at them
    -mkz                 the hero moves by the published fits to CARLA's Lincoln MKZ

The extra call `misbehave` takes a fault: crash, freeze, crash_mid_tick, drop_frames,
freeze_in_batch, refuse_traffic_manager or no_room.

An image's blue and green give its frame number. With -spoil-images, three in ten come slowly, one
only after the next tick, and one never.
"""

import contextlib
import gzip
import itertools
import math
import os
import selectors
import signal
import socket
import struct
import sys
import time
from pathlib import Path

import carla
import msgpack
from actors import FULL_LOCK_DEG, STEERING_CURVE
from blueprints import BLUEPRINTS
from signals import GREEN, RED, YELLOW
from world import World

FLAGS = dict(each.lstrip("-").partition("=")[::2] for each in sys.argv[1:])
STREAMING_PORT = int(FLAGS.get("carla-streaming-port", int(FLAGS["carla-rpc-port"]) + 1))
WORLD_STREAM, WORLD_STATE, COLLISION = 1, 17, 0
IMAGES = {"rgb": 13, "depth": 1, "semantic_segmentation": 14}
GNSS, IMU, RADAR, LIDAR = 4, 5, 9, 11
STREAMING_DISTANCES_M = [3000.0, 2000.0]
COMMANDS = {
    1: "destroy_actor",
    2: "apply_control_to_vehicle",
    4: "apply_control_to_walker",
    6: "set_actor_transform",
    8: "set_actor_target_velocity",
    14: "set_actor_simulate_physics",
    18: "set_vehicle_light_state",
}
# The calls that tell of a client's manners, and the answers of those that need no thought.
NOTED = {"load_new_episode", "copy_opendrive_to_file", "destroy_traffic_manager"}
CONSTANTS = {
    "version": FLAGS.get("version", "0.9.16"),
    "query_lights_state": [],
    "is_traffic_manager_running": False,
    "add_traffic_manager_running": True,
    "destroy_traffic_manager": True,
    "update_day_night_cycle": None,
    "update_lights_state": None,
    "set_actor_target_angular_velocity": None,
    "set_actor_autopilot": None,
    "open_vehicle_door": None,
    "project_point": [False, [[0.0] * 3, 0]],
}


class Refusal(Exception):
    pass


def token(stream):
    return struct.pack("<IHBB16s", stream, STREAMING_PORT, 1, 0, b"")


def box_of(actor):
    above_m, half_sizes = (actor.above_m, actor.half_sizes) if actor else (0.0, [0.0] * 3)
    return [[0.0, 0.0, above_m], half_sizes, [0.0] * 3]


def wire(actor):
    stream = token(actor.id) if actor.kind == "sensor" else b""
    return [actor.id, actor.parent, actor.description, box_of(actor), b"", stream]


class Server:
    """Each public method is a call."""

    def __init__(self):
        self._settings = [
            False,
            False,
            [False],
            True,
            0.01,
            10,
            0.0,
            True,
            *STREAMING_DISTANCES_M,
            True,
        ]
        self._ids, self._frame, self._episode = itertools.count(2), 0, 0
        self._subscribers, self._fault, self._world = {}, None, None
        self._held_back, self._weather, self._loading = [], [0.0] * 14, None
        towns = sorted(Path(FLAGS["towns"]).glob("*.xodr.gz")) if "towns" in FLAGS else []
        self._towns = {path.name.partition(".")[0]: path for path in towns}
        if towns:
            self.load_new_episode(next(iter(self._towns)), False, 0)
            self._tick()

    def _send(self, stream, kind, body, frame=None):
        frame = frame or self._frame
        message = struct.pack("<QQd6f", kind, frame, frame * self._dt_s, *[0.0] * 6) + body
        for connection in self._subscribers.get(stream, []):
            with contextlib.suppress(OSError):
                connection.sendall(struct.pack("<I", len(message)) + message)

    def _film(self, camera):
        given = camera.attributes
        width, height = int(given["image_size_x"]), int(given["image_size_y"])
        red = int(carla.CityObjectLabel.Roads)
        pixels = struct.pack("<HBB", self._frame % 2**16, red, 255) * (width * height)
        body = struct.pack("<IIf", width, height, float(given["fov"])) + pixels
        image = camera.id, IMAGES[camera.name.rpartition(".")[2]], body, self._frame
        fate = self._frame % 10 if "spoil-images" in FLAGS else 0
        if fate not in (3, 7):
            self._held_back.append((time.monotonic() + 0.01 * (fate in (1, 5, 9)), image))
        elif fate == 3:
            self._held_back.append((math.inf, image))

    def _release_images(self, due_s):
        for _, image in (each for each in self._held_back if each[0] <= due_s):
            self._send(*image)
        self._held_back = [each for each in self._held_back if each[0] > due_s]

    @property
    def _dt_s(self):
        return self._settings[2][1] if self._settings[2][0] else 0.05

    def _state_of(self, actor):
        velocity, union = actor.speed_mps * actor.has_physics * actor.way, b""
        if actor.kind == "vehicle":
            light = self._world.signals.light_before(actor)
            at_light = (light.state, True, light.id) if light else (GREEN, 0, 0)
            control = [*actor.control[:6], 1 + int(actor.speed_mps // 8)]  # The gear.
            union = struct.pack("<3f???ifB?IB", *control, actor.limit_kmh, *at_light, 0)
        elif actor.kind == "walker":
            union = struct.pack("<4f?", actor.way.real, actor.way.imag, 0, actor.speed_mps, False)
        elif actor.kind == "traffic":
            times_s = *map(actor.times_s.get, (GREEN, YELLOW, RED)), actor.elapsed_s
            union = struct.pack("<32s4fI?B", actor.signal.encode(), *times_s, 0, False, actor.state)
        pose = actor.place.real, actor.place.imag, actor.z, 0, math.degrees(actor.yaw_rad), 0
        motion = velocity.real, velocity.imag, *[0] * 7
        return struct.pack("<IB15f54s", actor.id, 1, *pose, *motion, union)

    def _sense(self, sensor, own):
        """Radar and lidar see one point, ten metres ahead."""
        if "camera" in sensor.name:
            self._film(sensor)
        elif "collision" in sensor.name:
            for other in self._world.contacts(own):
                self._send(sensor.id, COLLISION, msgpack.packb([wire(own), wire(other), [0.0] * 3]))
        elif "gnss" in sensor.name:
            spot = carla.Location(own.place.real, own.place.imag, own.z)
            fix = self._world.map.transform_to_geolocation(spot)
            self._send(sensor.id, GNSS, msgpack.packb([fix.latitude, fix.longitude, fix.altitude]))
        elif "imu" in sensor.name:
            compass_rad = (own.yaw_rad + math.pi / 2) % math.tau
            self._send(sensor.id, IMU, msgpack.packb([[0.0, 0.0, 9.81], [0.0] * 3, compass_rad]))
        elif "radar" in sensor.name:
            self._send(sensor.id, RADAR, struct.pack("<4f", 0, 0, 0, 10))
        else:
            self._send(sensor.id, LIDAR, struct.pack("<fII4f", 0, 1, 1, 10, 0, 0, 1))

    def _tick(self):
        """A town loads at the tick after the call, or a traffic manager would miss the change."""
        self._frame += 1
        if map_changed := bool(self._loading):
            self._world, self._loading = World(*self._loading, self._ids), None
            self._world.has_kerbs = "kerbs" in FLAGS
            self._episode, self._settings[8:10] = self._episode + 1, STREAMING_DISTANCES_M
        actors = self._world.actors if self._world else {}
        if self._world:
            self._world.step(self._dt_s)
        self._release_images(math.inf)
        for sensor in actors.values():
            if sensor.kind == "sensor" and sensor.parent in actors:
                self._sense(sensor, actors[sensor.parent])
        header = struct.pack("<Qdf3iI", self._episode, 0.0, self._dt_s, 0, 0, 0, map_changed)
        if self._fault not in ("drop_frames", "crash_mid_tick"):
            states = b"".join(map(self._state_of, actors.values()))
            self._send(WORLD_STREAM, WORLD_STATE, header + states)

    def _command(self, command, newborn=0):
        [[kind, fields]] = command
        if kind == 0:
            description, transform, *_, follow_ups = fields
            newborn = self.spawn_actor(description, transform)[0]
            for each in follow_ups:
                self._command(each, newborn)
            return newborn
        actor = self._find(fields[0] or newborn)
        if kind == 16:
            print("autopilot", fields[1])
        else:
            getattr(self, COMMANDS[kind])(actor.id, *fields[1:])
        return actor.id

    def _find(self, actor_id):
        if actor_id not in self._world.actors:
            raise Refusal("unable to find actor")
        return self._world.actors[actor_id]

    def destroy_actor(self, actor_id):
        print("destroy", self._world.actors.pop(self._find(actor_id).id).kind)
        return True

    def apply_control_to_vehicle(self, actor_id, control):
        self._find(actor_id).control = control

    def apply_control_to_walker(self, actor_id, control):
        walker = self._find(actor_id)
        (x, y, _), walker.speed_mps, _ = control
        walker.yaw_rad = math.atan2(y, x)

    def set_actor_transform(self, actor_id, transform):
        self._world.put(self._find(actor_id), *transform)

    def set_actor_location(self, actor_id, location):
        self._world.put(self._find(actor_id), location)

    def set_actor_target_velocity(self, actor_id, velocity):
        self._find(actor_id).speed_mps = math.hypot(*velocity[:2])

    def enable_actor_constant_velocity(self, actor_id, velocity):
        self._find(actor_id).constant_mps = velocity[0]

    def disable_actor_constant_velocity(self, actor_id):
        self._find(actor_id).constant_mps = None

    def set_actor_simulate_physics(self, actor_id, has_physics):
        self._find(actor_id).has_physics = has_physics

    def get_vehicle_light_state(self, actor_id):
        return [self._find(actor_id).lamps]

    def set_vehicle_light_state(self, actor_id, lamps):
        self._find(actor_id).lamps = lamps[0] if isinstance(lamps, list) else lamps

    def set_traffic_light_state(self, actor_id, state):
        self._find(actor_id).state = state

    def set_traffic_light_green_time(self, actor_id, time_s):
        self._find(actor_id).times_s[GREEN] = time_s

    def set_traffic_light_yellow_time(self, actor_id, time_s):
        self._find(actor_id).times_s[YELLOW] = time_s

    def set_traffic_light_red_time(self, actor_id, time_s):
        self._find(actor_id).times_s[RED] = time_s

    def reset_all_traffic_lights(self):
        for group in self._world.signals.groups:
            group.reset()

    def get_group_traffic_lights(self, actor_id):
        light, groups = self._find(actor_id), self._world.signals.groups
        return [each.id for group in groups if light in group.lights for each in group.lights]

    def get_spectator(self):
        return wire(self._world.spectator)

    def misbehave(self, fault):
        self._fault = fault
        if fault == "crash":
            os.kill(os.getpid(), signal.SIGSEGV)
        if fault == "freeze":
            os.kill(os.getpid(), signal.SIGSTOP)

    def get_available_maps(self):
        return [f"/Game/Carla/Maps/{name}" for name in self._towns]

    def get_episode_info(self):
        return [self._episode, [token(WORLD_STREAM)]]

    def get_sensor_token(self, stream):
        return [token(stream)]

    def get_episode_settings(self):
        return self._settings

    def set_episode_settings(self, settings):
        print("synchronous", settings[0])
        self._settings = settings
        self._tick()
        return self._frame

    def tick_cue(self):
        self._tick()
        return self._frame

    def copy_opendrive_to_file(self, text, _parameters):
        if "read-only" in FLAGS:
            self.misbehave("crash")
        self._copied = text
        if "shared" in FLAGS:
            Path(FLAGS["shared"]).write_text(text)
            time.sleep(2)
            self._copied = Path(FLAGS["shared"]).read_text()

    def load_new_episode(self, name, _reset_settings, _layers):
        own = self._towns.get(name)
        if not (own or name == "OpenDriveMap"):
            raise Refusal("map not found")
        self._loading = name, gzip.decompress(own.read_bytes()).decode() if own else self._copied

    def get_required_files(self, folder):
        """The client downloads these into its cache, and raises if it cannot write there."""
        return [] if folder else [f"Carla/Maps/OpenDrive/{self._world.name}.xodr"]

    def request_file(self, _name):
        return self._world.opendrive.encode()

    def get_weather_parameters(self):
        return self._weather

    def set_weather_parameters(self, weather):
        if weather[1] != self._weather[1] or not any(self._weather):
            print("precipitation", weather[1])
        self._weather = weather

    def get_map_info(self):
        return [f"Carla/Maps/{self._world.name}", []]

    def get_map_data(self):
        return self._world.opendrive

    def get_actor_definitions(self):
        return [
            [uid, name, "", [[key, *each, [], True, False] for key, each in attributes.items()]]
            for uid, (name, attributes) in enumerate(BLUEPRINTS.items(), 1)
        ]

    def get_actors_by_id(self, ids):
        return [wire(self._world.actors[each]) for each in ids if each in self._world.actors]

    def get_actor_bounding_box(self, actor_id):
        return box_of(self._world.actors.get(actor_id))

    def get_physics_control(self, _actor_id):
        front = [3.5, 0.25, FULL_LOCK_DEG, 35.0, 1000.0, 0.0, 3.0, 20.0, 3000.0, [0.0] * 3]
        engine = [[[0.0, 400.0]], 5000.0, 1.0, 0.15, 2.0, 0.35, True, 0.5, 10.0, 4.0, []]
        return [*engine, 1700.0, 0.3, [0.0] * 3, STEERING_CURVE, [front] * 4, False]

    def get_vehicle_light_states(self):
        if self._fault == "refuse_traffic_manager":
            raise Refusal("internal error")
        return [[each.id, each.lamps] for each in self._world.bodies() if each.kind == "vehicle"]

    def spawn_actor(self, description, transform, parent=0):
        actor = self._fault != "no_room" and self._world.spawn(description, transform, parent)
        if not actor:
            raise Refusal("Spawn failed because of collision at spawn position")
        if actor.attributes.get("role_name") == "hero":
            actor.follows_fits = "mkz" in FLAGS
            time.sleep(float(FLAGS.get("tiles", 0)) * self._settings[8] / 650)
        return wire(actor)

    def spawn_actor_with_parent(self, description, transform, parent, *_):
        return self.spawn_actor(description, transform, parent)

    def apply_batch(self, commands, then_tick):
        if self._fault == "freeze_in_batch":
            self.misbehave("freeze")
        replies = []
        for command in commands:
            try:
                replies.append([[1, self._command(command)]])
            except Refusal as refusal:
                replies.append([[0, [str(refusal)]]])
        if then_tick:
            self._tick()
        return replies


def answer(server, connection, request):
    _, number, method, ([no_wait], *arguments) = request
    if method in NOTED:
        print(method, *arguments[:1] * (method == "load_new_episode"))
    try:
        value = CONSTANTS[method] if method in CONSTANTS else getattr(server, method)(*arguments)
        result = [[False]] if value is None else value if method == "apply_batch" else [[1, value]]
    except Refusal as refusal:
        result = [[0, [str(refusal)]]]
        if method.startswith("set_"):  # These have no value.
            result = [[True, [str(refusal)]]]
    if not no_wait:
        connection.sendall(msgpack.packb([1, number, None, result]))
    if (method, server._fault) == ("tick_cue", "crash_mid_tick"):
        server.misbehave("crash")


def main():
    print("flags", *sys.argv[1:])
    if "as-root" in FLAGS:
        sys.exit("Refusing to run with the root privileges.")
    time.sleep(float(FLAGS.get("start-after", 0)))
    server, selector = Server(), selectors.DefaultSelector()
    for port in (STREAMING_PORT, int(FLAGS["carla-rpc-port"])):
        listener = socket.create_server((FLAGS.get("host", "127.0.0.1"), port))
        selector.register(listener, selectors.EVENT_READ, "listener")
    ticked_s = 0.0
    while True:
        if not server._settings[0] and time.monotonic() - ticked_s > 0.05:
            ticked_s = time.monotonic()
            server._tick()
        server._release_images(time.monotonic())
        for key, _ in selector.select(0.005 if server._held_back else 0.05):
            connection = key.fileobj
            if key.data == "listener":
                client, _ = connection.accept()
                client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
                is_stream = connection.getsockname()[1] == STREAMING_PORT
                unpacker = None if is_stream else msgpack.Unpacker()
                selector.register(client, selectors.EVENT_READ, unpacker)
                continue
            try:
                if not (block := connection.recv(2**16)):
                    raise ConnectionError
                if key.data is None:
                    server._subscribers.setdefault(*struct.unpack("<I", block), []).append(
                        connection
                    )
                    continue
                key.data.feed(block)
                for request in key.data:
                    answer(server, connection, request)
            except ConnectionError:
                selector.unregister(connection)
                connection.close()


if __name__ == "__main__":
    sys.stdout.reconfigure(line_buffering=True)
    main()
