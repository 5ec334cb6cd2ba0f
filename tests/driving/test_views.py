"""The bird's-eye view and the rewards' terms, against geometry and arithmetic done another way."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.path import Path as Polygon
from pools import SteppedPool
from scipy.spatial import KDTree
from straight_road import coast, start, straight_stage
from xodr import lane, places, section, signal

from paddock.driving.env import DrivingVectorEnv
from paddock.driving.maps.town import Surface
from paddock.driving.routes.sources import random_stage
from paddock.driving.scene import Scene
from paddock.driving.settings import BirdsEyeSettings, TrafficSettings
from paddock.driving.task.birds_eye import CHANNELS, Frame, draw_birds_eye
from paddock.driving.task.raster import fill_quad
from paddock.driving.task.state import ACTOR, LIGHT, Kind, Lamp, Light, Outcome
from paddock.envs.settings import ChunkSpec
from paddock.errors import InputError
from paddock.seeds import derive_seed


@pytest.fixture(scope="module")
def stage():
    return random_stage("Hazel", routes=8)


@given(st.integers(0, 2**32))
def test_a_quad_covers_the_pixels_whose_centres_are_in_it(seed):
    rng, image = np.random.default_rng(seed), np.zeros((20, 30), np.uint8)
    on_circle = np.exp(1j * np.sort(rng.uniform(0, 2 * np.pi, 4)))[:: rng.choice([1, -1])]
    corners = (complex(*rng.uniform(-5, 35, 2)) + rng.uniform(1, 25) * on_circle).view(float)
    fill_quad(image, *map(tuple, corners.reshape(4, 2)), 1)
    centres = np.mgrid[:20, :30][::-1].reshape(2, -1).T + 0.5
    assert (image.ravel() == Polygon(corners.reshape(4, 2)).contains_points(centres)).all()


@pytest.mark.parametrize(("size_px", "px_per_m", "behind_px"), [(256, 2, 100), (45, 0.7, 5)])
def test_the_road_is_where_the_map_has_it_at_any_size(stage, size_px, px_per_m, behind_px):
    env = DrivingVectorEnv(town=[stage] * 4)
    env.reset(seed=0)
    for _ in range(100):
        env.step(env.simulator.expert_actions())
    settings = BirdsEyeSettings(size_px=size_px, px_per_m=px_per_m, behind_px=behind_px)
    points = stage.town.points[stage.town.points["surface"] == Surface.DRIVING]
    tree = KDTree(places(points)[:, None].view(float))
    rows, columns = np.mgrid[:size_px, :size_px] + 0.5
    around = (size_px - behind_px - rows + 1j * (columns - size_px / 2)) / px_per_m
    views = env.simulator.birds_eye_views(settings)
    for ego, view in zip(env.simulator.state.actors[:, 0], views, strict=True):
        spots = complex(ego.x, ego.y) + around * complex(ego.cos, ego.sin)
        distances_m, nearest = tree.query(spots[..., None].view(float))
        outside_m = distances_m - points["half_width_m"][nearest]
        assert (view[0][outside_m < -0.1] == 255).all() and not view[0][outside_m > 0.4].any()
        assert view[0].any()


def test_each_channel_shows_its_own_from_plain_lists(tmp_path):
    solid, broken = (f'<roadMark sOffset="0" type="{kind}"/>' for kind in ("solid", "broken"))
    lanes = section(lane(-1, inside=broken), lane(-2, inside=solid), lane(-3, 2, "shoulder"))
    limit = '<type s="0"><speed max="10"/></type><type s="60"><speed max="15.33"/></type>'
    stage = straight_stage(tmp_path, signal(1000001, 40) + limit, lanes)
    [guarded, _] = np.flatnonzero(stage.town.lanes["signal"])
    actors = np.zeros(4, ACTOR)
    actors["cos"], actors["x"], actors["y"] = 1, [10, 30, 20, 5], [1.75, 1.75, -6.25, 21.75]
    actors["kind"] = Kind.VEHICLE, Kind.VEHICLE, Kind.WALKER, Kind.STATIC
    actors["half_length_m"], actors["half_width_m"] = [2, 2, 0.5, 0.1], [1, 1, 0.5, 0.1]
    actors["speed_mps"][1], actors["lamps"][1] = 6.33, Lamp.BRAKE
    lights, view = np.array([(guarded, Light.YELLOW, 1.5)], LIGHT), np.zeros((10, 256, 256), "u1")
    route = stage.course.waypoints_of(0)
    draw_birds_eye(stage.town, route, 0, actors, lights, guarded, Frame(2.0, 100.0), view)

    def at(channel, ahead_m, right_m):
        return view[CHANNELS.index(channel), int(156 - 2 * ahead_m), int(128 + 2 * right_m)]

    assert [at("road", 70, each) for each in (-2.5, 0, 3.5, 6.5)] == [0, 255, 255, 0]
    assert [at("shoulder", 9, each) for each in (3.5, 6.5)] == [0, 255]
    assert [at("lane_marks", 9, each) for each in (-1.75, 0, 1.75, 5.25)] == [0, 0, 127, 255]
    assert [at("vehicles", each, 0) for each in (0, 18.5, 21, 26, 27.5)] == [0, 111, 159, 159, 0]
    assert (view[CHANNELS.index("walkers")] == 136).sum() == 16 and at("walkers", 10, -8)
    assert (view[CHANNELS.index("static_objects")] > 0).sum() == 16 and at("static_objects", -5, 20)
    assert (at("lights", 30, 0), at("stop_signs", 30, 0), at("lights", 33, 0)) == (212, 255, 0)
    assert at("speed_signs", 51, 0) in (190, 191) and not at("speed_signs", 30, 0)
    assert not view[CHANNELS.index("route")].any()  # There is no junction.

    def draw_as_carl(passed_m):
        view[:] = 0
        frame = Frame(2.0, 100.0, like_carl=True)
        draw_birds_eye(stage.town, route, passed_m, actors, lights, guarded, frame, view)

    # Its brake light is 1.5 m behind the centre, and its speed line starts at the bumper.
    actors["half_length_m"][1] = 4
    draw_as_carl(passed_m=0)
    assert [at("vehicles", each, 0) for each in (16.7, 18.5, 30, 31)] == [159, 111, 159, 0]
    assert (at("static_objects", -5, 20), at("lights", 30, 0)) == (255, 212)
    draw_as_carl(passed_m=70)
    assert not view[CHANNELS.index("lights")].any()


def test_the_simulator_shows_its_lights_turns_and_lamps(stage):
    env = DrivingVectorEnv(town=[stage] * 8, task={"observation": "birds_eye"})
    env.reset(seed=0)
    for _ in range(60):
        observations = env.step(env.simulator.expert_actions())[0]
    assert observations in env.observation_space
    seen = {
        name: set(np.unique(observations["birds_eye"][:, i])) for i, name in enumerate(CHANNELS)
    }
    assert (
        {80, 255} <= seen["lights"] and {44, 77, 111} <= seen["vehicles"] and 255 in seen["route"]
    )
    ego, episodes = env.simulator.state.actors[:, 0], env.simulator.episodes
    steer, throttle, brake, _, forward, sideways, _, limit = observations["measurements"].T
    np.testing.assert_allclose(np.hypot(forward, sideways), ego["speed_mps"], atol=0.05)
    expected = episodes["steer"], episodes["pedal"], episodes["speed_limit_mps"]
    np.testing.assert_allclose([steer, throttle - brake, limit], expected, atol=1e-5)


def test_roachs_reward(tmp_path):
    stage = straight_stage(tmp_path)
    traffic = TrafficSettings(vehicles=0, walkers=0)
    simulator, episode, ego = start(stage, traffic, roach=True, y=2.25)
    assert coast(simulator, 3) == pytest.approx(1 - (6 - ego.speed_mps) / 6 - 0.5 / 2, abs=1e-3)
    turned = coast(simulator, 6, steer=0.2)
    off = (6 - ego.speed_mps) / 6 + abs(ego.y - 1.75) / 2 + abs(np.arcsin(ego.sin))
    assert turned == pytest.approx(1 - off - 0.1, abs=1e-3)
    ego.y = 1.75 - 3.7
    assert coast(simulator, 6, steer=0.2) < -1.7 and episode.outcome == Outcome.DEVIATED

    simulator, episode, ego = start(straight_stage(tmp_path, signal(206, 17.5)), roach=True)
    assert coast(simulator, 0) == pytest.approx(1 - 3 / 6, abs=0.06)  # Halfway down the ramp.


@pytest.mark.parametrize("reward", ["carl", "roach", "toy_envs:speed_of"])
def test_the_logged_terms_add_up_to_the_return(stage, reward):
    task = {"reward": reward, "reward_terms": {"more": "toy_envs:speed_of"}}
    env, total = DrivingVectorEnv(town=[stage], task=task, autoreset_mode="SameStep"), 0
    env.reset(seed=0)
    for _ in range(2):
        total, infos = 0, {}
        while not infos:
            env.restore(env.snapshot())
            _, rewards, *_, infos = env.step([[0.03, 0.6]])
            total += rewards[0]
        [terms] = infos["final_info"]["reward"]
        assert sum(terms.item()) == pytest.approx(total) and terms["more"] > 0


@pytest.mark.parametrize(
    "task", [{"reward": "builtins:len"}, {"observation": "builtins:len"}, {"reward": "karl"}]
)
def test_a_bad_function_is_named(stage, task):
    with pytest.raises(InputError, match=r"builtins:len must return|Did you mean 'carl'"):
        env = DrivingVectorEnv(town=[stage], task=task)
        env.reset(seed=0)
        env.step([[0, 0]])


def test_a_scene_gives_the_route_ahead_and_cannot_be_changed(tmp_path):
    scene = Scene(start(straight_stage(tmp_path))[0], BirdsEyeSettings())
    np.testing.assert_allclose(scene.route_ahead([0, 7.2, 999]).x, [[10, 17, 210]], atol=1)
    with pytest.raises(ValueError, match="read-only"):
        scene.ego.speed_mps[0] = 1


def test_views_that_are_drawn_into_the_pools_memory_are_those_of_the_environment():
    """Steering hard, the cars soon leave the road, so last observations are among them."""
    task = {"observation": "birds_eye", "birds_eye": {"size_px": 128, "behind_px": 20}}
    arguments = {"num_envs": 3, "autoreset_mode": "SameStep", "task": task, "vehicles": 5}
    spec = ChunkSpec(factory="paddock.driving.env:DrivingVectorEnv", arguments=arguments)
    pool, env, ends = SteppedPool.in_process([spec]), DrivingVectorEnv(**arguments), 0
    pool.reset(seed=0)
    env.reset(seed=derive_seed(0, "chunk", 0))
    for _ in range(60):
        found, expected = (
            each.step(np.float32([[1, 1], [0, 0.5], [-1, 1]])) for each in (pool, env)
        )
        np.testing.assert_equal(found[0], expected[0])
        for world in np.flatnonzero(expected[2] | expected[3]):
            np.testing.assert_equal(*(each[4]["final_obs"][world] for each in (found, expected)))
            ends += 1
    assert ends and found[0]["birds_eye"].any()
