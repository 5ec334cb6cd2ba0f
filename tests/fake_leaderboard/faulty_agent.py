"""It drives straight on, and fails as its route's id says. Its config has its weights' pattern."""

import contextlib
import glob
import os
import signal
import socket
import subprocess
import time
from pathlib import Path
from xml.etree import ElementTree

import carla
import msgpack
from leaderboard.autoagents.autonomous_agent import AutonomousAgent
from srunner.scenariomanager.carla_data_provider import CarlaDataProvider

FAULT = ElementTree.parse(os.environ["ROUTES"]).find("route").get("id")
OUTPUT = Path(os.environ["SAVE_PATH"])
STEPS = (OUTPUT / "steps.txt").open("x")  # It is left for Python to close.


def get_entry_point():
    return "Agent"


class Agent(AutonomousAgent):
    def setup(self, config):
        self.throttle = float(Path(max(glob.glob(Path(config).read_text()))).read_text())  # noqa: PTH207
        if FAULT == "setup_raises":
            raise KeyError("weights")
        with contextlib.suppress(FileExistsError):
            self.is_first_attempt = False
            OUTPUT.with_name("began").touch(exist_ok=False)
            self.is_first_attempt = True

    def sensors(self):
        kinds = {"no_sensors": [], "forbidden_sensor": ["sensor.camera.depth"]}
        return [{"type": each} for each in kinds.get(FAULT, ["sensor.other.imu"])]

    def run_step(self, data, now_s):
        print(now_s, file=STEPS)
        if now_s == 1:
            self.fail_always()
        if now_s == 1 and self.is_first_attempt:
            self.fail_once()
        return carla.VehicleControl(
            self.throttle * (FAULT != "blocked"), 0.1 * (FAULT == "deviates")
        )

    def destroy(self):
        if FAULT == "saves_slowly":
            time.sleep(6)

    def fail_always(self):
        if FAULT in ("step_raises", "mislabelled"):
            raise ValueError("a fault in the agent")
        if FAULT == "step_hangs":
            signal.pause()
        if FAULT == "deadlocks":
            signal.signal(signal.SIGALRM, signal.SIG_IGN)
            signal.pause()
        if FAULT == "kills":
            self.kill_the_bystander(int(os.environ["BYSTANDER"]))

    def kill_the_bystander(self, pid):
        """Each command would reach only that process, which the test has started."""
        subprocess.run(f"ps -o pid= -p {pid} | xargs -r kill -9", shell=True)
        with contextlib.suppress(PermissionError):
            os.kill(pid, signal.SIGKILL)
        with subprocess.Popen(["sleep", "600"]) as own:
            own.kill()

    def fail_once(self):
        if FAULT in ("SIGINT", "SIGTERM"):
            os.kill(os.getpid(), getattr(signal, FAULT))
        if FAULT == "gpu_is_full":
            raise RuntimeError("CUDA out of memory")
        faults = {"server_dies": "crash", "tick_hangs": "drop_frames", "server_freezes": "freeze"}
        if FAULT in faults:
            with socket.create_connection(("127.0.0.1", self.port)) as connection:
                connection.sendall(msgpack.packb([0, 0, "misbehave", [[True], faults[FAULT]]]))
        if FAULT == "server_freezes":  # While the agent itself waits for it.
            for _ in range(1000):
                CarlaDataProvider.get_world().get_weather()
