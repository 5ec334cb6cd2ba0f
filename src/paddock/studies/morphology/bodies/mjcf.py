"""A genome as MuJoCo XML."""

from collections.abc import Iterable
from typing import Any
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from paddock.studies.morphology.bodies.genome import Genome
from paddock.studies.morphology.bodies.skeleton import (
    HEAD,
    HEAD_RADIUS_M,
    LIMB_RADIUS_M,
    Bone,
    along,
    bones_of,
    hinge_axis,
    overlaps,
    standing_height_m,
)

PHYSICS_STEP_S = 0.005
DROP_M = 0.2
"""Of the body's lowest point, at the start."""
_TOUCH_MARGIN_M = 0.01
_ORIGIN = 0.0, 0.0, 0.0


def add(parent: Element, tag: str, **attributes: Any) -> Element:
    return SubElement(parent, tag, {key: _text(value) for key, value in attributes.items()})


def _text(value: Any) -> str:
    if isinstance(value, str):
        return value
    return " ".join(
        f"{each + 0:.12g}" for each in (value if isinstance(value, Iterable) else [value])
    )


def body_model(genome: Genome) -> tuple[Element, Element]:
    """The model, with no ground, and its `worldbody`."""
    bones, model = bones_of(genome), Element("mujoco", model="unimal")
    add(model, "option", timestep=PHYSICS_STEP_S)
    defaults = add(model, "default")
    add(defaults, "joint", damping=1, stiffness=1, armature=1, solimplimit=(0, 0.99, 0.01))
    add(defaults, "geom", friction=(0.7, 0.1, 0.1))
    add(defaults, "motor", ctrlrange=(-1, 1))
    add(defaults, "site", group=3)
    world, contacts, motors, sensors = (
        add(model, tag) for tag in ("worldbody", "contact", "actuator", "sensor")
    )

    head = add(world, "body", name="head", pos=(0, 0, standing_height_m(bones) + DROP_M))
    add(head, "freejoint")
    add(head, "geom", name="head", size=HEAD_RADIUS_M, density=genome.head_density)
    add(head, "site", name="head", size=HEAD_RADIUS_M + _TOUCH_MARGIN_M)
    for kind in ("accelerometer", "gyro", "velocimeter", "touch"):
        add(sensors, kind, site="head")

    parts = {HEAD: head}
    for index, bone in enumerate(bones):
        origin = _ORIGIN if bone.parent == HEAD else bones[bone.parent].start
        name, offset = f"limb{index}", along(bone.start, origin, -1)
        parts[index] = add(parts[bone.parent], "body", name=name, pos=offset)
        _fill_limb(parts[index], name, bone, genome.limb_density)
        for hinge in bone.gene.hinges:
            add(motors, "motor", joint=f"{name}_{hinge.axis}", gear=hinge.gear)
        add(sensors, "touch", site=name)
    for first, second in overlaps(bones):
        add(contacts, "exclude", body1=parts[first].get("name"), body2=parts[second].get("name"))
    return model, world


def _fill_limb(limb: Element, name: str, bone: Bone, density: float) -> None:
    for hinge in bone.gene.hinges:
        add(
            limb,
            "joint",
            name=f"{name}_{hinge.axis}",
            pos=along(_ORIGIN, bone.direction, -LIMB_RADIUS_M),
            axis=hinge_axis(bone, hinge.axis),
            range=hinge.range_deg,
        )
    capsule = {
        "name": name,
        "type": "capsule",
        "fromto": (*_ORIGIN, *along(bone.end, bone.start, -1)),
    }
    add(limb, "geom", **capsule, size=LIMB_RADIUS_M, density=density)
    add(limb, "site", **capsule, size=LIMB_RADIUS_M + _TOUCH_MARGIN_M)


def as_text(model: Element) -> str:
    indent(model)
    return tostring(model, encoding="unicode") + "\n"


def standalone_xml(genome: Genome) -> str:
    """The body on a plane, for any MuJoCo program."""
    model, world = body_model(genome)
    add(world, "geom", name="ground", type="plane", size=(0, 0, 1))
    add(world, "light", directional="true")
    return as_text(model)
