"""Write a dataset. An episode appears whole or not at all."""

import contextlib
import fcntl
import hashlib
import io
import json
import shutil
import zipfile
from collections.abc import Container, Iterator, Mapping
from pathlib import Path
from typing import Any, Self

import numpy as np
from PIL import Image

from paddock.config.validation import changed_keys
from paddock.driving.cameras.settings import KINDS, YAWS_DEG
from paddock.errors import InputError
from paddock.files import read_json, require_format, sync_disk_of, write_json
from paddock.runtime import heartbeat
from paddock.store.locks import lock, take_turn
from paddock.studies.imitation import layout
from paddock.studies.imitation.settings import DatasetSettings

_PATIENCE_S = 600.0


@contextlib.contextmanager
def collecting_into(folder: Path, recipe: Mapping[str, Any]) -> Iterator[None]:
    """`recipe` is all that decides what an episode holds. No folder gets the episodes of two."""
    path = folder / layout.METADATA
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / ".collectors.lock").open("a+") as collectors:
        with lock(folder, _PATIENCE_S):
            is_ours = not path.exists() or "recipe" in read_json(path)
            # A try that gave no episode does not bind the folder, once its collectors have gone.
            if is_ours and not any(folder.glob("episode_*")) and take_turn(collectors, 0):
                write_json(path, _metadata(recipe))
            fcntl.flock(collectors, fcntl.LOCK_SH)
        require_recipe(folder, recipe)
        yield


def require_recipe(folder: Path, recipe: Mapping[str, Any], unknown: Container[str] = ()) -> None:
    """`unknown` are the keys that a plan cannot tell yet."""
    stored = read_json(path) if (path := folder / layout.METADATA).exists() else {}
    remedy = "Name another folder in site.data_path, or move this one away."
    if "recipe" not in stored:
        raise InputError(f"{folder} holds a dataset that paddock did not collect. {remedy}")
    require_format(path, stored.get("format"), layout.DATASET_FORMAT)
    theirs = {key: each for key, each in stored["recipe"].items() if key not in unknown}
    if "batch_size" in recipe:  # Version 0.1.0 did not note it.
        theirs.setdefault("batch_size", recipe["batch_size"])
    if changes := changed_keys(theirs, recipe):
        raise InputError(f"{folder} was collected otherwise: {', '.join(changes)}. {remedy}")


def _metadata(recipe: Mapping[str, Any]) -> dict[str, Any]:
    dataset = DatasetSettings.parse(recipe["dataset"])
    return {
        "format": layout.DATASET_FORMAT,
        "fov": dataset.cameras.fov_deg,
        "width": dataset.cameras.width_px,
        "height": dataset.cameras.height_px,
        "lateral_noise_percentage": dataset.steer_noise.percentage,
        "longitudinal_noise_percentage": dataset.pedal_noise.percentage,
        "car range": dataset.vehicles,
        "pedestrian range": dataset.walkers,
        "set_of_weathers": dataset.weathers,
        **{f"{side}{kind}": yaw_deg for side, yaw_deg in YAWS_DEG.items() for kind in KINDS},
        "recipe": recipe,
    }


class EpisodeLocks(contextlib.ExitStack):
    """Runs that share a folder take turns at an episode. Each has one byte of a file to lock.

    The file is opened once, since closing it anywhere frees all of a process's locks on it.
    """

    def __init__(self, folder: Path) -> None:
        super().__init__()
        self._file = self.enter_context((folder / ".episodes.lock").open("ab"))

    @contextlib.contextmanager
    def holding(self, number: int, waits: bool) -> Iterator[bool]:
        """Gives False if another run has the episode, unless it `waits`."""
        is_ours = False
        with contextlib.suppress(BlockingIOError, PermissionError), heartbeat.waiting():
            fcntl.lockf(self._file, fcntl.LOCK_EX | (0 if waits else fcntl.LOCK_NB), 1, number)
            is_ours = True
        yield is_ours
        fcntl.lockf(self._file, fcntl.LOCK_UN, 1, number)


class EpisodeWriter:
    """For a `with` block, while its episode is locked. Unless it is finished, nothing is left."""

    def __init__(self, folder: Path, number: int, *, packed: bool) -> None:
        self._name, self._packed = layout.episode_name(number), packed
        self._target = layout.episode_path(folder, number, packed=packed)
        self._draft = folder / f".{self._name}.draft"
        self._digest, self.frames = hashlib.sha256(), 0

    def __enter__(self) -> Self:
        shutil.rmtree(self._draft, ignore_errors=True)  # Of a writer that was killed.
        self._draft.mkdir()
        self._zip = zipfile.ZipFile(self._draft / self._target.name, "w") if self._packed else None
        return self

    def __exit__(self, *_: object) -> None:
        if self._zip:
            with contextlib.suppress(OSError):
                self._zip.close()
        shutil.rmtree(self._draft, ignore_errors=True)

    def add(self, measurements: Mapping[str, Any], images: Mapping[str, np.ndarray]) -> None:
        for camera, pixels in sorted(images.items()):
            self._digest.update(pixels.data)  # Their PNG would depend on zlib's version.
            Image.fromarray(pixels).save(encoded := io.BytesIO(), "png", compress_level=1)
            self._put(layout.image_name(camera, self.frames), encoded.getvalue())
        self._digest.update(text := _encode(measurements))
        self._put(layout.measurements_name(self.frames), text)
        self.frames += 1

    def finish(self, metadata: Mapping[str, Any]) -> None:
        metadata = {**metadata, "format": layout.DATASET_FORMAT, "frames": self.frames}
        self._digest.update(_encode(metadata))
        self._put(layout.METADATA, _encode({**metadata, "digest": self._digest.hexdigest()}))
        if self._zip:
            self._zip.close()
        with heartbeat.waiting():
            sync_disk_of(self._draft)
        (self._draft / self._target.name if self._zip else self._draft).rename(self._target)

    def _put(self, name: str, content: bytes) -> None:
        if self._zip:  # A bare ZipInfo has no time, so the file's bytes can be repeated.
            how = zipfile.ZIP_DEFLATED if name.endswith(".json") else zipfile.ZIP_STORED
            self._zip.writestr(zipfile.ZipInfo(f"{self._name}/{name}"), content, how)
        else:
            (self._draft / name).write_bytes(content)


def _encode(fields: Mapping[str, Any]) -> bytes:
    return json.dumps(fields, sort_keys=True, separators=(",", ":"), allow_nan=False).encode()
