"""Where a dataset keeps what. The names are those of DA-RB's collector."""

import re
from pathlib import Path

DATASET_FORMAT = 1
METADATA = "metadata.json"
PACKED = ".zip"
EPISODE = re.compile(r"episode_(\d+)(\.zip)?")
MEASUREMENTS = re.compile(r"measurements_(\d+)\.json")
IMAGE = re.compile(r"([A-Za-z]+)_(\d+)\.png")


def episode_name(number: int) -> str:
    return f"episode_{number:05d}"


def measurements_name(frame: int) -> str:
    return f"measurements_{frame:05d}.json"


def image_name(camera: str, frame: int) -> str:
    return f"{camera}_{frame:05d}.png"


def episode_path(folder: Path, number: int, *, packed: bool = False) -> Path:
    """Where the episode is, in either form. If it is nowhere, where it is to go."""
    plain = folder / episode_name(number)
    wanted, other = (plain.with_suffix(PACKED), plain)[:: 1 if packed else -1]
    return other if other.exists() and not wanted.exists() else wanted
