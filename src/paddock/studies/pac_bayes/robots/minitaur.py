"""A minitaur that sets its trot from a depth image, to cross ridged ground."""

import math
from collections.abc import Callable

import mujoco
import numpy as np
from PIL import Image
from scipy.spatial.transform import Rotation
from scipy.special import expit

from paddock.runtime import heartbeat
from paddock.studies.pac_bayes.robots import ridges
from paddock.studies.pac_bayes.robots.camera import pixel_rays
from paddock.studies.pac_bayes.robots.minitaur_body import LINKS, STEP_S, minitaur_xml
from paddock.studies.pac_bayes.robots.sketches import draw_trot
from paddock.studies.pac_bayes.settings import MinitaurSettings

EYE_M, RAYS = np.array([0.1, 0, 0.1]), pixel_rays((1, 0, -0.05), 90)
_STEPS_PER_TICK, _SETTLING_STEPS, _SETTLING_TICKS, _TICKS_PER_FRAME = 5, 100, 5, 3
_LEAST_UPRIGHT = 0.3
_SIZES = (2 * 25, 2, 4 * 222, 4)
# For each motor: whether its leg is of the first diagonal, and whether it is the outer one.
_DIAGONAL = np.array([1 if n.startswith(("front_left", "back_right")) else -1 for n in LINKS])
_OUTER = np.array([1 if name.endswith("outer") else -1 for name in LINKS])
_CROUCH_RAD = math.pi / 8
"""Beyond the right angle at which it is modelled."""


def motor_targets(outputs: np.ndarray, phases: np.ndarray) -> np.ndarray:
    """For each phase of the trot that the network's first three outputs describe."""
    swing, extension = 0.2 + 0.8 * outputs[:2]
    steering = min(outputs[2], 1 - swing, 1 - extension)
    reach = _OUTER * (_DIAGONAL * swing + steering) - _DIAGONAL * extension
    return _CROUCH_RAD + math.pi / 4 * np.outer(np.sin(phases), reach)


def network(policy: np.ndarray, depths_m: np.ndarray, senses: np.ndarray) -> np.ndarray:
    """Its weights are in the original's order."""
    filters, biases, linear, last_biases = np.split(policy, np.cumsum(_SIZES)[:-1])
    patches = depths_m.reshape(10, 5, 10, 5).transpose(1, 3, 0, 2).reshape(25, 100)
    seen = np.tanh(filters.reshape(2, 25) @ patches + biases[:, None])
    return expit(linear.reshape(4, -1) @ np.concatenate([seen.ravel(), senses]) + last_biases)


class Minitaur:
    weights = sum(_SIZES)

    def __init__(self, settings: MinitaurSettings) -> None:
        self._settings = settings
        # Otherwise MuJoCo also appends each warning to a file in the working folder.
        mujoco.set_mju_user_warning(print)

    def build(self, seed: int) -> tuple[mujoco.MjModel, np.ndarray]:
        """Also gives all boxes that the camera sees."""
        boxes = ridges.draw_boxes(seed, self._settings.max_angle_deg)
        model = mujoco.MjModel.from_xml_string(minitaur_xml(boxes))
        return model, ridges.with_goal_bar(boxes, self._settings.goal_m)

    def costs(self, seed: int, policies: np.ndarray) -> np.ndarray:
        model, boxes = self.build(seed)
        return np.array([self.walk(model, boxes, policy) for policy in policies])

    def walk(
        self,
        model: mujoco.MjModel,
        boxes: np.ndarray,
        policy: np.ndarray,
        watch: Callable[[mujoco.MjData], None] = lambda _: None,
    ) -> float:
        """Returns the cost. `watch` is called after every tick."""
        settings, data, phase = self._settings, mujoco.MjData(model), 0.0
        mujoco.mj_step(model, data, _SETTLING_STEPS)
        data.ctrl = _CROUCH_RAD
        mujoco.mj_step(model, data, _SETTLING_TICKS * _STEPS_PER_TICK)
        ticks_s = np.arange(settings.ticks_per_decision + 1) * _STEPS_PER_TICK * STEP_S
        for _ in range(settings.decisions):
            turn = Rotation.from_quat(data.qpos[3:7], scalar_first=True)
            if turn.as_matrix()[2, 2] < _LEAST_UPRIGHT or data.qpos[0] > settings.goal_m:
                break
            motors = data.actuator_length + math.pi / 2, data.actuator_velocity
            senses = np.concatenate([*motors, data.qpos[:3], turn.as_euler("xyz")])
            outputs = network(policy, _depths(data, boxes), senses)
            *phases, phase = phase + (40 + 40 * outputs[3]) * ticks_s
            for data.ctrl in motor_targets(outputs, np.array(phases)):
                mujoco.mj_step(model, data, _STEPS_PER_TICK)
                watch(data)
            heartbeat.beat()
            if data.warning.number.any():  # MuJoCo has reset it, and gone on.
                return math.nan
        return float(np.clip(1 - data.qpos[0] / settings.goal_m, 0, 1))

    def film(self, seed: int, policy: np.ndarray) -> list[Image.Image]:
        """In slow motion, as a stride is over in a tenth of a second."""
        (model, boxes), moments = self.build(seed), []

        def watch(data: mujoco.MjData) -> None:
            legs = [
                [data.body(f"{link}_upper").xpos, data.body(f"{link}_lower").xpos, tip.xpos]
                for link in LINKS
                for tip in [data.site(f"{link}_tip")]
            ]
            moments.append((np.array(legs), _depths(data, boxes), data.time))

        cost = self.walk(model, boxes, policy, watch)
        return [
            draw_trot(boxes, legs, depths_m, f"seed {seed}, cost {cost:.2f}, {time_s:.1f} s")
            for legs, depths_m, time_s in moments[::_TICKS_PER_FRAME]
        ]


def _depths(data: mujoco.MjData, boxes: np.ndarray) -> np.ndarray:
    turn = Rotation.from_quat(data.qpos[3:7], scalar_first=True).as_matrix()
    return ridges.depths_from(boxes, data.qpos[:3] + turn @ EYE_M, turn @ RAYS)
