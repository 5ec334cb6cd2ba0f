"""The minitaur as MuJoCo XML: four five-bar legs, each a loop that a ball joint closes.

It is modelled standing, with every motor at a right angle and every loop closed. So those are
the joints' zeros.
"""

import itertools
import math

import numpy as np

from paddock.studies.pac_bayes.robots.ridges import HALF_WIDTH_M

STEP_S = 0.002
LEGS = [f"{end}_{side}" for side in ("left", "right") for end in ("front", "back")]
LINKS = [f"{leg}_{link}" for leg, link in itertools.product(LEGS, ("outer", "inner"))]
"""In the order of the motors."""
_UPPER_M, _MOTOR_ASIDE_M = 0.101, 0.03275
_TO_JOINT_M = {"outer": 0.208, "inner": 0.200}
_LOWER = {"outer": (0.240, 0.066), "inner": (0.216, 0.055)}
"""Length and mass."""


def minitaur_xml(boxes: np.ndarray) -> str:
    ground = "".join(
        f'<geom class="ground" type="box" pos="{x} 0 {z}" euler="0 {pitch} 0"'
        f' size="{half} {HALF_WIDTH_M} {half}"/>'
        for x, z, pitch, half in boxes
    )
    loops = "".join(f'<connect site1="{leg}_outer" site2="{leg}_inner"/>' for leg in LEGS)
    motors = "".join(f'<position joint="{link}" kp="8" kv="0.3"/>' for link in LINKS)
    return f"""
    <mujoco>
      <compiler angle="radian"/>
      <option timestep="{STEP_S}" gravity="0 0 -10" integrator="implicitfast"/>
      <default>
        <geom contype="1" conaffinity="0" friction="1"/>
        <equality solref="0.004 1" solimp="0.99 0.999 0.001"/>
        <default class="ground"><geom contype="0" conaffinity="1"/></default>
      </default>
      <worldbody>
        <geom class="ground" type="plane" size="0 0 1"/>{ground}
        <body name="base" pos="0 0 0.2">
          <freejoint/>
          <inertial pos="0.05 0 0" mass="1.8125" diaginertia="0.00475 0.01387 0.01578"/>
          <geom type="box" size="0.1475 0.071 0.039"/>
          {_frame("left", 1)}{_frame("right", -1)}
        </body>
      </worldbody>
      <equality>{loops}</equality>
      <actuator>{motors}</actuator>
    </mujoco>"""


def _frame(side: str, leftward: int) -> str:
    links = "".join(
        _link(f"{end}_{side}", kind, x_m, leftward)
        for (end, x_m), kind in itertools.product((("front", 0.20268), ("back", -0.20268)), _LOWER)
    )
    return f"""
    <body pos="0 {leftward * 0.1165} -0.011" euler="{leftward * math.radians(5)} 0 0">
      <inertial pos="0 0 0" mass="1.3668" diaginertia="0.00381 0.03285 0.03576"/>
      <geom type="box" size="0.245 0.078 0.025"/>{links}
    </body>"""


def _link(leg: str, kind: str, x_m: float, leftward: int) -> str:
    """A motor with its upper and lower link. Its angle grows from link up to link down."""
    outward = 1 if kind == "outer" else -1
    # The outer knee points back. The other way round, the original's trot would go backwards.
    forward, motor_y_m = -outward, leftward * outward * _MOTOR_ASIDE_M
    # Where the circles about the two knees meet.
    squares = _TO_JOINT_M["outer"] ** 2 - _TO_JOINT_M["inner"] ** 2
    joint_x_m = squares / (4 * _UPPER_M) - forward * _UPPER_M
    joint = np.array([joint_x_m, 0, -math.sqrt(_TO_JOINT_M[kind] ** 2 - joint_x_m**2)])
    length_m, mass_kg = _LOWER[kind]
    tip_x_m, _, tip_z_m = joint * (length_m / _TO_JOINT_M[kind])
    # The inner link ends just past the joint, and never reaches the ground.
    touch = "" if kind == "outer" else 'contype="0"'
    return f"""
    <body name="{leg}_{kind}_upper" pos="{x_m} {motor_y_m} 0">
      <joint name="{leg}_{kind}" axis="0 {forward} 0"/>
      <geom type="cylinder" size="0.0425 0.013" zaxis="0 1 0" mass="0.241" contype="0"/>
      <geom type="capsule" size="0.005" fromto="0 0 0 {forward * _UPPER_M} 0 0" mass="0.026"
            contype="0"/>
      <body name="{leg}_{kind}_lower" pos="{forward * _UPPER_M} {-motor_y_m} 0">
        <joint axis="0 1 0"/>
        <geom type="capsule" size="0.0085" fromto="0 0 0 {tip_x_m} 0 {tip_z_m}" mass="{mass_kg}"
              {touch}/>
        <site name="{leg}_{kind}" pos="{joint[0]} 0 {joint[2]}"/>
        <site name="{leg}_{kind}_tip" pos="{tip_x_m} 0 {tip_z_m}"/>
      </body>
    </body>"""
