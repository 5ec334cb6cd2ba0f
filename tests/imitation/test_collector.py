"""What a collector records in each mode, and what it leaves on the disk."""

import itertools
import subprocess
import zipfile

import numpy as np
import pytest
import torch
from helpers import python, read
from small_datasets import SMALL, collector_of, contents, frames_of, write_original
from straight_road import straight_stage

from paddock.driving.routes.sources import random_stage
from paddock.errors import InputError, PaddockError
from paddock.studies.imitation.controls import Control, Direction
from paddock.studies.imitation.dataset import Dataset
from paddock.studies.imitation.drive import Draw, Drive, Rig
from paddock.studies.imitation.network import CILRS
from paddock.studies.imitation.nocrash import blind, expert
from paddock.studies.imitation.noise import gaussian_noise, triangles
from paddock.studies.imitation.policy import Ensemble, Policy
from paddock.studies.imitation.settings import NetworkSettings, NoiseSettings
from paddock.studies.imitation.writer import EpisodeWriter, collecting_into

QUIET = {"steer_noise": {"percentage": 0}, "pedal_noise": {"percentage": 0}}
BLIND_RIG = Rig(None, 200.0, 36.0, None)


@pytest.fixture(scope="module")
def stage():
    return random_stage("Alder", routes=12, length_m=60)


class Stubborn:
    """A policy that always does the same."""

    error_covariance = np.diag([0.01, 0.0, 0.0])

    def __init__(self, *control):
        self.act = lambda seen, _: dict.fromkeys(seen, Control(*control))


def controls(frames, suffix=""):
    return np.array([[each[name + suffix] for name in Control._fields] for each in frames])


def test_an_episode_depends_on_its_number_and_the_seed_alone(stage, tmp_path):
    orders = {"a": (0, [0, 1], False), "b": (0, [1, 0], True), "c": (1, [0, 1], False)}
    for name, (seed, numbers, packed) in orders.items():
        (tmp_path / name).mkdir()
        for number in numbers:
            list(
                collector_of(stage, seed=seed).collect(tmp_path / name, [number], 5, packed=packed)
            )
    plain, packed = list(Dataset(tmp_path / "a")), list(Dataset(tmp_path / "b"))
    assert [each.path.name for each in packed] == ["episode_00000.zip", "episode_00001.zip"]
    assert frames_of(plain[1]) == frames_of(packed[1]) != frames_of(plain[0])
    assert (plain[1].image(3, "LeftRGB") == packed[1].image(3, "LeftRGB")).all()
    for each in packed:
        zipfile.ZipFile(each.path).extractall(tmp_path / "b")
    assert contents(tmp_path / "a") == contents(tmp_path / "b") != contents(tmp_path / "c")
    assert len(list(Dataset(tmp_path / "b"))) == 2

    first = {"measurements_00000.json", "CentralRGB_00000.png", "LeftRGB_00000.png"}
    assert {path.name for path in plain[0].path.glob("*_00000.*")} == first
    told = {"town": "Alder", "mode": "expert", "outcome": "success", "frames": len(plain[0])}
    assert told.items() <= plain[0].metadata.items()


def test_noise_moves_the_car_but_leaves_the_label_clean(tmp_path):
    noisy = QUIET | {"steer_noise": {"percentage": 100, "intensity": 15}, "record_every": 1}
    empty = {"vehicles": [0, 0], "walkers": [0, 0]}
    list(collector_of(straight_stage(tmp_path), **noisy, **empty).collect(tmp_path, [0], 0))
    frames = frames_of(Dataset(tmp_path).episode(0))
    poses = [each["playerMeasurements"]["transform"] for each in frames]
    offsets_m = np.array([pose["location"]["y"] - 1.75 for pose in poses])
    label, applied = controls(frames)[:, 0], controls(frames, "_noise")[:, 0]
    assert np.abs(offsets_m).max() > 0.3 and np.corrcoef(offsets_m, label)[0, 1] < -0.8
    yaws_deg = [pose["rotation"]["yaw"] for pose in poses]
    assert np.corrcoef(np.diff(yaws_deg), applied[:-1])[0, 1] > 0.95
    assert frames[5]["gameTimestamp"] == 500 and frames[5]["steer_policy"] is None
    assert max(each["playerMeasurements"]["forwardSpeed"] for each in frames) == pytest.approx(
        10, 0.02
    )


def test_triangles_come_and_go_in_simulated_time():
    settings = NoiseSettings(percentage=100, intensity=4)
    steps = triangles(settings, 0.4, (1.0, 2.5), np.random.default_rng(0))
    noise = np.fromiter(steps, float, 100_000)
    bursts = [list(run) for is_on, run in itertools.groupby(noise, bool) if is_on][:-1]
    assert (min(map(len, bursts)), max(map(len, bursts))) == (19, 49)
    assert all(each == each[::-1] for each in bursts)
    assert (noise == 0).sum() / len(bursts) == pytest.approx(10 / 0.4, rel=0.07)
    assert 0.006 <= abs(bursts[0][1] - bursts[0][0]) <= 0.018 and noise.min() < 0 < noise.max()

    def is_noisy(seed):
        steps = triangles(NoiseSettings(), 1, (1, 1), np.random.default_rng(seed))
        return any(itertools.islice(steps, 12))

    assert np.mean([is_noisy(seed) for seed in range(1000)]) == pytest.approx(0.2, abs=0.04)


def test_darts_noise_has_the_covariance_of_the_policys_errors():
    covariance = np.array([[0.01, 0.004, 0], [0.004, 0.02, -0.005], [0, -0.005, 0.01]])
    noise = gaussian_noise(covariance, np.random.default_rng(0))
    applied = [noise(Control(0.1, 0.3, 0.0), 5.0) for _ in range(10_000)]
    actions = np.array([[each.steer, each.pedal] for each in applied])
    assert actions.mean(axis=0) == pytest.approx([0.1, 0.3], abs=0.01)
    assert np.cov(actions.T).ravel() == pytest.approx([0.01, 0.004, 0.004, 0.04], abs=0.0015)


def test_in_dagger_the_policy_drives_and_in_dart_the_expert(stage, tmp_path):
    list(collector_of(stage, "dagger", Stubborn(0.3, 0.5, 0.0)).collect(tmp_path, [0], 0))
    list(collector_of(stage, "dagger", Stubborn(0.0, 0.0, 1.0)).collect(tmp_path, [1], 0))
    list(
        collector_of(stage, "dart", Stubborn(0.3, 0.5, 0.0), record_every=1).collect(
            tmp_path, [2], 0
        )
    )
    swerving, standing, dart = Dataset(tmp_path)
    assert [each.metadata["outcome"] for each in (standing, dart)] == ["stalled", "success"]
    assert swerving.metadata["outcome"] != "success"

    frames = frames_of(swerving)
    assert (controls(frames, "_policy") == [0.3, 0.5, 0]).all()
    assert (controls(frames, "_noise") == [0.3, 0.5, 0]).all() and frames[-1]["steer"] < -0.3
    frames = frames_of(dart)
    assert (controls(frames, "_policy") == [0.3, 0.5, 0]).all()
    assert (controls(frames, "_noise") - controls(frames))[:, 0].std() == pytest.approx(0.1, 0.3)


def test_failed_episodes_are_redrawn_within_a_budget(stage, tmp_path):
    wild = {"steer_noise": {"percentage": 70, "intensity": 300, "limit": 10}}
    for number in range(3):
        list(collector_of(stage, **wild).collect(tmp_path, [number], 30))
    episodes = [each.metadata for each in Dataset(tmp_path)]
    assert {each["outcome"] for each in episodes} == {"success"}
    failures = [len(each["failed_draws"]) for each in episodes]
    (short := tmp_path / "short").mkdir()
    with pytest.raises(PaddockError, match=r"failed in every draw.*collection\.redraws"):
        list(collector_of(stage, **wild).collect(short, [np.argmax(failures)], max(failures) - 1))
    assert max(failures) > 0 and not list(short.glob("*episode_*"))


@pytest.mark.parametrize("packed", [False, True])
def test_an_episode_appears_whole_or_not_at_all(tmp_path, packed):
    killed = EpisodeWriter(tmp_path, 0, packed=packed).__enter__()
    for _ in range(3):
        killed.add({"steer": 1.0}, {})
    assert not list(tmp_path.glob("episode_*"))
    with EpisodeWriter(tmp_path, 0, packed=packed) as writer:
        writer.add({"steer": 0.5}, {})
        writer.finish({})
    assert [each["steer"] for each in frames_of(Dataset(tmp_path).episode(0))] == [0.5]
    assert len(list(tmp_path.iterdir())) == 1


def test_no_folder_gets_the_episodes_of_two_recipes(tmp_path):
    def begin(folder, seed):
        with collecting_into(folder, {"seed": seed, "dataset": SMALL}):
            return read(folder / "metadata.json")["recipe"]["seed"]

    with collecting_into(ours := tmp_path / "ours", {"seed": 0, "dataset": SMALL}):
        assert begin(ours, 0) == 0
        with pytest.raises(InputError, match=r"seed 0 -> 1\. Name another folder in site\.data"):
            begin(ours, 1)
    assert begin(ours, 1) == 1  # The first left no episode.
    (ours / "episode_00000").mkdir()
    with pytest.raises(InputError, match="seed 1 -> 2"):
        begin(ours, 2)
    before = contents(theirs := write_original(tmp_path / "theirs", [2]))
    with pytest.raises(InputError, match="did not collect"):
        begin(theirs, 0)
    assert contents(theirs) == before and "recipe" not in read(theirs / "metadata.json")


def drive_to_the_end(drive, driver):
    while not drive.outcome:
        drive.step(driver(drive))
    return drive


def test_nocrashs_rules(tmp_path):
    stage, empty = straight_stage(tmp_path), Draw(0, 1, 0, 0, seed=0)

    def ending(driver):
        return drive_to_the_end(Drive(stage, empty, BLIND_RIG), driver)

    def in_the_other_lane(drive):
        drive.ego["y"] = -1.75
        return Control(0.0, 0.3, 0.0)

    assert [ending(each).outcome for each in (expert, blind)] == ["success", "success"]
    assert ending(blind).speed_mps < 10.1
    assert ending(in_the_other_lane).outcome == "missed_goal"
    assert ending(lambda _: Control(0.1, 0.5, 0.0)).outcome == "hit_scenery"
    standing = ending(lambda _: Control(0.0, 0.0, 1.0))
    assert standing.outcome == "timed_out"
    assert standing.steps / 10 == pytest.approx(200 / (5 / 3.6) + 20, abs=1)


def test_the_direction_is_the_way_that_the_car_then_turns():
    stage, turns = random_stage("Alder", routes=4, length_m=400), []
    for route in range(4):
        drive, told = Drive(stage, Draw(route, 1, 0, 0, seed=0), BLIND_RIG), []
        while not drive.outcome:
            told.append((drive.direction, complex(drive.ego["cos"], drive.ego["sin"])))
            drive.step(blind(drive))
        runs = [(key, list(run)) for key, run in itertools.groupby(told, lambda each: each[0])]
        turns += [(key, np.angle(run[-1][1] / run[0][1], deg=True)) for key, run in runs[1:-1]]
    wanted = {Direction.LEFT: -90, Direction.RIGHT: 90, Direction.STRAIGHT: 0}
    assert {key for key, _ in turns} == set(Direction)
    assert all(abs(angle - wanted[key]) < 45 for key, angle in turns if key in wanted)


def test_an_episode_of_a_policy_does_not_depend_on_those_beside_it(stage, tmp_path):
    torch.manual_seed(0)
    network = CILRS(NetworkSettings(backbone="small", width_px=48, height_px=20, hidden=16))
    policy, sizes = Ensemble([Policy(network.eval(), np.eye(3), {})]), []
    network.register_forward_hook(lambda _, inputs, __: sizes.append(len(inputs[0])))
    collector = collector_of(stage, "dagger", policy, batch_size=4)
    together, apart = tmp_path / "together", tmp_path / "apart"
    for folder in (together, apart):
        folder.mkdir()
    assert sorted(collector.collect(together, range(6), 0)) == [*range(6)]
    calls_together = len(sizes)
    for numbers in ([5], [2, 0], [1], [3], [4]):
        list(collector.collect(apart, numbers, 0))
    assert contents(together) == contents(apart) != {}
    assert set(sizes) == {4} and calls_together < 0.6 * (len(sizes) - calls_together)


def test_an_episode_that_another_run_holds_comes_last(stage, tmp_path):
    holding = (
        "import fcntl; file = open('.episodes.lock', 'ab'); fcntl.lockf(file, fcntl.LOCK_EX, 1, 0);"
        "print(flush=True); input()"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(python(holding), cwd=tmp_path, **pipes) as other:
        other.stdout.readline()
        numbers = collector_of(stage, batch_size=2).collect(tmp_path, [0, 1], 5)
        assert next(numbers) == 1 and [*Dataset(tmp_path).paths] == [1]
        other.communicate(b"\n")
    assert list(numbers) == [0] and [*Dataset(tmp_path).paths] == [0, 1]
