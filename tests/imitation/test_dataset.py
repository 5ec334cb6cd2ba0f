"""Reading datasets as the original collector left them, and as people move them about."""

import shutil

import numpy as np
import pytest
from small_datasets import write_original

from paddock.errors import InputError
from paddock.store.steps import Step
from paddock.studies.imitation import samples as samples_module
from paddock.studies.imitation.dataset import Dataset
from paddock.studies.imitation.samples import Samples, make_samples
from paddock.studies.imitation.writer import EpisodeWriter


def samples_step(data, folder, cameras=("CentralRGB",)):
    settings = {"cameras": list(cameras), "size_px": [40, 18]}
    step = Step.plan(folder / "samples", settings, details={"given_data": str(data)}, cores=2)
    step.save()
    return step


def test_the_originals_missing_zeros_are_filled_in(tmp_path):
    [episode] = Dataset(write_original(tmp_path, [3]))
    first, second = episode.measurements(0), episode.measurements(1)
    assert [each["playerMeasurements"]["forwardSpeed"] for each in (first, second)] == [0, 2]
    assert first["playerMeasurements"]["transform"]["location"] == {"x": 5, "y": 0, "z": 0}
    light, car = first["nonPlayerAgents"]
    assert light["trafficLight"]["state"] == "GREEN" and "vehicle" not in light
    assert car["vehicle"]["forwardSpeed"] == 0
    assert episode.image(2)[30, 0].tolist() == [2, 0, 200] and episode.metadata["weather"] == 3


def test_what_the_original_leaves_unfinished_is_passed_over(tmp_path):
    data = write_original(tmp_path / "data", [4, 0, 3, 3, 2])
    (data / "episode_00002/bad").touch()
    (data / "episode_00003/measurements_00002.json").write_text('{"steer": 0.')
    (data / "episode_00000/._measurements_00000.json").write_bytes(b"\0\5")
    path = data / "episode_00000/measurements_00001.json"
    path.write_bytes(path.read_text().replace("\n", "\r\n").encode("utf-8-sig"))
    shutil.make_archive(data / "episode_00004", "zip", data, "episode_00004")
    shutil.rmtree(data / "episode_00004")
    assert [len(each) for each in Dataset(data)] == [4, 2, 2]

    make_samples(step := samples_step(data, tmp_path))
    samples = Samples(step.folder)
    frames = [0, 1, 2, 3, 0, 1, 0, 1]
    assert isinstance(samples.images, np.memmap) and samples.images.shape == (8, 1, 18, 40, 3)
    colours = np.array([frames, [0, 0, 0, 0, 3, 3, 4, 4], [200] * 8]).T
    assert (samples.images == colours[:, None, None, None]).all()
    assert samples.labels["expert"][:, 0] == pytest.approx(np.divide(frames, 100))
    assert samples.labels["direction"].tolist() == [3, 3, 3, 2, 3, 3, 3, 2]


def test_decoding_resumes_to_the_same_bytes(tmp_path, monkeypatch):
    data = write_original(tmp_path / "data", [3, 4, 2])
    calm, broken = (samples_step(data, tmp_path / name) for name in ("calm", "broken"))
    wanted, label = make_samples(calm), samples_module._label
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(samples_module, "_label", lambda e, f: 1 / (len(e) - 4) and label(e, f))
        make_samples(broken)
    (data / "episode_00000/CentralRGB_00000.png").write_text("It must not be read again.")
    assert make_samples(broken) == wanted
    for name in wanted.files:
        assert (broken.folder / name).read_bytes() == (calm.folder / name).read_bytes()


@pytest.mark.parametrize(
    ("name", "content", "told"),
    [
        ("measurements_00000.json", b"", r"measurements_00000\.json"),
        ("measurements_00000.json", b"[" * 10**5, "nested"),
        ("measurements_00000.json", b"[]", "no JSON object"),
        ("measurements_00000.json", b'{"playerMeasurements": 3}', "not the collector's"),
        ("measurements_00000.json", b'{"steer": 0}', "Frame 0 .* no usable label.*throttle"),
        (
            "measurements_00000.json",
            b'{"steer":NaN,"throttle":0,"brake":0,"directions":2}',
            "finite",
        ),
        ("CentralRGB_00001.png", b"\x89PNG\r\n\x1a\n", r"CentralRGB_00001\.png"),
        ("CentralRGB_00001.png", None, r"has no CentralRGB_00001\.png"),
        ("../episode_00001.zip", b"PK", r"episode_00001\.zip"),
        ("metadata.json", b'{"format": 2}', "format version 2"),
    ],
    ids=range(10),
)
def test_damage_is_named(tmp_path, name, content, told):
    path = write_original(tmp_path / "data", [3]) / "episode_00000" / name
    path.unlink() if content is None else path.write_bytes(content)
    with pytest.raises(InputError, match=told):
        make_samples(samples_step(tmp_path / "data", tmp_path))


def test_a_wrong_folder_a_missing_camera_and_lost_frames_are_named(tmp_path):
    data = write_original(tmp_path / "data", [2])
    with pytest.raises(InputError, match=f"such as {data}"):
        Dataset(tmp_path)
    with pytest.raises(InputError, match=r"no LeftRGB\. Set dataset\.cameras\.names"):
        make_samples(samples_step(data, tmp_path, ["CentralRGB", "LeftRGB"]))
    with EpisodeWriter(data, 1, packed=False) as writer:
        writer.add({}, {})
        writer.finish({})
    (data / "episode_00001/measurements_00000.json").unlink()
    with pytest.raises(InputError, match="0 of 1 frames"):
        list(Dataset(data))
