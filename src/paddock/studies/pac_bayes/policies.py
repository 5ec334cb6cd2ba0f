"""Draw the policies from a prior, and store them."""

import math
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib.npyio import NpzFile

from paddock.errors import InputError
from paddock.files import require_format
from paddock.seeds import stream
from paddock.store.steps import Result, Step
from paddock.studies.pac_bayes.arrays import read_array, reading_archive, save_hashed
from paddock.studies.pac_bayes.robot import make_robot
from paddock.studies.pac_bayes.settings import RobotSettings

PRIOR_FORMAT = 1
POLICIES_FILE, _MOST_WEIGHTS = "policies.npy", 200_000_000


def draw_policies(step: Step) -> Result:
    """A policy depends on its number, and not on how many there are."""
    given, weights = step.settings, make_robot(RobotSettings.parse(step.settings["robot"])).weights
    if given["count"] * weights > _MOST_WEIGHTS:
        raise InputError(
            f"{given['count']:,} policies of {weights:,} weights are more than the "
            f"{_MOST_WEIGHTS:,} in all that paddock stores. Lower certificate.policies."
        )
    learnt = [folder / "prior.npz" for folder in step.after["prior"]] * 2
    if paths := step.files["prior"] or learnt:
        mu, logvar = map(_read_part, paths, ("mu", "logvar"), [weights] * 2)
    else:
        mu, logvar = np.zeros(weights), np.full(weights, 2 * math.log(given["sigma"]))
    streams = (stream(given["seed"], "policy", index) for index in range(given["count"]))
    policies = mu + np.exp(logvar / 2) * [each.standard_normal(weights, "f4") for each in streams]
    digest = save_hashed(step.folder / POLICIES_FILE, policies.astype(np.float32))
    return Result(digest, files=[POLICIES_FILE])


def policies_before(step: Step) -> np.ndarray:
    return np.load(step.after["policies"][0] / POLICIES_FILE)


def _read_part(path: Path, name: str, weights: int) -> np.ndarray:
    """`mu` or `logvar`, from a .npy file, paddock's prior.npz, or the original's .pt."""
    if path.suffix == ".npz":
        require_format(path, _version_of(path), PRIOR_FORMAT)
    array = read_array(path) if path.suffix == ".npy" else _from_archive(path, name)
    if array.size != weights:
        raise InputError(f"{path} has {array.size:,} weights, but the robot takes {weights:,}.")
    # Past that, a weight would overflow float32.
    if not (array < 160 if name == "logvar" else np.abs(array) < 1e30).all():
        raise InputError(f"{path} holds NaN, or numbers too large for a {name}.")
    return array.astype(np.float32).ravel()


def _version_of(path: Path) -> object:
    """An archive that the user made needs none."""
    with reading_archive(path), path.open("rb") as file, NpzFile(file) as stored:
        return stored["format"].item() if "format" in stored else PRIOR_FORMAT


def _from_archive(path: Path, name: str) -> np.ndarray:
    with reading_archive(path):
        if path.suffix == ".npz":
            with path.open("rb") as file, NpzFile(file) as stored:
                return stored[name]
        import torch

        loaded: Any = torch.load(path, map_location="cpu", weights_only=True)
        return (loaded["0"] if isinstance(loaded, dict) else loaded).numpy(force=True)
