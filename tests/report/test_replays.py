"""`replays.html`: its traces against the simulator, and its viewer in a real browser."""

import base64
import json
import os
import re
import shutil
import zlib

import numpy as np
import pytest
from selenium import webdriver
from selenium.webdriver.common.keys import Keys
from selenium.webdriver.support.ui import Select, WebDriverWait

from paddock.driving.maps.town import Signal
from paddock.driving.replays import page
from paddock.driving.replays.page import Replay, packed, write_replays
from paddock.driving.replays.traces import OTHERS_EVERY, REWARD_UNIT, UNITS, Tracer
from paddock.driving.routes.sources import random_stage
from paddock.driving.settings import TaskSettings
from paddock.driving.simulators import Conditions, make_simulator
from paddock.driving.task.state import Light
from paddock.driving.trials import RULE_BASED, all_trials, run_trials

TASK = TaskSettings.parse({"reward_terms": {"hurry": "own_terms:hurry"}})


@pytest.fixture(scope="module")
def driven():
    """The blind follower's replays, the worst first, and the simulator's states on the way."""
    trials = all_trials([random_stage("Alder", routes=6, length_m=300)], seed=0)
    tracer, states, replays = Tracer(TASK), [], []

    def watch(simulator):
        tracer(simulator)
        states.append((simulator.episodes.copy(), simulator.actors.copy()))

    for record in run_trials(trials, Conditions(), RULE_BASED["blind"], watch):
        at = record["index"]
        replays.append(Replay(trials[at], record, packed(tracer.trace_of(at))))
    return sorted(replays, key=lambda each: each.record["scores"]["score_composed"]), states


def unpacked(replay):
    return json.loads(zlib.decompress(replay.packed_trace))


def test_a_trace_holds_every_step_as_the_simulator_had_it(driven):
    replays, states = driven
    trace, world = unpacked(replays[0]), replays[0].record["index"]
    steps = round(10 * replays[0].record["meta"]["duration_game"])
    episodes, actors = (
        np.array([each[part][world] for each in states[: steps + 1]]) for part in (0, 1)
    )
    expected = {
        "x": actors["x"][:, 0],
        "speed": actors["speed_mps"][:, 0],
        "pedal": episodes["pedal"],
    }
    for key, values in expected.items():
        assert UNITS[key] * np.cumsum(trace["ego"][key]) == pytest.approx(values, abs=UNITS[key])
    terms = {name: REWARD_UNIT * np.array(each) for name, each in trace["terms"].items()}
    assert terms.pop("hurry")[1:] == pytest.approx(expected["speed"][1:] / 100, abs=2e-4)
    assert sum(terms.values())[1:] == pytest.approx(episodes["reward"][1:], abs=1e-3)
    assert {at for at, _ in trace["events"]} == set(np.flatnonzero(episodes["events"])) != set()

    track = max(trace["others"], key=lambda each: len(each["x"]))
    there = actors[(track["first"] + len(track["x"]) - 1) * OTHERS_EVERY]
    x, y = (UNITS[key] * sum(track[key]) for key in "xy")
    assert np.hypot(there["x"] - x, there["y"] - y)[1:].min() < 0.1


def routes_in(path):
    return json.loads(re.search(r'json">(.*)</script>', path.read_text())[1])["routes"]


def test_a_file_that_would_be_too_large_leaves_out_the_best_routes(driven, tmp_path, monkeypatch):
    write_replays(driven[0], 6, path := tmp_path / "replays.html")
    monkeypatch.setattr(page, "MOST_BYTES", limit := path.stat().st_size - 30_000)
    write_replays(driven[0], 6, path)
    kept = [each["index"] for each in routes_in(path)]
    assert 0 < len(kept) < 6 and kept == [e.record["index"] for e in driven[0][: len(kept)]]
    assert path.stat().st_size < limit + 20_000


def test_an_evaluation_leaves_replays_and_a_page_without_scripts(smoke):
    results = smoke[0] / "results/PPO_smoke"
    routes = routes_in(results / "replays.html")
    assert len(routes) == 4 and sorted(routes, key=lambda each: each["score"]) == routes
    assert json.loads(zlib.decompress(base64.b64decode(routes[0]["trace"])))["terms"]["progress"]
    main = (results / "index.html").read_text()
    assert 'href="replays.html"' in main and "worst routes" in main and "<script" not in main


@pytest.fixture(scope="module")
def browser():
    chromium, driver = shutil.which("chromium"), shutil.which("chromedriver")
    if not (chromium and driver):
        pytest.skip("There is no chromium and chromedriver")
    options = webdriver.ChromeOptions()
    options.binary_location = chromium
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    flags = ["headless", "disable-gpu", "disable-background-networking", "disable-component-update"]
    flags += ["host-resolver-rules=MAP * ~NOTFOUND", *["no-sandbox"] * (os.geteuid() == 0)]
    for flag in flags:
        options.add_argument(f"--{flag}")
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as opened:
        yield opened


@pytest.mark.parametrize("width_px", [1280, 360])
def test_the_viewer_plays_scrubs_and_jumps(driven, browser, tmp_path, width_px):
    worst, second, *_ = replays = driven[0]
    status = "</script><b>bold"
    worst = worst._replace(record=worst.record | {"status": status})
    write_replays([worst, *replays[1:]], 9, tmp_path / "replays.html")
    size = {"width": width_px, "height": 800, "deviceScaleFactor": 1, "mobile": False}
    browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", size)
    browser.get((tmp_path / "replays.html").as_uri())

    def part(name):
        return browser.find_element("id", name)

    def until(condition):
        WebDriverWait(browser, 60, 0.05).until(lambda _: condition())

    def shows(replay):
        shown = browser.execute_script("return document.body.dataset.route")
        return shown == str(replay.record["index"])

    def picture():
        return browser.execute_script("return document.getElementById('map').toDataURL()")

    until(lambda: shows(worst))
    assert part("about").text.startswith("The worst 6 of 9 routes")
    assert browser.execute_script("return document.documentElement.scrollWidth") <= width_px
    trace, at_start = unpacked(worst), picture()
    first, *_, end = part("infractions").find_elements("tag name", "button")
    assert status in end.text
    first.click()
    step = trace["events"][0][0]
    assert part("scrubber").get_property("value") == str(step) and picture() != at_start
    speed_kmh = 3.6 * UNITS["speed"] * sum(trace["ego"]["speed"][: step + 1])
    assert f"{speed_kmh:.1f} km/h" in part("state").text
    assert f"hurry {REWARD_UNIT * trace['terms']['hurry'][step]:.4f}" in part("reward").text

    part("scrubber").send_keys(Keys.HOME, Keys.RIGHT)
    assert part("clock").text.startswith("0.1 s of")
    part("play").click()
    until(lambda: int(part("scrubber").get_property("value")) > 5)
    Select(part("route")).select_by_index(1)
    until(lambda: shows(second))
    assert part("play").text == "Play" and not browser.get_log("browser")


def test_a_light_can_be_read_late_in_a_long_drive():
    stage = random_stage("Alder", routes=6, length_m=300)
    simulator = make_simulator([stage], Conditions())
    simulator.start({0: (0, 0)})
    simulator.episodes["steps"] = 100_000
    lanes = np.flatnonzero(stage.town.lanes["signal"] == Signal.LIGHT)
    assert {Light.RED} < {simulator.light_of(0, lane) for lane in lanes}
