"""The design space, checked against what MuJoCo makes of it."""

import itertools
import json
from collections import Counter
from typing import get_args

import mujoco
import numpy as np
import pytest
from scipy.optimize import linear_sum_assignment
from unimals import QUADRUPED, body, limb

from paddock.errors import InputError
from paddock.studies.morphology.bodies.founders import draw_founders, looks
from paddock.studies.morphology.bodies.genome import Genome
from paddock.studies.morphology.bodies.mjcf import standalone_xml
from paddock.studies.morphology.bodies.mutation import Breeder
from paddock.studies.morphology.bodies.skeleton import HEAD, bones_of, is_sound, overlaps
from paddock.studies.morphology.bodies.space import DesignSpace, Mutation

SPACE, MUTATIONS = DesignSpace(), get_args(Mutation)
MIRROR = np.array([1, -1, 1])


def at_rest(genome):
    model = mujoco.MjModel.from_xml_string(standalone_xml(genome))
    mujoco.mj_forward(model, data := mujoco.MjData(model))
    return model, data


def limb_geoms(model):
    return [model.geom(f"limb{index}").id for index in range(model.nbody - 2)]


def as_set(rows):
    return sorted(map(tuple, np.round(rows, 6) + 0))


def check(genome):
    model, data = at_rest(genome)
    geoms = limb_geoms(model)
    assert 1 <= len(geoms) == genome.limb_count <= 10
    assert all(contact.dist > -1e-6 for contact in data.contact)
    for pair in model.exclude_signature:  # Only twins, on one parent.
        first, second = divmod(pair, 2**16)
        assert model.body_parentid[first] == model.body_parentid[second]
        assert np.allclose(data.xpos[first], MIRROR * data.xpos[second])
    assert abs(data.subtree_com[1, 1]) < 1e-9
    limbs = np.c_[data.geom_xpos[geoms], model.body_mass[2:]]
    assert as_set(limbs) == as_set(limbs * [*MIRROR, 1])
    assert np.isclose(min(data.geom_xpos[geoms, 2] - lowest_reach(model, data, geoms)), 0.2) or (
        np.isclose(data.qpos[2], 0.3)
    )
    assert set(model.actuator_gear[:, 0]) <= {150, 200, 250, 300}
    assert set(np.round(2 * model.geom_size[geoms, 1], 6)) <= {0.25, 0.35, 0.45}
    assert {tuple(each) for each in np.degrees(model.jnt_range[1:]).round()} <= set(
        SPACE.ranges_deg
    )
    assert Genome.of(json.loads(json.dumps(genome.plain()))) == genome


def lowest_reach(model, data, geoms):
    return np.abs(data.geom_xmat[geoms, 8]) * model.geom_size[geoms, 1] + 0.05


@pytest.mark.parametrize(
    ("chains", "checked"), [(150, 3), pytest.param(5000, 20, marks=pytest.mark.soak)]
)
def test_every_body_of_a_mutation_chain_is_valid_symmetric_and_new(chains, checked):
    used, counts = Counter(), set()
    for chain in range(chains):
        breeder = Breeder(SPACE, np.random.default_rng(chain))
        check(genome := breeder.founder(MUTATIONS))
        assert 2 <= genome.limb_count <= 9
        for left in reversed(range(20)):
            parent, (genome, mutation) = genome, breeder.mutate(genome, MUTATIONS)
            used[mutation] += 1
            counts.add(genome.limb_count)
            assert np.sign(genome.limb_count - parent.limb_count) == (
                (mutation == "grow_limb") - (mutation == "delete_limb")
            )
            if left < checked:
                assert standalone_xml(genome) != standalone_xml(parent)
                check(genome)
    assert set(used) == set(MUTATIONS) and min(used.values()) > 0.7 * max(used.values())
    assert counts == set(range(1, 11))


@pytest.mark.parametrize(
    ("mutation", "changed"),
    [
        ("gear", {"actuator_gear"}),
        ("joint_angle", {"jnt_range"}),
        ("density", {"body_mass"}),
        ("limb_params", {"body_mass", "geom_size"}),
    ],
)
def test_a_mutation_changes_only_its_own(mutation, changed):
    child, _ = Breeder(SPACE, np.random.default_rng(0)).mutate(QUADRUPED, [mutation])
    (old, _), (new, _) = at_rest(QUADRUPED), at_rest(child)
    fields = "actuator_gear", "jnt_range", "body_mass", "geom_size"
    assert {f for f in fields if not np.allclose(getattr(old, f), getattr(new, f))} == changed


def test_a_body_that_cannot_change_is_an_error():
    breeder = Breeder(DesignSpace(most_limbs=4, founder_limbs=[4]), np.random.default_rng(0))
    assert breeder.mutate(QUADRUPED, ["grow_limb", "gear"])[1] == "gear"
    with pytest.raises(InputError, match="None of grow_limb can change a body with 4 limbs"):
        breeder.mutate(QUADRUPED, ["grow_limb"])


def test_overlaps_are_those_that_mujoco_measures():
    rng, found = np.random.default_rng(0), 0

    def wild(at, depth):
        children = [wild(rng.choice(["middle", "tip"]), depth + 1) for _ in range(2 - depth)]
        azimuth_deg = 45 * rng.integers(5) if depth == 0 else 180 * rng.integers(2)
        polar_deg = rng.choice([90, 135] if depth == 0 else [90, 135, 180])
        return limb(at, int(azimuth_deg), int(polar_deg), rng.choice([0.2, 0.4]), *children)

    for _ in range(40):
        bones = bones_of(genome := body(wild("centre", 0), wild("centre", 0)))
        model, data = at_rest(genome)
        geoms = {HEAD: model.geom("head").id, **dict(enumerate(limb_geoms(model)))}
        measured = {
            (first, second)
            for first, second in itertools.combinations(geoms, 2)
            if bones[second].parent != first
            and mujoco.mj_geomDistance(model, data, geoms[first], geoms[second], 1, None) < -1e-6
        }
        assert set(overlaps(bones)) == measured
        found += len(measured)
    assert found > 100


def test_the_rules_of_growth():
    def with_child(child):
        return body(limb("centre", 0, 180, 0.3, child))

    assert is_sound(with_child(limb("middle", 0, 90)))
    assert not is_sound(with_child(limb("middle", 0, 180)))
    assert not is_sound(body(limb("centre", 0, 180), limb("centre", 0, 135)))
    twins = with_child(limb("tip", 45, 135))
    assert is_sound(twins) and at_rest(twins)[0].nexclude == 1


def test_hinges_lie_in_the_capsules_frame_and_twins_move_as_mirror_images():
    for azimuth_deg, polar_deg in itertools.product((45, 90, 135), (90, 135)):
        child = limb("tip", 0, 135)
        model, data = at_rest(body(limb("centre", azimuth_deg, polar_deg, 0.3, child)))
        for name in ("limb0", "limb1"):
            frame = data.geom(name).xmat.reshape(3, 3)
            assert np.allclose([data.joint(f"{name}_{a}").xaxis for a in "xy"], frame.T[:2])
        data.qpos[7:] = 2 * [0.3, -0.2, 0.1, 0.4]
        mujoco.mj_forward(model, data)
        assert np.allclose(data.geom("limb1").xpos, MIRROR * data.geom("limb3").xpos)


def test_look_alikes_are_those_that_comparing_all_pairs_finds():
    genomes = [Breeder(SPACE, np.random.default_rng(n)).founder(MUTATIONS) for n in range(150)]
    frames = [data.geom_xmat[limb_geoms(model)] for model, data in map(at_rest, genomes)]
    matches = 0
    for (one, first), (other, second) in itertools.combinations(
        zip(genomes, frames, strict=True), 2
    ):
        costs = np.linalg.norm(first[:, None] - second, axis=2)
        is_match = len(first) == len(second) and costs[linear_sum_assignment(costs)].sum() < 0.2
        assert is_match == (looks(one) == looks(other))
        matches += is_match
    assert matches > 10


def test_founders_differ_unless_the_space_is_too_small():
    founders = draw_founders(SPACE, 12, seed=0)
    assert len(set(map(looks, founders))) == 12 and founders == draw_founders(SPACE, 12, seed=0)
    others = draw_founders(SPACE, 12, seed=0, unlike=founders)
    assert len(set(map(looks, founders + others))) == 24
    few = draw_founders(DesignSpace(founder_limbs=[1]), 20, seed=0)
    assert len(few) == 20 and len(set(map(looks, few))) == 11  # 5 single limbs, and 6 pairs.
