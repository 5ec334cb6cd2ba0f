"""Both studies through Snakemake, with their collectors killed."""

import contextlib
import csv
import os
import shutil
import signal
from pathlib import Path

import psutil
import pytest
from helpers import (
    BIN,
    alone,
    build,
    contents_of,
    digest_in,
    events,
    jobs_in_plan,
    make_repository,
    paddock,
    placed,
    processes_in,
    read,
    run,
    snakemake,
    started,
)
from PIL import Image
from small_datasets import contents, write_original

from paddock.driving.cameras.settings import CameraSettings
from paddock.errors import InputError
from paddock.planning.cleaning import superseded_steps
from paddock.planning.targets import plan_experiment
from paddock.report.studies import STUDIES
from paddock.runtime.reservations import Reservations
from paddock.studies.imitation.dataset import Dataset
from paddock.studies.imitation.policy import policy_of

COLLECT, DARB = "COLLECT_smoke", "DARB_smoke"
soak = pytest.mark.soak


@pytest.fixture
def repository(tmp_path, monkeypatch):
    monkeypatch.chdir(folder := make_repository(tmp_path / "my repository"))
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    return folder


def steps_of(name, overrides="", kind=None):
    own = plan_experiment(name, overrides, STUDIES).own
    return [step for step in own if kind in (None, step.kind)]


def kill_mid_episode(snakemake, results, data):
    """Whichever collector is first caught with frames written and its episode unfinished."""

    def catch():
        for event in events(results, "ready"):
            with contextlib.suppress(psutil.NoSuchProcess):
                (process := psutil.Process(event["pid"])).suspend()
                first, stop = read(results / "steps" / event["step"] / "step.json")["settings"][
                    "episodes"
                ]
                drafts = [data / f".episode_{number:05d}.draft" for number in range(first, stop)]
                if any(any(draft.glob("*.json")) for draft in drafts):
                    os.kill(process.pid, signal.SIGKILL)
                    killed.append(event["process"])
                    return
                process.resume()

    killed = []
    snakemake.until(lambda: killed or catch() or killed)


@pytest.mark.xdist_group("gpu 0")  # Reservations on it are machine-wide.
def test_collectors_share_gpus_and_are_killed_without_changing_a_byte(repository):
    results, data = repository / "results" / COLLECT, repository / "my data"
    build(repository, COLLECT, "site.collectors=1 collection.episodes=4 site.data_path=calm")

    # Another run has a slot on each GPU, so two of these six have to wait.
    other_run = Reservations()
    assert [other_run.gpu(["0", "11"], 3) for _ in range(2)] == ["0", "11"]
    site = "site.collectors=6 site.gpus=[0,11] site.simulators_per_gpu=3 site.data_path='my data'"
    with started(repository, COLLECT, site, cores=6) as snakemake:
        kill_mid_episode(snakemake, results, data)
        assert snakemake.wait(300) == 0, (repository / "output.txt").read_text()
    other_run.release()

    assert len(events(results, "restarted")) == 1 and not processes_in(repository)[1:]
    calm = contents(repository / "calm")
    assert len(calm) > 100 and calm.items() < contents(data).items()
    assert not list(data.glob(".*.draft")) and read(results / "metrics.json")["episodes"] == 6
    on_gpus, most = {}, 0
    for each in events(results):
        if each["event"] == "placed":
            on_gpus[each["step"]] = each["gpu"]
            most = max(most, list(on_gpus.values()).count(each["gpu"]))
        elif each["event"] == "finished":
            on_gpus.pop(each["step"], None)
    assert most == 2 and len(events(results, "placed")) == 6 and events(results, "waiting")
    assert Image.open(results / "contact_sheet.png").width > 1000

    # Planning must notice, as steps that are finished only look whether the episodes are there.
    steps_of(COLLECT, "site.data_path=calm")
    with pytest.raises(InputError, match="collected otherwise: seed 0 -> 1"):
        steps_of(COLLECT, "site.data_path=calm seed=1")
    with pytest.raises(InputError, match=r"another camera.*pitch_deg=-13"):
        steps_of(DARB, "training.data=calm")


@soak
def test_one_digest_and_a_rerun_fills_only_the_gaps(repository):
    results, data = repository / "results" / COLLECT, repository / "data"
    build(repository, COLLECT, "site.collectors=1")
    calm = digest_in(repository, COLLECT)
    shutil.rmtree(results.parent)
    with started(repository, COLLECT, "site.collectors=4 site.data_path=data", 4) as snakemake:
        kill_mid_episode(snakemake, results, data)
        assert snakemake.wait(300) == 0
    assert digest_in(repository, COLLECT) == calm

    shutil.rmtree(data / "episode_00002")
    times = {path: path.stat().st_mtime_ns for path in data.glob("episode_*/*")}
    build(repository, COLLECT, "site.data_path=data site.pack_episodes=true")
    assert digest_in(repository, COLLECT) == calm and (data / "episode_00002.zip").is_file()
    build(repository, COLLECT, "site.data_path=data collection.episodes=8")
    assert len(list(Dataset(data))) == 8
    assert times == {path: path.stat().st_mtime_ns for path in times}
    assert paddock("verify", COLLECT, folder=repository).returncode == 0


def test_a_round_is_a_target_and_the_last_gives_the_table(smoke, tmp_path, monkeypatch):
    target = [BIN / "snakemake", "--cores", "2", f"results/{DARB}/round_0.json"]
    from_nothing = jobs_in_plan(run([*target, "-n"], make_repository(tmp_path / "empty")).stdout)
    assert from_nothing["imitate"] == 1 and "compare" not in from_nothing
    results = (repository := alone(smoke, DARB, tmp_path / "built")) / "results" / DARB
    assert len(events(results, "started", "learner")) == 2

    last = read(results / "round_1.json")["methods"]["darb"]
    assert (last["frames"], last["frames_added"]) == (50, 10) and last["frames_driven"] > 10
    records, metrics = read(results / "records.json")["drivers"], read(results / "metrics.json")
    rows = list(csv.DictReader((results / "tables/success_rates.csv").read_text().splitlines()))
    assert [row["Driver"] for row in rows] == ["DA-RB", "Expert", "Blind follower"]
    for row, drives in zip(rows, records.values(), strict=True):
        for condition, title in (("training", "Training"), ("new_town", "New town")):
            successes = sum(
                e["outcome"] == "success" for e in drives if e["condition"] == condition
            )
            assert float(row[f"{title}, regular"]) == 50 * successes
    assert metrics["success_rate"] == float(rows[0]["Training, regular"])
    assert metrics["darb_frames"] == int(rows[0]["Frames used"]) == 60
    assert metrics["expert_success_rate"] == 100
    assert metrics["darb_round_1_success_rate"] == metrics["darb_success_rate"]
    [driven] = results.glob("data/dagger-*")
    frame = next(iter(Dataset(driven))).measurements(1)
    assert frame["steer_noise"] == frame["steer_policy"] != frame["steer"]
    filmed = "{outcome} after {passed_m} m".format(**records["darb"][2])
    assert filmed in paddock("play", DARB, "--route", 2, "--seconds", 2, folder=repository).stdout

    jobs = jobs_in_plan(told := build(repository, DARB, "ensembles=[darb]"))
    assert jobs == {"nocrash": 1, "compare": 1, "publish": 1} and "DA-RB, ensemble" in told
    [suite] = (e for e in steps_of(DARB, "ensembles=[darb]", "nocrash") if "ensemble" in e.label)
    monkeypatch.chdir(repository)
    monkeypatch.setattr("torch.set_flush_denormal", lambda _: None)  # It would outlast the test.
    first, last = policy_of(suite, CameraSettings.parse(suite.settings["cameras"])).policies
    assert (first.error_covariance != last.error_covariance).any()
    drives = read(results / "records.json")["drivers"]["darb_ensemble"]
    assert drives == read(repository / suite.folder / "records.json")["episodes"]
    assert "darb_ensemble_success_rate" in read(results / "metrics.json")
    assert Image.open(results / "films/policy_route2.gif").n_frames > 1
    assert "Nothing is superseded" in paddock("clean", folder=repository).stdout

    (results / "round_0.json").write_text("as a run with other settings leaves it")
    assert run(target, repository).returncode == 0
    assert read(results / "round_0.json")["methods"]["darb"]["frames"] == 50


def test_cleaning_spares_a_dataset_that_another_experiment_reads(repository):
    def superseded():
        return [step.folder for step in superseded_steps(STUDIES, [])]

    [data] = placed(COLLECT, "seed=9").build.datasets
    write_original(data, [3])
    placed(COLLECT)
    assert data in superseded()
    placed(DARB, f"training.data=results/{COLLECT}/data/{data.name}")
    assert data not in superseded()


def test_a_dry_run_changes_nothing_while_a_datasets_disk_is_away(smoke, tmp_path):
    results = alone(smoke, COLLECT, tmp_path) / "results"
    for number, episode in enumerate(results.glob("store/expert-*/episode_*")):
        episode.rename(tmp_path / f"away-{number}")
    before = contents_of(results)
    assert "collect" in jobs_in_plan(snakemake(tmp_path, "-n", f"results/{COLLECT}/done"))
    assert contents_of(results) == before


def test_a_path_needs_no_quotes(repository):
    settings = plan_experiment(COLLECT, "site.data_path=~/épisodes", STUDIES).settings
    assert settings.site.data_path == Path.home() / "épisodes"


@soak
def test_every_method_learns_from_the_originals_data_to_one_digest(repository):
    write_original(repository / "theirs", [30, 30])
    overrides = "methods=[cloning,noise,dart,dagger,darb] training.data=theirs"
    build(repository, DARB, overrides)
    metrics = read(repository / "results" / DARB / "metrics.json")
    assert [count for key, count in metrics.items() if key.endswith("_frames")] == [60] * 5
    checked = paddock("verify", DARB, "--hydra", "site.collectors=2", folder=repository)
    assert checked.returncode == 0, checked.stdout
    build(repository, COLLECT, f"dataset=reduced collection.mode=dart collection.policy={DARB}")


def test_the_site_names_no_step_but_the_collectors_and_methods_share_what_they_can(repository):
    def names(overrides):
        return {e.folder.name for e in steps_of("DARB_000", overrides) if e.kind != "collect"}

    assert names("") == names("site.collectors=7 site.pack_episodes=true site.data_path=x")
    assert len(steps_of("DARB_000", kind="imitate")) == 2 + 5 * 2
    # DAgger and DA-RB first drive the same policy.
    assert len(steps_of("DARB_000", kind="inventory")) == 2 + 4 + 5
    # The last round's five policies are also driven on the routes that choose the best, and
    # DA-RB's ensemble is scored.
    of_last_round = sorted(each.split("-")[0] for each in names("") - names("rounds.count=3"))
    assert of_last_round == ["compare", *["nocrash"] * 6]
    ranges = [
        each.settings["episodes"] for each in steps_of(COLLECT, "site.collectors=4", "collect")
    ]
    assert ranges == [[0, 1], [1, 3], [3, 4], [4, 6]]


@pytest.mark.parametrize(
    ("name", "overrides", "told"),
    [
        (COLLECT, "collection.mode=dagger", "needs collection.policy"),
        (COLLECT, "collection.mode=daggr", "'expert', 'dagger' or 'dart'"),
        (COLLECT, "collection.policy=DARB_00", "Did you mean 'DARB_000'"),
        (COLLECT, "collection.town=Aldr", "'collection.town'.*Did you mean 'Alder'"),
        (COLLECT, "collection.first_episode=99999", "numbered below"),
        (COLLECT, "dataset.vehicles=[60,30]", "the least and the most"),
        (COLLECT, "dataset.weathers=[0]", "dataset.weathers"),
        (DARB, "dataset.cameras.names=[LeftRGB]", "drives by CentralRGB"),
        (DARB, "evaluation.new_town=alder", "is collection.town"),
        (DARB, "training.data=config", "'training.data': There is no episode"),
        (DARB, "training.pretrained=x.pth", "needs network.backbone=resnet34"),
        ("DARB_paper", "training.pretrained=x.pth", "is no .pth file"),
    ],
)
def test_bad_settings_are_refused_before_anything_runs(repository, name, overrides, told):
    with pytest.raises(InputError, match=told):
        steps_of(name, overrides)
