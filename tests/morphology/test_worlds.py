"""Every world's reward, ground and observation. Bodies are put where a test needs them."""

import dataclasses
import math

import mujoco
import numpy as np
import pytest
from helpers import ROOT
from unimals import QUADRUPED, vector_env_in

from paddock.errors import InputError
from paddock.runtime.messages import decode, encode
from paddock.studies.morphology.worlds.catalogue import WORLDS
from paddock.studies.morphology.worlds.ground import HEIGHT_MAP_M
from paddock.studies.morphology.worlds.vector_env import BlowUp

STILL = np.zeros((1, 8), np.float32)


def ground_at(envs, x_m, y_m):
    return envs.ground.heights_m(np.array([[complex(x_m, y_m)]]), [0])[0, 0]


def glide(envs, head, velocity=(0, 0), thing=None, thing_velocity=(0, 0)):
    """The reward and ending of a step in the air, where each thing moves by 0.02 x its velocity."""
    qpos, qvel = envs.batch.qpos[0], envs.batch.qvel[0]
    qpos[:15], qvel[:] = envs.model.qpos0[:15], 0
    qpos[:3], qvel[:2] = (*head, ground_at(envs, *head) + 8), velocity
    if thing is not None:
        qpos[-7:-4], qvel[-6:-4] = (*thing, ground_at(envs, *thing) + 5), thing_velocity
    _, [reward], [terminated], _, _ = envs.step(STILL)
    return pytest.approx(reward, abs=1e-6), terminated


@pytest.mark.parametrize(
    ("world", "changes", "told"),
    [
        ("ball", {"place": None}, "needs `place`"),
        ("VT", {"slope_deg": 5}, "not both"),
        ("obstacle", {"width_m": 5}, r"\(150, 60\)"),
        ("FT", {"behind_m": 200}, "must exceed behind_m"),
    ],
)
def test_a_world_that_cannot_be_built_is_refused(world, changes, told):
    with pytest.raises(InputError, match=told):
        dataclasses.replace(WORLDS[world], **changes)


@pytest.mark.parametrize(
    ("world", "factor", "half_width_m"),
    [
        ("FT", 1, 75),
        ("VT", 1, 50),
        ("obstacle", 1, 30),
        ("incline", 1 / math.cos(math.pi / 18), 20),
    ],
)
def test_speed_is_paid_until_a_side_is_near(world, factor, half_width_m):
    envs = vector_env_in(world, 1)
    assert glide(envs, (1, 0), (3, 2)) == (3 * factor, False)
    assert glide(envs, (1, half_width_m - 1.1), (-2, 0)) == (-2 * factor, False)
    assert glide(envs, (1, 0.9 - half_width_m)) == (0, True)


def test_point_navigation_pays_for_coming_nearer_and_for_staying():
    envs = vector_env_in("point_navigation", 1)
    goal = envs.goals[0, :2].copy()
    assert glide(envs, goal - (3, 4), (3, 4)) == (10, False)
    assert glide(envs, goal - (0, 0.51)) == (0, False)
    assert [glide(envs, goal - (0, 0.49)) for _ in range(2)] == [(10, False)] * 2


def test_patrol_swaps_its_goals():
    envs = vector_env_in("patrol", 1)
    assert glide(envs, (0, 0), (1, 0)) == (2, False)
    assert glide(envs, (4.6, 0), (1, 0)) == (12, False)
    assert glide(envs, (4.6, 0), (1, 0)) == (-2, False)
    assert glide(envs, (-4.6, 0)) == (10, False)
    assert glide(envs, (0, 0), (1, 0)) == (2, False)


@pytest.mark.parametrize(
    ("world", "margin_m", "mass_kg"),
    [("MVT", 0.75, 1), ("push_box_incline", 0.5, 2), ("ball", 0.5, 600 * 4 / 3 * math.pi * 0.2**3)],
)
def test_pushing_counts_once_the_thing_is_reached(world, margin_m, mass_kg):
    envs = vector_env_in(world, 1)
    assert envs.model.body("thing").mass[0] == pytest.approx(mass_kg)
    goal = envs.goals[0, :2].copy()
    thing = goal - (2, 0)
    far, near = thing - (margin_m + 0.1, 0), thing - (margin_m - 0.01, 0)
    assert glide(envs, far, (1, 0), thing) == (2, False)
    assert glide(envs, far, (2, 0), thing, (2, 0)) == (0, False)
    assert [glide(envs, near, thing=thing)[0] for _ in range(2)] == [10, 0]
    assert glide(envs, far, (2, 0), thing, (2, 0)) == (4, False)
    assert [glide(envs, far, thing=goal - (margin_m + each, 0))[0] for each in (0.01, -0.01)] == [
        0,
        10,
    ]


def test_exploration_pays_once_for_each_cell():
    envs = vector_env_in("exploration", 1, max_episode_steps=6)
    cells = [(0.2, -0.2), (1, 0), (1.4, 0.4), (0, 1), (-3, -3), (1, 0), (1, 0)]
    assert [glide(envs, each)[0] for each in cells] == [0, 1, 0, 1, 1, 0, 1]  # The last is anew.


def test_escape_pays_for_the_radius_and_ends_at_42():
    envs = vector_env_in("escape", 1)
    assert glide(envs, (3, -4), (3, -4)) == (0.1, False)
    assert glide(envs, (0, 41.99), (0, 1)) == (100.02, True)


def test_controls_cost_and_an_episode_reports_its_terms():
    envs, actions = vector_env_in("FT", 1, max_episode_steps=30), np.full((1, 8), 0.5, np.float32)
    start_m, steps = envs.batch.qpos[0, 0], []
    while not (steps and (steps[-1][2] | steps[-1][3])):
        steps.append(envs.step(actions))
    told = {key: value[0] for key, value in steps[-1][4]["final_info"].items()}
    assert told["task"] == pytest.approx(50 * (told["x_m"] - start_m))
    assert told["control_cost"] == pytest.approx(len(steps) * 8 * 0.25e-3)
    assert told["effort"] == pytest.approx(len(steps) * 0.5 * 4 * (150 + 200))
    assert sum(each[1][0] for each in steps) == pytest.approx(told["task"] - told["control_cost"])


@pytest.mark.parametrize(("world", "share"), [("FT", 0.5), ("incline", 0.2)])
def test_an_episode_ends_when_the_head_is_low(world, share):
    standing_m = 0.45 * math.sqrt(0.5) + 0.05
    for margin_m in (0.01, -0.01):
        envs = vector_env_in(world, 1)
        envs.batch.expand("geom_contype")[:] = 0
        envs.batch.qpos[0, :3] = 10, 0, ground_at(envs, 10, 0) + share * standing_m + margin_m
        assert envs.step(STILL)[2][0] == (margin_m < 0)


@pytest.mark.parametrize("world", WORLDS)
def test_the_heights_are_those_of_mujocos_ground_and_the_body_stands_on_it(world):
    envs, rng, size = vector_env_in(world), np.random.default_rng(0), WORLDS[world]
    model = envs.ground.models[1]
    mujoco.mj_forward(model, data := mujoco.MjData(model))
    for _ in range(25):
        x_m = round(rng.uniform(2, size.length_m - 4) - size.behind_m, 1)
        y_m = round(rng.uniform(-1, 1) * (size.width_m / 2 - 1), 1)
        above = np.array([x_m + 1e-6, y_m + 2e-6, 40])
        depth_m = mujoco.mj_ray(model, data, above, np.array([0, 0, -1.0]), None, 1, 1, None)
        looked_up_m = envs.ground.heights_m(np.array([[complex(x_m, y_m)]]), [1])[0, 0]
        assert 40 - depth_m == pytest.approx(looked_up_m, abs=1e-3) or np.hypot(x_m, y_m) < 1
    for _ in range(20):
        observations, _, terminated, _, _ = envs.step(np.zeros((2, 8), np.float32))
        assert not terminated.any()
    assert (observations["proprioception"][:, 32:36].sum(axis=1) > 0).all()  # The feet touch.
    sizes = {"proprioception": 2 * 8 + 3 * 4 + 16}
    sizes |= {"height_map": 1410} if world in ("VT", "MVT", "obstacle", "escape") else {}
    sizes |= dict.fromkeys(["goal"] * bool(size.place), 12 if size.thing else 3)
    assert {key: part.shape[1] for key, part in observations.items()} == sizes


def test_varied_terrain_is_new_in_each_episode_and_place_and_starts_flat():
    envs = vector_env_in("VT", max_episode_steps=1)
    grounds = [each.hfield("ground").data * 1.2 for each in envs.ground.models]
    envs.step(np.zeros((2, 8), np.float32))
    grounds += [each.hfield("ground").data * 1.2 for each in envs.ground.models]
    assert len({each.tobytes() for each in grounds}) == 4
    for heights in grounds:
        assert not heights[:, :80].any() and 0.2 <= heights.max() <= 1.2001
    assert any((heights != heights[0]).any() for heights in grounds)  # Only rubble varies across.


def test_the_physics_meets_the_terrain_of_the_episode():
    envs = vector_env_in("obstacle", 1, max_episode_steps=40)
    for _ in range(2):
        heights = envs.ground.models[0].hfield("ground").data
        assert 50 * 10**2 <= np.count_nonzero(heights) <= 50 * 60**2
        roofs = np.lib.stride_tricks.sliding_window_view(heights[::10, ::10], (4, 4)).min((2, 3))
        row, column = np.argwhere(roofs)[0]
        envs.batch.qpos[0, :3] += column + 1.5 - 3, row + 1.5 - 30, 4
        *_, (_, _, _, truncated, infos) = (envs.step(STILL) for _ in range(40))
        assert truncated[0] and 0.2 < infos["final_info"]["height_m"][0] < 0.6


def test_the_height_map_and_the_goal_turn_with_the_head():
    envs = vector_env_in("MVT", 1)
    across_m = np.linspace(-20, 20, 401)[:, None]
    envs.ground.models[0].hfield("ground").data[:] = (across_m + 20) / 40
    envs.batch.qpos[0, :7] = 20, 0, 5, math.sqrt(0.5), 0, 0, math.sqrt(0.5)  # It faces +y.
    envs.batch.qvel[0] = 0
    observations = envs.step(STILL)[0]
    assert (HEIGHT_MAP_M.real.min(), HEIGHT_MAP_M.real.max(), HEIGHT_MAP_M.imag.max()) == (-1, 4, 4)
    assert np.allclose(observations["height_map"][0], HEIGHT_MAP_M.real * 1.2 / 40, atol=1e-4)
    x_m, y_m, z_m = envs.goals[0] - envs.batch.qpos[0, :3]
    assert np.allclose(observations["goal"][0, 9:], (y_m, -x_m, z_m), atol=0.01)
    tips = observations["proprioception"][0, -8:].reshape(4, 2)
    assert np.allclose(tips, 0.225 * np.array([(1, 1), (1, -1), (-1, 1), (-1, -1)]), atol=0.01)


@pytest.mark.parametrize("world", ["MVT", "patrol", "exploration"])
def test_a_snapshot_restores_every_bit(world):
    actions = np.random.default_rng(0).uniform(-1, 1, (40, 2, 8)).astype(np.float32)
    envs, other = (
        vector_env_in(world, max_episode_steps=15),
        vector_env_in(world, max_episode_steps=15, seed=9),
    )
    *_, (latest, *_) = map(envs.step, actions[:20])
    assert encode(other.restore(decode(encode(envs.snapshot())))) == encode(latest)
    assert encode(list(map(envs.step, actions[20:]))) == encode(list(map(other.step, actions[20:])))


@pytest.mark.parametrize(("speed", "told"), [(np.nan, "BADQVEL"), (150, "faster than 100")])
def test_a_blow_up_is_noticed_and_leaves_no_file(speed, told, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    envs = vector_env_in("FT", 3, QUADRUPED)
    envs.batch.qvel[1, 2] = speed
    with pytest.raises(BlowUp, match=told):
        envs.step(np.zeros((3, 8), np.float32))
    assert not list(tmp_path.iterdir())


def test_the_manuals_world(tmp_path, monkeypatch):
    page = (ROOT / "docs/bodies-and-worlds.md").read_text()
    (tmp_path / "my_worlds.py").write_text(page.split("```python\n")[1].split("```")[0])
    monkeypatch.syspath_prepend(tmp_path)
    assert glide(vector_env_in("my_worlds:SIDEWAYS", 1), (0, 0), (3, 2)) == (2, False)
    with pytest.raises(InputError, match="my_worlds:Sidestep must be a"):
        vector_env_in("my_worlds:Sidestep")
