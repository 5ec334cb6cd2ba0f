"""A stand-in for a CARLA 0.9.16 server, which speaks its wire protocol on loopback.

Beside CARLA's flags it takes -towns=FOLDER of .xodr.gz files that count as its own maps,
-start-after=SECONDS, -version=TEXT, -host=ADDRESS, and -shared=FILE through which a generated town
passes as through a real install. The extra call `misbehave` takes a fault:
crash, freeze, crash_mid_tick, drop_frames, freeze_in_batch, refuse_traffic_manager or no_room.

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
import world as physics

FLAGS = dict(each.lstrip("-").partition("=")[::2] for each in sys.argv[1:])
STREAMING_PORT = int(FLAGS.get("carla-streaming-port", int(FLAGS["carla-rpc-port"]) + 1))
WORLD_STREAM, WORLD_STATE, COLLISION = 1, 17, 0
IMAGES = {"rgb": 13, "depth": 1, "semantic_segmentation": 14}
BOOL, INT, FLOAT, STRING = 1, 2, 3, 4
CAMERA = {"image_size_x": (INT, "800"), "image_size_y": (INT, "600"), "fov": (FLOAT, "90")}
CAR = {"role_name": (STRING, "autopilot"), "base_type": (STRING, "car")}
BLUEPRINTS = {
    "vehicle.lincoln.mkz_2020": CAR,
    "vehicle.audi.tt": CAR,
    "vehicle.diamondback.century": CAR | {"base_type": (STRING, "bicycle")},
    "walker.pedestrian.0001": {"is_invincible": (BOOL, "true")},
    "static.prop.vendingmachine": {},
    "sensor.other.collision": {},
    **{f"sensor.camera.{kind}": CAMERA for kind in IMAGES},
}
# The calls that tell of a client's manners, and the answers of those that need no thought.
NOTED = {"load_new_episode", "copy_opendrive_to_file", "destroy_traffic_manager"}
CONSTANTS = {
    "version": FLAGS.get("version", "0.9.16"),
    "get_required_files": [],
    "query_lights_state": [],
    "get_weather_parameters": [0.0] * 14,
    "is_traffic_manager_running": False,
    "add_traffic_manager_running": True,
    "destroy_traffic_manager": True,
    "reset_all_traffic_lights": None,
    "set_actor_simulate_physics": None,
}


class Refusal(Exception):
    pass


def token(stream):
    return struct.pack("<IHBB16s", stream, STREAMING_PORT, 1, 0, b"")


def box_of(actor):
    above_m, half_sizes = physics.BOXES.get(actor and actor.kind, (0.0, [0.0] * 3))
    return [[0.0, 0.0, above_m], half_sizes, [0.0] * 3]


def wire(actor):
    stream = token(actor.id) if actor.kind == "sensor" else b""
    return [actor.id, actor.parent, actor.description, box_of(actor), b"", stream]


class Server:
    """Each public method is a call."""

    def __init__(self):
        self._settings = [False, False, [False], True, 0.01, 10, 0.0, True, 3000.0, 2000.0, True]
        self._ids, self._frame, self._episode = itertools.count(2), 0, 0
        self._subscribers, self._fault, self._world = {}, None, None
        self._held_back = []
        towns = sorted(Path(FLAGS["towns"]).glob("*.xodr.gz")) if "towns" in FLAGS else []
        self._towns = {path.name.partition(".")[0]: path for path in towns}
        if towns:
            self.load_new_episode(next(iter(self._towns)), False, 0)

    def _send(self, stream, kind, body, frame=None):
        frame = frame or self._frame
        message = struct.pack("<QQd6f", kind, frame, frame * self._dt_s, *[0.0] * 6) + body
        for connection in self._subscribers.get(stream, []):
            with contextlib.suppress(OSError):
                connection.sendall(struct.pack("<I", len(message)) + message)

    def _film(self, camera):
        given = {key: value for key, _, value in camera.description[2]}
        width, height = int(given["image_size_x"]), int(given["image_size_y"])
        red = int(carla.CityObjectLabel.Roads)
        pixels = struct.pack("<HBB", self._frame % 2**16, red, 255) * (width * height)
        body = struct.pack("<IIf", width, height, float(given["fov"])) + pixels
        image = camera.id, IMAGES[camera.description[1].rpartition(".")[2]], body, self._frame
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
        velocity, union = actor.speed_mps * actor.way, b""
        if actor.kind == "vehicle":
            light = self._world.light_before(actor)
            at_light = (self._world.light_state(light)[0], True, light.id) if light else (2, 0, 0)
            union = struct.pack("<3f???ifB?IB", *actor.control, 30.0, *at_light, 0)
        elif actor.kind == "traffic":
            state, elapsed_s = self._world.light_state(actor)
            times_s = physics.GREEN_S, physics.YELLOW_S, physics.RED_S, elapsed_s
            union = struct.pack("<32s4fI?B", actor.signal.encode(), *times_s, 0, False, state)
        pose = actor.place.real, actor.place.imag, actor.z, 0, math.degrees(actor.yaw_rad), 0
        motion = velocity.real, velocity.imag, *[0] * 7
        return struct.pack("<IB15f54s", actor.id, 1, *pose, *motion, union)

    def _tick(self, map_changed=False):
        self._frame += 1
        actors = self._world.actors if self._world else {}
        if self._world:
            self._world.step(self._dt_s)
        self._release_images(math.inf)
        for sensor in (each for each in actors.values() if each.kind == "sensor"):
            if "camera" in sensor.description[1]:
                self._film(sensor)
                continue
            for other in self._world.contacts(own := actors[sensor.parent]):
                self._send(sensor.id, COLLISION, msgpack.packb([wire(own), wire(other), [0.0] * 3]))
        header = struct.pack("<Qdf3iI", self._episode, 0.0, self._dt_s, 0, 0, 0, map_changed)
        if self._fault not in ("drop_frames", "crash_mid_tick"):
            states = b"".join(map(self._state_of, actors.values()))
            self._send(WORLD_STREAM, WORLD_STATE, header + states)

    def _load(self, name, opendrive):
        self._world, self._episode = physics.World(name, opendrive, self._ids), self._episode + 1
        self._tick(map_changed=True)

    def _command(self, command, newborn=0):
        [[kind, fields]] = command
        if kind == 0:
            description, transform, *_, follow_ups = fields
            newborn = self.spawn_actor(description, transform)[0]
            for each in follow_ups:
                self._command(each, newborn)
            return newborn
        if (actor := self._world.actors.get(fields[0] or newborn)) is None:
            raise Refusal("unable to find actor")
        if kind == 1:
            print("destroy", self._world.actors.pop(actor.id).kind)
        elif kind == 2:
            actor.control = fields[1]
        elif kind == 4:
            (x, y, _), actor.speed_mps, _ = fields[1]
            actor.yaw_rad = math.atan2(y, x)
        elif kind == 16:
            print("autopilot", fields[1])
        elif kind == 18:
            actor.lamps = fields[1]
        return actor.id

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
        self._copied = text
        if "shared" in FLAGS:
            Path(FLAGS["shared"]).write_text(text)
            time.sleep(2)
            self._copied = Path(FLAGS["shared"]).read_text()

    def load_new_episode(self, name, _reset_settings, _layers):
        own = self._towns.get(name)
        self._load(name, gzip.decompress(own.read_bytes()).decode() if own else self._copied)

    def set_weather_parameters(self, weather):
        print("precipitation", weather[1])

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
        front = [3.5, 0.25, physics.FULL_LOCK_DEG, 35.0, 1000.0, 0.0, 3.0, 20.0, 3000.0, [0.0] * 3]
        engine = [[[0.0, 400.0]], 5000.0, 1.0, 0.15, 2.0, 0.35, True, 0.5, 10.0, 4.0, []]
        return [*engine, 1700.0, 0.3, [0.0] * 3, physics.STEERING_CURVE, [front] * 4, False]

    def get_vehicle_light_states(self):
        if self._fault == "refuse_traffic_manager":
            raise Refusal("internal error")
        return [[each.id, each.lamps] for each in self._world.bodies() if each.kind == "vehicle"]

    def spawn_actor(self, description, transform, parent=0):
        actor = self._fault != "no_room" and self._world.spawn(description, transform, parent)
        if not actor:
            raise Refusal("Spawn failed because of collision at spawn position")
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
    if not no_wait:
        connection.sendall(msgpack.packb([1, number, None, result]))
    if (method, server._fault) == ("tick_cue", "crash_mid_tick"):
        server.misbehave("crash")


def main():
    print("flags", *sys.argv[1:])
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
