"""Experiments with scenarios: what they publish, and what they refuse."""

import csv
import functools
import http.server
import shutil
import threading

import pytest
from helpers import ROOT, read
from scenario_routes import scenario, write_street

import paddock
from paddock.config.settings import SiteSettings
from paddock.driving.maps.downloads import download_town
from paddock.driving.routes.job import make_routes
from paddock.driving.routes.plan import plan_routes
from paddock.driving.routes.stage import Stage
from paddock.driving.settings import RouteSettings
from paddock.errors import InputError
from paddock.planning.targets import plan_experiment
from paddock.report.studies import STUDIES
from paddock.store.steps import Step
from paddock.studies.driving.policies import policy_driver
from paddock.studies.driving.scenario_tables import label_of
from paddock.studies.presentation import Results

NAME = "PPO_scenarios_smoke"


def test_success_rates_are_published_by_type_and_ability(smoke):
    results = smoke[0] / "results" / NAME
    metrics, stored = read(results / "metrics.json"), read(results / "expert_records.json")
    counts = [metrics[f"scenarios{each}"] for each in ("", "_skipped", "_unsupported")]
    assert (
        counts == [46, 0, 0] and metrics["success_rate"] < 20 < 80 < metrics["expert_success_rate"]
    )
    assert (stored["format"], stored["simulator"], stored["rules"]) == (
        2,
        "embedded",
        "bench2drive",
    )
    faultless = {
        each["scenario_types"][0]: 100 * (each["scores"]["score_composed"] == 100)
        for each in stored["_checkpoint"]["records"]
    }
    with (results / "tables/scenario_types.csv").open() as file:
        assert {
            row["Scenario type"]: float(row["Expert"]) for row in csv.DictReader(file)
        } == faultless
    assert metrics["expert_success_rate"] == pytest.approx(sum(faultless.values()) / 46)
    page = (results / "index.html").read_text()
    assert "give_way" in page and page.count("Scored in the embedded simulator, by Bench2Drive") > 3


def test_a_model_is_scored_on_another_car_only_on_purpose(smoke, monkeypatch):
    monkeypatch.chdir(smoke[0])
    assert paddock.Agent.load(f"results/{NAME}/model_final.pth").trained_on["car"] == "mkz"
    [folder] = smoke[0].glob(f"results/{NAME}/steps/evaluate-*")
    step = Step.load(folder)

    def driver_with(overrides):
        plan = plan_experiment(NAME, overrides, STUDIES)
        [wanted] = (each.settings for each in plan.own if each.kind == "evaluate")
        monkeypatch.setitem(step.settings, "car", wanted.get("car", {}))
        monkeypatch.setitem(step.settings, "allows_other_car", wanted.get("allows_other_car"))
        return policy_driver(step)

    with pytest.raises(InputError, match=r"learnt on the mkz car.* evaluation\.car=generic"):
        driver_with("car.model=generic")
    assert driver_with("evaluation.car=generic")


def stage_for(site, towns=None, simulator="embedded", is_test=True, **routes):
    wanted = RouteSettings(**routes)
    downloads, steps = plan_routes(
        "towns", towns, wanted, site, simulator=simulator, is_test=is_test
    )
    for step in (*downloads, *steps):
        step.save()
        (make_routes if step.kind == "routes" else download_town)(step)
    return [Stage.load(step.folder.absolute()) for step in steps]


def test_a_scenario_that_cannot_run_stops_a_test_unless_its_type_is_excluded(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    scenarios = scenario("Avalanche"), scenario("Accident"), scenario("Landslide", y=30)
    make = functools.partial(
        stage_for, SiteSettings(towns_folder=tmp_path), file=write_street(tmp_path, *scenarios)[1]
    )
    with pytest.raises(InputError, match=r"exclude_scenarios=\[Avalanche\]"):
        make()
    with pytest.raises(InputError, match=r"exclude_scenarios=\[Accident,Avalanche\]"):
        make(simulator="carla")
    [for_training], [for_test] = make(is_test=False), make(exclude_scenarios=["Avalanche"])
    assert for_training.types_along(0) == for_test.types_along(0) == ["Accident"]
    assert (
        for_test.left_out["excluded"] == {"Avalanche": 1} and not for_test.left_out["unsupported"]
    )

    monkeypatch.chdir(ROOT)
    settings = plan_experiment(
        NAME, "evaluation.routes.exclude_scenarios=[Accident]", STUDIES
    ).settings
    results = Results(tmp_path, settings.plain(), {"scenarios_excluded": 1}, [])
    assert "excluded: Accident (1 in all)" in label_of(results)


@pytest.mark.parametrize(
    ("overrides", "told"),
    [
        ("training.routes.scenario_types=[Acident]", "Did you mean 'Accident'"),
        ("training.routes.scenario_every_m=100", "not both"),
        ("evaluation.routes.exclude_scenarios=[Acident]", "Did you mean 'Accident'"),
        ("training.routes.per_scenario_type=false", "needs scenario_every_m"),
        ("evaluation.rules=leaderboard", "leaderboard_2.1"),
        ("evaluation.simulator=carla", "only the ambient traffic"),
    ],
)
def test_bad_settings_are_refused_with_a_remedy(overrides, told, monkeypatch):
    monkeypatch.chdir(ROOT)
    with pytest.raises(InputError, match=told):
        plan_experiment(NAME, overrides, STUDIES)


def test_longest6_is_fetched_and_planned_as_by_the_leaderboard(real_data, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(real_data / "routes/lb2_longest6_v2.xml", "longest6.xml")
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}"
        site = SiteSettings(towns_folder=real_data / "towns", towns_url=url)
        stages = stage_for(site, ["1", "2", "4", "6"], benchmark="longest6_v2")
        server.shutdown()
    running = [stage.scenario_count for stage in stages]
    skipped = [sum(stage.left_out["skipped"].values()) for stage in stages]
    assert running == pytest.approx([33, 32, 83, 48], abs=1) and sum(running) + sum(skipped) == 256
    lengths_m = dict(zip(stages[2].route_ids, stages[2].course.routes["length_m"], strict=True))
    assert [lengths_m[each] for each in ("18", "20", "23")] == pytest.approx(
        [2314, 2901, 3162], rel=0.02
    )
