"""Read a dataset: paddock's, packed or not, or one from the original collector."""

import functools
import io
import lzma
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from PIL.PngImagePlugin import PngImageFile

from paddock.config.user_files import parse_json, read_at_most
from paddock.errors import InputError, suggestion
from paddock.files import require_format
from paddock.studies.imitation import layout

__all__ = ["Dataset", "Episode"]

_LARGEST_IMAGE_KB, _LARGEST_JSON_KB = 128 * 1024, 4 * 1024
_MOST_PIXELS = 8192 * 4096
_BAD_MARKERS = {"bad", "bad_episode"}
# zipfile raises RuntimeError for a password or an unknown method, and Pillow SyntaxError.
_DAMAGE = (
    OSError,
    ValueError,
    EOFError,
    SyntaxError,
    RuntimeError,
    zipfile.BadZipFile,
    zlib.error,
    lzma.LZMAError,
)
# Protobuf's JSON leaves out whatever is zero.
_VECTOR = {"x": 0.0, "y": 0.0, "z": 0.0}
_ROTATION = {"pitch": 0.0, "yaw": 0.0, "roll": 0.0}
_TRANSFORM = {"location": _VECTOR, "orientation": _VECTOR, "rotation": _ROTATION}
_BODY = {
    "transform": _TRANSFORM,
    "boundingBox": {"transform": _TRANSFORM, "extent": _VECTOR},
    "forwardSpeed": 0.0,
}
_AGENTS = {
    "vehicle": _BODY,
    "pedestrian": _BODY,
    "trafficLight": {"transform": _TRANSFORM, "state": "GREEN"},
    "speedLimitSign": {"transform": _TRANSFORM, "speedLimit": 0.0},
}
_PLAYER = {
    **_BODY,
    "acceleration": _VECTOR,
    **dict.fromkeys(["collisionVehicles", "collisionPedestrians", "collisionOther"], 0.0),
    **dict.fromkeys(["intersectionOtherlane", "intersectionOffroad"], 0.0),
    "autopilotControl": dict.fromkeys(["steer", "throttle", "brake"], 0.0)
    | dict.fromkeys(["handBrake", "reverse"], False),
}
_FRAME = {"frameNumber": "0", "gameTimestamp": 0, "playerMeasurements": _PLAYER}


class Episode:
    """A folder or a packed file. Its frames are indexed from zero, without gaps."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._root: Path | zipfile.Path = path
        if path.suffix == layout.PACKED:
            try:
                self._root = zipfile.Path(path, f"{path.stem}/")
            except _DAMAGE as error:
                raise self._damaged("", error) from None
        self._names = {each.name for each in self._root.iterdir()}
        if path.suffix == layout.PACKED and not self._names:
            raise InputError(
                f"{path} has no folder {path.stem} in it. Pack the folder itself, and not with "
                "Compress-Archive, which may write backslashes."
            )
        found = filter(None, map(layout.MEASUREMENTS.fullmatch, self._names))
        self._frames = sorted(int(each[1]) for each in found)
        if "format" in self.metadata:
            require_format(path, self.metadata["format"], layout.DATASET_FORMAT)
            if len(self) != (stated := self.metadata.get("frames")):
                raise self._damaged("", f"it has {len(self)} of {stated} frames")
        elif self._frames:
            try:
                self.measurements(-1)
            except InputError:  # The original was stopped as it wrote.
                self._frames.pop()

    def __len__(self) -> int:
        return len(self._frames)

    @functools.cached_property
    def metadata(self) -> dict[str, Any]:
        return self._json(layout.METADATA) if layout.METADATA in self._names else {}

    @functools.cached_property
    def cameras(self) -> list[str]:
        return sorted({each[1] for each in map(layout.IMAGE.fullmatch, self._names) if each})

    @property
    def is_usable(self) -> bool:
        """It has frames, and the original's post-processing has not marked it as bad."""
        return bool(self._frames) and not self._names & _BAD_MARKERS

    def measurements(self, index: int) -> dict[str, Any]:
        """With every field that was left out for being zero."""
        name = layout.measurements_name(self._frames[index])
        fields = self._json(name)
        try:
            agents = [
                _filled(each, {"id": 0, **{key: _AGENTS[key] for key in each.keys() & _AGENTS}})
                for each in fields.get("nonPlayerAgents", [])
            ]
            return _filled(fields, _FRAME) | {"nonPlayerAgents": agents}
        except (TypeError, AttributeError):
            raise self._damaged(name, "its fields are not the collector's") from None

    def image(self, index: int, camera: str = "CentralRGB") -> np.ndarray:
        """Bytes by row, column and colour, with red first."""
        if camera not in self.cameras:
            raise InputError(f"{self.path} has no {camera}. {suggestion(camera, self.cameras)}")
        name = layout.image_name(camera, self._frames[index])
        content = self._read(name, _LARGEST_IMAGE_KB)
        try:
            return _decode_png(content)
        except _DAMAGE as error:
            raise self._damaged(name, error) from None

    def _json(self, name: str) -> dict[str, Any]:
        content = self._read(name, _LARGEST_JSON_KB)
        try:
            fields = parse_json(content)
        except ValueError as error:
            raise self._damaged(name, error) from None
        if not isinstance(fields, dict):
            raise self._damaged(name, "it is no JSON object")
        return fields

    def _read(self, name: str, limit_kb: int) -> bytes:
        if name not in self._names:
            raise self._damaged("", f"it has no {name}")
        try:
            with (self._root / name).open("rb") as file:
                return read_at_most(file, limit_kb)
        except _DAMAGE as error:
            raise self._damaged(name, error) from None

    def _damaged(self, name: str, cause: object) -> InputError:
        return InputError(
            f"Cannot read {self.path / name}: {cause}. Restore the episode, or delete it. "
            "If paddock collected it, the same command then collects it again."
        )


class Dataset:
    """Iterating gives the usable episodes in order, and opens one at a time."""

    def __init__(self, folder: Path | str) -> None:
        self.folder = Path(folder).expanduser()
        entries = sorted(self.folder.glob("episode_*"), reverse=True)
        found = {int(m[1]): each for each in entries if (m := layout.EPISODE.fullmatch(each.name))}
        self.paths = dict(sorted(found.items()))
        """By number. An episode that has been unpacked beside its file counts once."""
        if not self.paths:
            nearby = *self.folder.glob("*/episode_*"), *self.folder.glob("data/*/episode_*")
            below = sorted({str(each.parent) for each in nearby})
            raise InputError(
                f"There is no episode in {self.folder}. Name the folder that holds "
                f"{layout.episode_name(0)} and the rest{f', such as {below[0]}' if below else ''}."
            )

    def __iter__(self) -> Iterator[Episode]:
        return (each for each in map(Episode, self.paths.values()) if each.is_usable)

    def episode(self, number: int) -> Episode:
        if number not in self.paths:
            raise InputError(f"{self.folder} has no {layout.episode_name(number)}.")
        return Episode(self.paths[number])


def _decode_png(content: bytes) -> np.ndarray:
    picture = PngImageFile(io.BytesIO(content))  # It has read only the header so far.
    if picture.width * picture.height > _MOST_PIXELS:
        raise ValueError(f"it has more than {_MOST_PIXELS:,} pixels")
    if picture.mode.startswith("I"):  # Pillow would clip nearly all of it to white.
        raise ValueError("it is 16-bit grey, and not 8-bit colour")
    return np.array(picture.convert("RGB"))


def _filled(given: dict[str, Any], zeros: dict[str, Any]) -> dict[str, Any]:
    return given | {
        key: _filled(given.get(key, {}), zero) if isinstance(zero, dict) else given.get(key, zero)
        for key, zero in zeros.items()
    }
