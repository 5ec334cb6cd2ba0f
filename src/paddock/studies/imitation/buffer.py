"""The replay buffer: which frames of which round a policy learns from. It copies no image."""

import hashlib
import logging
from pathlib import Path

import numpy as np

from paddock.files import save_array
from paddock.seeds import stream
from paddock.store.steps import Result, Step
from paddock.studies.imitation.controls import Direction
from paddock.studies.imitation.samples import Samples

log = logging.getLogger(__name__)
ENTRY = np.dtype([("round", "<i4"), ("frame", "<i4")])
_FILE = "buffer.npy"


def read_buffer(folder: Path) -> np.ndarray:
    return np.load(folder / _FILE)


def criticality(labels: np.ndarray, score: str) -> np.ndarray:
    """How much each frame has to teach (Prakash et al., 2020, section 3)."""
    if score == "junction":
        return (labels["direction"] != Direction.FOLLOW.value).astype(float)
    errors = np.abs(labels["expert"] - labels["policy"])
    return errors[:, 2] if score == "brake_error" else errors.sum(axis=1)


def pick(
    scores: np.ndarray, count: int, threshold: float | None, rng: np.random.Generator
) -> np.ndarray:
    """The frames that score highest. Chance breaks ties."""
    best = np.lexsort((rng.random(len(scores)), -scores))[:count]
    return np.sort(best if threshold is None else best[scores[best] > threshold])


def make_room(buffer: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """Drop frames of the first expert data, as long as there are any."""
    return np.delete(buffer, rng.permutation(np.flatnonzero(buffer["round"] == 0))[:count])


def update_buffer(step: Step) -> Result:
    """DA-RB adds critical frames and keeps the size. The other methods add frames at random."""
    settings, labels = step.settings, Samples(step.after["samples"][0]).labels
    rng, critical = stream(settings["seed"], "buffer", settings["round"]), settings.get("critical")
    if len(labels) < settings["frames"]:
        told = "Warning: %s has only %d of %d frames. For equal amounts of data, add episodes."
        log.warning(told, step.label, len(labels), settings["frames"])
    scores = criticality(labels, critical) if critical else np.zeros(len(labels))
    frames = pick(scores, settings["frames"], settings.get("threshold"), rng)
    added = np.rec.fromarrays([np.full(len(frames), settings["round"]), frames], dtype=ENTRY)

    kept = read_buffer(step.after["buffer"][0]) if step.after["buffer"] else np.zeros(0, ENTRY)
    buffer = np.concatenate([make_room(kept, len(added), rng) if critical else kept, added])
    save_array(step.folder / _FILE, buffer)
    metrics = {"frames_driven": len(labels), "frames_added": len(added), "frames": len(buffer)}
    return Result(hashlib.sha256(buffer.tobytes()).hexdigest(), {**metrics}, [_FILE])
