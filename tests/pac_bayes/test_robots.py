"""The robots, against MuJoCo's own rays and distances, and against torch."""

import mujoco
import numpy as np
import pytest
import torch
from helpers import python, run
from torch import nn

from paddock.studies.pac_bayes.robot import make_robot, require_full_reset, roll_out
from paddock.studies.pac_bayes.robots import biped, corridor, minitaur, quadrotor, ridges
from paddock.studies.pac_bayes.robots.quadrotor_policy import choose
from paddock.studies.pac_bayes.settings import QuadrotorSettings, RobotSettings

RANDOM = np.random.default_rng
DIGEST_OF_KERNELS = """
import hashlib
import numpy as np
from paddock.studies.pac_bayes.robots import corridor
from paddock.studies.pac_bayes.robots import minitaur
from paddock.studies.pac_bayes.robots import quadrotor
from paddock.studies.pac_bayes.robots import ridges
from paddock.studies.pac_bayes.settings import QuadrotorSettings

settings, eye = QuadrotorSettings(), np.array([0.3, 0.2, 0.6])
policies = 0.3 * np.random.default_rng(0).standard_normal((30, 13_943), "f4")
for results_of in (
    lambda seed: corridor.depths_from(corridor.draw_cylinders(seed, settings), eye, quadrotor.RAYS),
    lambda seed: quadrotor.Quadrotor(settings).costs(seed, policies),
    lambda seed: ridges.depths_from(ridges.draw_boxes(seed, 30), eye, minitaur.RAYS.astype(float)),
):
    print(hashlib.sha256(np.array([results_of(seed) for seed in range(30)])).hexdigest())
"""


def robot_of(name, **arguments):
    return make_robot(RobotSettings(name=name, arguments=arguments))


def words(numbers):
    return " ".join(map(str, numbers))


def corridor_in_mujoco(cylinders):
    geoms = "".join(
        f'<geom type="cylinder" size="{r} 5" pos="{x} {y} 0" zaxis="{words(axis)}"/>'
        for x, y, r, *axis in cylinders
    )
    walls = "".join(f'<geom type="box" size=".1 7 2" pos="{x} 7 2"/>' for x in (-5, 5))
    model = mujoco.MjModel.from_xml_string(
        f"""<mujoco><worldbody>{geoms}{walls}<geom type="box" size="5 7 .1" pos="0 7 4.1"/>
        <geom type="plane" size="0 0 1"/>
        <body mocap="true"><geom type="cylinder" size=".3 .05"/></body></worldbody></mujoco>"""
    )
    return model, mujoco.MjData(model)


def mujocos_depths(model, data, eye, rays, without_body):
    mujoco.mj_forward(model, data)
    only, hit = np.array([1, 0, 0, 0, 0, 0], np.uint8), np.zeros(1, np.int32)
    found = [
        mujoco.mj_ray(model, data, eye, ray, only, True, without_body, hit)
        for ray in np.ascontiguousarray(rays.T, float)
    ]
    return np.where(np.array(found) < 0, 1000, np.minimum(found, 1000))


def loaded(module, policy):
    nn.utils.vector_to_parameters(torch.from_numpy(policy), module.parameters())
    return module


def test_a_seed_is_the_originals_world():
    first = corridor.draw_cylinders(580, QuadrotorSettings())[0]
    assert first[:3] == pytest.approx([4.6488, 0.4817, 0.1696], abs=1e-4)


def test_the_primitives_are_as_published():
    ends = quadrotor.PATHS_M[:, -1]
    assert (ends[:, 1].min(), ends[:, 1].max()) == pytest.approx((1.17, 1.19), abs=0.01)
    assert quadrotor.PATHS_M[5 * 4 + 1, 0] == pytest.approx([0.037, 0, -0.0187], abs=1e-3)
    assert (quadrotor.NORMALS[:, -1] == (0, 0, 1)).all()
    # It leans into a swerve to the right, and then out of it.
    assert quadrotor.NORMALS[22, 2, 0] > 0.2 and quadrotor.NORMALS[22, 15, 0] < -0.2


def test_the_quadrotor_sees_and_touches_what_mujoco_does():
    random, wrong, contacts = RANDOM(0), 0, 0
    for seed in range(4):
        model, data = corridor_in_mujoco(
            cylinders := corridor.draw_cylinders(seed, QuadrotorSettings())
        )
        eye = np.array([seed - 2, 0.2 + 3 * seed, 0.7 * seed + 1])
        ours = corridor.depths_from(cylinders, eye, quadrotor.RAYS)
        theirs = mujocos_depths(model, data, eye, quadrotor.RAYS, without_body=1)
        assert np.isclose(ours, theirs, rtol=1e-3).mean() > 0.997
        for _ in range(400):
            centre, normal = random.uniform((-4.8, 0.5, 0.1), (4.8, 13, 3.9)), random.normal(size=3)
            data.mocap_pos[0], normal = centre, normal / np.linalg.norm(normal)
            mujoco.mju_quatZ2Vec(data.mocap_quat[0], normal)
            mujoco.mj_kinematics(model, data)
            disc = model.ngeom - 1
            gap_m = min(mujoco.mj_geomDistance(model, data, g, disc, 1, None) for g in range(disc))
            is_hit = corridor.first_contact(cylinders, centre[None], normal[None]) == 0
            contacts, wrong = contacts + is_hit, wrong + (is_hit != (gap_m < 0))
    assert contacts > 150 and wrong <= 5  # Our cylinders' ends are round.


def test_the_quadrotors_network_is_the_originals_in_torch():
    layers = nn.Sequential(
        *(nn.Conv2d(1, 2, 4, 2), nn.ELU(), nn.Conv2d(2, 1, 2), nn.ELU(), nn.Flatten()),
        *(nn.Linear(529, 25), nn.ELU(), nn.Linear(25, 25), nn.Tanh()),
    )
    scales = np.geomspace(1e-4, 0.3, 60, dtype="f4")[:, None]
    policies = scales * RANDOM(0).standard_normal((60, 13_943), "f4")
    image = torch.from_numpy(RANDOM(1).uniform(0, 9, (1, 1, 50, 50)).astype("f4"))
    blocks = nn.functional.avg_pool2d(image[..., 9:34, 13:38], 5).flatten()
    cells = [int((1000 * loaded(layers, each)(image) + blocks).argmax()) for each in policies]
    chosen = choose(policies, np.arange(60), image.numpy()[0, 0])
    assert chosen.tolist() == [5 * (cell % 5) + 4 - cell // 5 for cell in cells]
    assert len(set(cells)) > 15


def test_the_quadrotors_cost_is_the_share_that_it_did_not_fly():
    climber = np.zeros((1, 13_943), "f4")
    climber[0, -23] = 9  # The top row's middle cell, which climbs a metre.
    # From 2 m, the first primitive leaves it at 2.95, and the second brings its rim to the roof.
    heights_m = 2 + np.cumsum([0, *[quadrotor.PATHS_M[14, -1, 2]] * 2])[:, None]
    tilt = quadrotor.NORMALS[14, :, 2]
    tops_m = heights_m + quadrotor.PATHS_M[14, :, 2] + 0.3 * np.sqrt(1 - tilt**2) + 0.05 * abs(tilt)
    tick = np.flatnonzero(tops_m > 4)[0]
    assert robot_of("quadrotor", obstacles=0).costs(0, climber) == pytest.approx(1 - tick / 239)
    climber[0, -23], climber[0, -13] = 0, 9
    assert robot_of("quadrotor", obstacles=0).costs(0, climber) == 0


@pytest.mark.parametrize(
    ("name", "arguments", "count"),
    [("quadrotor", {}, 30), ("minitaur", {"decisions": 3}, 4), ("biped", {"strides": 15}, 9)],
)
def test_a_cost_depends_only_on_its_seed_and_policy(name, arguments, count):
    robot = robot_of(name, **arguments)
    policies = 0.3 * RANDOM(0).standard_normal((count, robot.weights), "f4")
    together = roll_out(robot, 5, policies)
    assert len(set(together)) > 2 and (roll_out(robot, 6, policies) != together).any()
    assert together.tolist() == [roll_out(robot, 5, each[None])[0] for each in policies]
    require_full_reset(robot, 5, policies, together)
    first, *_, last = robot.film(5, policies[0])
    assert first.size == last.size and first.tobytes() != last.tobytes()


def test_kernels_give_the_same_bits_fresh_and_from_the_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    fresh = run(python(DIGEST_OF_KERNELS))
    assert fresh.returncode == 0, fresh.stdout
    assert list(tmp_path.rglob("*.nbc"))
    assert run(python(DIGEST_OF_KERNELS)).stdout == fresh.stdout


def test_the_minitaur_walks_with_its_loops_closed():
    robot, gaps_m = robot_of("minitaur", max_angle_deg=0), []
    (model, boxes), policy = robot.build(0), np.zeros(944, "f4")
    assert model.body_mass.sum() == pytest.approx(7.166, abs=1e-3)

    def watch(data):
        ends = [data.site(link).xpos for link in minitaur.LINKS]
        gaps_m.append(np.linalg.norm(np.subtract(ends[::2], ends[1::2]), axis=1).max())

    policy[-4:] = 2, 0, -9, -2
    assert robot.walk(model, boxes, policy, watch) == 0
    assert np.mean(gaps_m) < 0.003 and len(gaps_m) > 300
    assert 0.1 < robot_of("minitaur").costs(0, policy[None]) < 1
    model.opt.gravity[2] = -1e12
    assert np.isnan(robot.walk(model, boxes, policy))


def test_the_minitaur_sees_the_ground_that_it_walks_on():
    model, boxes = robot_of("minitaur").build(3)
    model.geom_group[model.geom_bodyid > 0] = 1
    eye = np.array([1.0, 0.3, 0.35])
    theirs = mujocos_depths(model, mujoco.MjData(model), eye, minitaur.RAYS, without_body=-1)
    assert np.isclose(ridges.depths_from(boxes[:-1], eye, minitaur.RAYS), theirs).mean() > 0.997
    # The two boxes of a ridge meet at its peak.
    (x, z, pitch, half), (other_x, *_) = boxes[:2]
    peak = x + 1j * z + half * (1 + 1j) * np.exp(-1j * pitch)
    assert (peak.real, peak.imag) == pytest.approx(((x + other_x) / 2, 0.5 * np.sin(-pitch)))


def test_the_minitaurs_network_and_gait_are_the_originals():
    policy = 0.1 * RANDOM(0).standard_normal(944, "f4")
    convolution, linear = loaded(nn.Sequential(nn.Conv2d(1, 2, 5, 5), nn.Linear(222, 4)), policy)
    image, senses = torch.rand(1, 50, 50), torch.rand(22)
    outputs = linear(torch.cat([convolution(image).tanh().flatten(), senses])).sigmoid()
    ours = minitaur.network(policy, image.numpy().ravel(), senses.numpy())
    assert ours == pytest.approx(outputs.tolist(), abs=1e-6)

    [targets] = minitaur.motor_targets(np.array([0.5, 0.25, 0.1]), np.array([np.pi / 2]))
    angles = dict(zip(minitaur.LINKS, (targets + np.pi / 2) / np.pi, strict=True))
    assert angles["front_left_outer"] == pytest.approx(5 / 8 - 0.4 / 4 + 0.7 / 4)
    assert angles["back_left_inner"] == pytest.approx(5 / 8 + 0.4 / 4 + 0.5 / 4)


def test_a_biped_that_turns_with_the_force_follows_better_than_one_that_ignores_it():
    straight, yielding = np.zeros((2, 689), "f4")
    straight[-10] = 1
    # The gait whose angle is nearest to 12 degrees per N s of leftward impulse wins.
    yielding[1], yielding[70] = 0.05, 1
    yielding[290:670:20], yielding[-19:] = 8.4 * biped.GAITS_RAD, -(biped.GAITS_RAD**2)
    costs = [robot_of("biped").costs(seed, np.array([straight, yielding])) for seed in range(20)]
    ignoring, following = np.mean(costs, axis=0)
    assert following < 0.8 * ignoring
    velocities = biped.leader_velocities(0, 200)
    assert abs(velocities) == pytest.approx(0.65)
    assert np.degrees(np.unwrap(np.angle(velocities)))[20::40].round(6) % 15 == pytest.approx(0)
