"""The MKZ against the figures that follow from its published fits, and the car's randomisation."""

import numpy as np
import pytest
from straight_road import start, straight_stage

from paddock.driving.env import DrivingVectorEnv
from paddock.driving.routes.sources import random_stage
from paddock.driving.settings import CarSettings
from paddock.driving.simulators import Conditions, make_embedded
from paddock.driving.task import mkz

KMH = (0, 10, 20, 30, 50, 70)


@pytest.mark.parametrize(
    ("pedal", "wanted_mps2"),
    [
        (1, (7.6, 6.8, 6.0, 5.4, 4.1, 3.1)),
        (0.75, (3.9, 3.5, 3.1, 2.8, 2.2, 1.7)),
        (0.5, (1.4, 1.0, 0.7, 0.4, 0.2, 0.3)),
        (0.3, (0.2, -0.5, -1.0, -1.4, -1.4, -0.7)),
        (-1, (-0.3, -22.6, -16.6, -9.3, -7.5, -7.5)),
    ],
)
def test_the_pedal_follows_the_fits(pedal, wanted_mps2):
    found_mps2 = [mkz.acceleration_mps2(kmh / 3.6, pedal) for kmh in KMH]
    np.testing.assert_allclose(found_mps2, wanted_mps2, atol=0.06)


def test_it_stays_sane_beyond_the_fits():
    for speed_mps in np.arange(0, 60, 0.5):
        gains_mps2 = [mkz.acceleration_mps2(speed_mps, each) for each in np.linspace(-1, 1, 41)]
        assert np.diff(gains_mps2).min() > -0.03 and max(gains_mps2[:21]) < 0
    assert mkz.acceleration_mps2(90 / 3.6, 0.3) < 0 and mkz.acceleration_mps2(50, 1) < 0


def test_it_reaches_50_kmh_in_2_5_s_and_stops_from_there_in_11_m(tmp_path):
    simulator, episode, ego = start(straight_stage(tmp_path), car="mkz")
    while ego.speed_mps < 50 / 3.6:
        simulator.step([[0, 1]])
    assert episode.steps == pytest.approx(25, abs=1)
    ego.speed_mps, start_x = 50 / 3.6, ego.x
    while ego.speed_mps > 0.01:
        simulator.step([[0, -1]])
    assert ego.x - start_x == pytest.approx(11.3, abs=0.5)


@pytest.mark.parametrize(
    ("steer", "speed_mps", "radius_m"), [(0.1, 10, 36), (0.5, 5, 7.3), (1, 3, 3.7), (1, 20, 42)]
)
def test_it_turns_as_fitted_until_it_runs_out_of_grip(tmp_path, steer, speed_mps, radius_m):
    simulator, episode, _ = start(straight_stage(tmp_path), car="mkz", speed_mps=speed_mps)
    simulator.step([[steer, 0.5]])
    assert speed_mps / episode.yaw_rate_rps == pytest.approx(radius_m, rel=0.03)


def test_only_training_randomises_the_car():
    stages, car = (
        [random_stage("Alder", routes=1, length_m=100)] * 200,
        {"model": "mkz", "randomise": 0.2},
    )
    (training := DrivingVectorEnv(town=stages, car=car, vehicles=0, walkers=0)).reset(seed=0)
    scoring = make_embedded(stages, Conditions(car=CarSettings(**car)))
    scoring.start({world: (0, world) for world in range(200)})
    for simulator in training.simulator, scoring:
        simulator.step(np.tile([0, 1], (200, 1)))
    [usual_mps] = set(scoring.actors["speed_mps"][:, 0])
    shares = training.simulator.actors["speed_mps"][:, 0] / usual_mps
    assert (shares.min(), shares.max()) == pytest.approx((0.8, 1.2), abs=0.015)
