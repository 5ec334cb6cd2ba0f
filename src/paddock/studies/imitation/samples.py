"""A dataset as the learner reads it: images at the network's size, in one file that is mapped.

Decoding a PNG takes longer than learning from it, so that is done once.
"""

import functools
import hashlib
import math
import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from PIL import Image

from paddock.driving.cameras.settings import yaw_and_kind
from paddock.errors import InputError
from paddock.files import hash_json, read_versioned, write_json
from paddock.runtime.progress import ProgressDisplay, ProgressMeter
from paddock.store.steps import Result, Step
from paddock.studies.imitation.controls import Control, Direction
from paddock.studies.imitation.dataset import Dataset, Episode
from paddock.studies.imitation.kinds import Decoding, episodes_folder

SAMPLES_FORMAT = 1
LABEL = np.dtype(
    [("expert", "<f4", 3), ("policy", "<f4", 3), ("speed_mps", "<f4"), ("direction", "<i4")]
)
"""Without a policy, `policy` is NaN."""
_ABOUT, _IMAGES, _LABELS = "samples.json", "images.bin", "labels.bin"
_KEPT_ROWS = (90 / 600, 485 / 600)


def fit_image(image: np.ndarray, width_px: int, height_px: int) -> np.ndarray:
    """For learning and driving alike. As in the original, one of 4:3 loses its sky and bonnet."""
    rows, columns, _ = image.shape
    if (columns, rows) == (width_px, height_px):
        return image
    top, bottom = _KEPT_ROWS if 3 * columns == 4 * rows else (0, 1)
    box = 0, top * rows, columns, bottom * rows
    picture = Image.fromarray(image).resize((width_px, height_px), Image.Resampling.BICUBIC, box)
    return np.array(picture)


class Samples:
    def __init__(self, folder: Path) -> None:
        about = read_versioned(folder / _ABOUT, SAMPLES_FORMAT)
        self.cameras: list[str] = about["cameras"]
        self.yaws_deg = np.array([yaw_and_kind(camera)[0] for camera in self.cameras])
        self.labels = np.fromfile(folder / _LABELS, LABEL)
        shape = len(self.labels), len(self.cameras), *about["image_shape"]
        self.images = np.memmap(folder / _IMAGES, np.uint8, "r", shape=shape)
        """By frame, camera, row, column and colour."""


def make_samples(step: Step) -> Result:
    """It resumes after the last episode that reached the disk."""
    folder = step.details_as(Decoding).given_data or episodes_folder(step.earlier("inventory")[0])
    dataset, about_file = Dataset(folder), step.folder / _ABOUT
    numbers = range(*span) if (span := step.settings.get("episodes")) else list(dataset.paths)
    cameras, (width_px, height_px) = step.settings["cameras"], step.settings["size_px"]
    about = {"format": SAMPLES_FORMAT, "cameras": cameras, "image_shape": [height_px, width_px, 3]}
    about |= {"episodes": 0, "frames": 0, "digest": ""}
    if all((step.folder / name).exists() for name in (_ABOUT, _IMAGES, _LABELS)):
        about |= read_versioned(about_file, SAMPLES_FORMAT)
    meter = ProgressMeter(step.folder, about["episodes"], len(numbers), "episodes")
    display = ProgressDisplay(step)
    with (
        (step.folder / _IMAGES).open("ab") as images,
        (step.folder / _LABELS).open("ab") as labels,
        ThreadPoolExecutor(step.cores) as threads,
    ):
        images.truncate(about["frames"] * len(cameras) * height_px * width_px * 3)
        labels.truncate(about["frames"] * LABEL.itemsize)
        for episode in map(dataset.episode, numbers[about["episodes"] :]):
            frames = range(len(episode) if episode.is_usable else 0)
            decode = functools.partial(_pixels, episode, cameras, width_px, height_px)
            digest = hashlib.sha256(about["digest"].encode())
            for pixels in threads.map(decode, frames):
                images.write(pixels)
                digest.update(pixels)
            labels.write(rows := b"".join(_label(episode, frame) for frame in frames))
            digest.update(rows)
            for file in (images, labels):
                file.flush()
                os.fsync(file.fileno())
            about["episodes"] += 1
            about |= {"frames": about["frames"] + len(frames), "digest": digest.hexdigest()}
            write_json(about_file, about)
            meter.report(about["episodes"])
            display.show_if_due()
    if not about["frames"]:
        raise InputError(f"Every episode in {dataset.folder} is empty or marked as bad.")
    return Result(hash_json(about), files=[_ABOUT, _IMAGES, _LABELS])


def _pixels(
    episode: Episode, cameras: list[str], width_px: int, height_px: int, frame: int
) -> bytes:
    if missing := [camera for camera in cameras if camera not in episode.cameras]:
        raise InputError(
            f"{episode.path} has no {missing[0]}. Set dataset.cameras.names to those that it has: "
            f"[{', '.join(episode.cameras)}]"
        )
    images = (episode.image(frame, camera) for camera in cameras)
    return b"".join(fit_image(image, width_px, height_px).tobytes() for image in images)


def _label(episode: Episode, frame: int) -> bytes:
    fields = episode.measurements(frame)
    try:
        expert = [float(fields[name]) for name in Control._fields]
        policy = np.array([fields.get(f"{name}_policy") for name in Control._fields], float)
        speed_mps = float(fields["playerMeasurements"]["forwardSpeed"])
        direction = Direction(fields["directions"] or Direction.FOLLOW)  # 0 is the goal.
        if not math.isfinite(sum(expert) + speed_mps):
            raise ValueError("a control or the speed is not finite")
    except (KeyError, TypeError, ValueError) as error:
        raise InputError(
            f"Frame {frame} of {episode.path} has no usable label ({error!r}). Mend it, or put an "
            "empty file called `bad` in the episode."
        ) from None
    return np.array((expert, policy, speed_mps, direction), LABEL).tobytes()
