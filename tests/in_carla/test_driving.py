"""The driving task through CARLA's official client, on the stand-in server."""

import functools
import gzip
import http.server
import json
import shutil
import threading
from pathlib import Path

import numpy as np
import pytest
from carla_helpers import stand_in, stand_in_overrides
from helpers import build, events, make_repository, paddock, processes_in, read, run
from PIL import Image

from paddock.config.settings import SiteSettings
from paddock.driving.carla.one_off_client import call_with_carla
from paddock.driving.maps.downloads import download_town, plan_download
from paddock.driving.routes.stage import Stage
from paddock.errors import PaddockError

NOBODY = {"vehicles": 0, "walkers": 0}


def on_stand_in(function, *arguments, flags=()):
    site = SiteSettings(carla=stand_in(*flags))
    return call_with_carla(site, f"carla_helpers:{function}", *arguments)


@pytest.fixture
def mirror(real_data, tmp_path):
    """Its Town02 is cut short, and its Town03 is an older export."""
    (folder := tmp_path / "mirror").mkdir()
    for name, size in (("Town01", None), ("Town02", 1000), ("Town03", None)):
        content = gzip.decompress((real_data / f"towns/{name}.xodr.gz").read_bytes())
        (folder / f"{name}.xodr").write_bytes(content[:size])
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=folder)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.mark.soak
def test_two_servers_train_and_the_expert_drives_a_fetched_town(real_data, mirror, tmp_path):
    repository = make_repository(tmp_path / "my repository")
    overrides = (
        f"simulator=carla carla.servers=2 {stand_in_overrides(f'-towns={real_data}/towns')} "
        f"site.towns_url={mirror} evaluation.towns=[1] evaluation.routes.count=1 "
        "evaluation.routes.length_m=60 algo.total_samples=256 traffic.vehicles=0 traffic.walkers=2"
    )
    assert "CARLA is not deterministic" in build(repository, overrides=overrides)
    results = repository / "results/PPO_smoke"
    metrics = read(results / "metrics.json")
    assert (metrics["training_samples"], metrics["expert_driving_score"]) == (256, 100)
    assert not read(results / "manifest.json")["repeatable"]
    assert Image.open(results / "drive.gif").n_frames > 1
    assert not events(results, "restarted") and not processes_in(repository)

    logs = [each.read_text() for each in sorted(results.glob("steps/train-*/logs/carla-*.log"))]
    ports = {word for log in logs for word in log.split() if "-port=" in word}
    assert len({word.partition("=")[2] for word in ports}) == 6
    assert all("-nullrhi" in log and "copy_opendrive_to_file" in log for log in logs)
    [log] = results.glob("steps/baselines-*/logs/carla-0.log")
    assert "load_new_episode Town01" in log.read_text()


@pytest.mark.parametrize(
    ("town", "told"),
    [("2", "has the SHA-256"), ("Town10HD_Opt", "Error 404"), ("3", "has the git hash")],
)
def test_a_bad_download_is_not_kept(mirror, tmp_path, monkeypatch, town, told):
    monkeypatch.chdir(tmp_path)
    step = plan_download(town, SiteSettings(towns_url=mirror))
    with pytest.raises(PaddockError, match=rf"{told}.*site\.towns_url"):
        download_town(step)
    assert not list(tmp_path.glob("results/**/*.xodr"))


def test_both_simulators_show_the_same_and_agree_on_units_and_signs(stage_of):
    embedded, carla = on_stand_in("compare", stage_of("Hazel", count=1, length_m=100))
    np.testing.assert_allclose(carla["scene"], embedded["scene"], atol=1e-3)
    assert np.mean(np.array(carla["view"]) != embedded["view"]) < 1e-3 < np.mean(carla["view"])
    # Their engines differ a little. Both go forward and to the right, as fast and as tightly.
    assert min(embedded["motion"]) > 0.1
    np.testing.assert_allclose(carla["motion"], embedded["motion"], rtol=0.5)


def test_carlas_lights_and_a_crossing_walker_catch_only_the_blind(real_data, stage_of):
    folder = stage_of("Town01", real_data / "towns", count=8, length_m=300, scenario_every_m=50)
    stage = Stage.load(Path(folder))
    route = next(each for each in range(8) if "DynamicObjectCrossing" in stage.types_along(each))
    drives = [("expert", route), ("blind", route), *(("blind", each) for each in range(2))]
    flags = [f"-towns={real_data}/towns", "-kerbs"]
    expert, *blind = on_stand_in("score", folder, NOBODY, *drives, flags=flags)
    assert expert["status"] == "Perfect"
    assert len(blind[0]["infractions"]["collisions_pedestrian"]) >= 1
    assert any(each["infractions"]["red_light"] for each in blind)


@pytest.mark.soak
def test_a_server_with_other_roads_under_that_name_is_refused(real_data, stage_of, tmp_path):
    (tmp_path / "Hazel.xodr.gz").symlink_to(real_data / "towns/Town02.xodr.gz")
    folder = stage_of("Hazel", count=1, length_m=100)
    with pytest.raises(PaddockError, match="server's Hazel has other roads"):
        on_stand_in("score", folder, NOBODY, ("expert", 0), flags=[f"-towns={tmp_path}"])


@pytest.mark.soak
@pytest.mark.own_network
def test_the_doctor_drives_among_traffic_and_leaves_in_order(real_data, tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    site = stand_in_overrides(f"-towns={real_data}/towns")
    told = paddock("doctor", "--carla", "--json", "--hydra", site, folder=make_repository(tmp_path))
    checks = [each for each in json.loads(told.stdout)["checks"] if each["subject"] == "CARLA"]
    assert [each["verdict"] for each in checks] == ["ok"] * 3, checks
    assert "0.9.16" in checks[0]["found"] and "In Town01" in checks[1]["found"]

    logs = map(Path.read_text, tmp_path.glob("paddock-carla-*/logs/carla-0.log"))
    [lines] = (each.splitlines() for each in logs if "copy_opendrive" not in each)
    lines = lines[lines.index("load_new_episode Town01") :]
    farewell = list(dict.fromkeys(lines[lines.index("autopilot False") :]))
    assert farewell[:2] == ["autopilot False", "destroy sensor"]
    assert farewell[-2:] == ["destroy_traffic_manager", "synchronous False"]


@pytest.mark.soak
@pytest.mark.own_network
def test_the_doctor_tries_the_own_town_of_a_read_only_install(real_data, tmp_path):
    site = stand_in_overrides(f"-towns={real_data}/towns", "-read-only")
    told = paddock("doctor", "--carla", "--json", "--hydra", site, folder=make_repository(tmp_path))
    checks = [each for each in json.loads(told.stdout)["checks"] if each["subject"] == "CARLA"]
    assert [each["verdict"] for each in checks] == ["ok", "ok", "note"], checks


@pytest.mark.soak
@pytest.mark.own_network
def test_a_policy_from_the_embedded_simulator_drives_in_carla(real_data, tmp_path):
    overrides = (
        f"evaluation.simulator=carla {stand_in_overrides(f'-towns={real_data}/towns')} "
        f"site.towns_folder={real_data}/towns evaluation.towns=[1] evaluation.routes.count=5 "
        "evaluation.routes.length_m=500 traffic.vehicles=10 traffic.walkers=5"
    )
    build(make_repository(tmp_path), "PPO_000", overrides)
    metrics = read(tmp_path / "results/PPO_000/metrics.json")
    assert metrics["route_completion"] > 90 and metrics["expert_route_completion"] == 100
    assert metrics["driving_score"] > metrics["blind_driving_score"] + 15
    assert "driving score" in paddock("play", "PPO_000", "--route=1", folder=tmp_path).stdout


@pytest.mark.skipif(not shutil.which("git"), reason="There is no git")
def test_a_town_can_be_known_by_its_git_hash(mirror, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    known = run(["git", "hash-object", "mirror/Town03.xodr"]).stdout.strip()
    monkeypatch.setattr("paddock.driving.maps.downloads._GIT_BLOB", {"Town03": known})
    assert download_town(plan_download("3", SiteSettings(towns_url=mirror))).files == [
        "Town03.xodr"
    ]
