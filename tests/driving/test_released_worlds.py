"""Worlds that paddock 0.1.0 saved, after 100 of its expert's steps, still open and go on."""

import numpy as np
from helpers import ROOT

from paddock.driving.routes.sources import random_stage
from paddock.driving.settings import TrafficSettings
from paddock.driving.simulators import Conditions, make_embedded

SAVED = np.load(ROOT / "tests/released/worlds-0.1.0.npz")


def restored(name, every_m=None, length_m=400):
    stage = random_stage("Hazel", routes=2, length_m=length_m, scenario_every_m=every_m)
    simulator = make_embedded(
        [stage] * 2, Conditions(TrafficSettings(vehicles=6, walkers=2), scoring=None)
    )
    simulator.restore([SAVED[f"{name}_{index}"] for index in range(8)])
    for _ in range(100):
        simulator.step(simulator.expert_actions())
    return simulator


def test_without_scenarios_they_go_on_as_they_would_have():
    np.testing.assert_allclose(
        restored("plain").observations()["scene"], SAVED["plain_scenes_later"], atol=1e-4
    )


def test_with_scenarios_they_go_on_with_the_present_ones():
    simulator = restored("scenarios", 100)
    assert (
        simulator.episodes["steps"].tolist() == [200, 200]
        and simulator.state.running["is_used"].any()
    )


def test_on_routes_that_are_now_laid_out_otherwise_they_start_again():
    assert restored("plain", length_m=390).episodes["steps"].tolist() == [100, 100]
