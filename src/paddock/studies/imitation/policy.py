"""A trained network as a driver, and as a file."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
import torch

from paddock.driving.cameras.settings import CameraSettings
from paddock.runtime import heartbeat
from paddock.store.sources import MODEL_FILE, given_checkpoint
from paddock.store.steps import Step
from paddock.studies.imitation.controls import Control, Direction
from paddock.studies.imitation.lockstep import Observation
from paddock.studies.imitation.network import CILRS
from paddock.studies.imitation.samples import fit_image
from paddock.studies.imitation.settings import NetworkSettings
from paddock.training.checkpoints import load_model, save_checkpoint
from paddock.training.placement import repeatable_gpu

_LEAST_BRAKE = 0.05


@dataclass
class Policy:
    network: CILRS
    error_covariance: np.ndarray
    """Of its three controls against the expert's, for DART."""
    optics: dict[str, float]
    """Of the camera that it learnt from."""

    def save(self, path: Path) -> None:
        state = {
            "network": self.network.settings.plain(),
            "weights": {key: each.cpu() for key, each in self.network.state_dict().items()},
            "error_covariance": self.error_covariance.tolist(),
            "optics": self.optics,
        }
        save_checkpoint(path, {"cilrs": state})

    @classmethod
    def load(cls, path: Path) -> Self:
        state = load_model(path, "cilrs")
        network = CILRS(NetworkSettings.parse(state["network"]))
        network.load_state_dict(state["weights"])
        return cls(network.eval(), np.array(state["error_covariance"]), state["optics"])

    @torch.inference_mode()
    def outputs(self, seen: Mapping[int, Observation], batch_size: int) -> np.ndarray:
        """By (row, control), for a batch in which only the rows of `seen` are not blank."""
        size, device = self.network.settings, next(self.network.parameters()).device
        images = np.zeros((batch_size, size.height_px, size.width_px, 3), np.uint8)
        speeds_mps = np.zeros(batch_size, np.float32)
        directions = np.full(batch_size, Direction.FOLLOW.value)
        for row, (image, speed_mps, direction) in seen.items():
            images[row] = fit_image(image, size.width_px, size.height_px)
            speeds_mps[row], directions[row] = speed_mps, direction
        inputs = (torch.from_numpy(each).to(device) for each in (images, speeds_mps, directions))
        return self.network(*inputs)[0].numpy(force=True)


class Ensemble(NamedTuple):
    """One or more policies, which drive by the mean of their outputs."""

    policies: list[Policy]

    @property
    def error_covariance(self) -> np.ndarray:
        return self.policies[-1].error_covariance

    def act(self, seen: Mapping[int, Observation], batch_size: int) -> dict[int, Control]:
        outputs = np.mean([each.outputs(seen, batch_size) for each in self.policies], axis=0)
        return {row: _control(*outputs[row].tolist()) for row in seen}


def _control(steer: float, throttle: float, brake: float) -> Control:
    brakes = brake >= max(throttle, _LEAST_BRAKE)  # Else it would drag the brake all the way.
    return Control.of_action(steer, -brake if brakes else max(throttle, 0.0))


def policy_of(step: Step, cameras: CameraSettings) -> Ensemble:
    """On the GPU that the step's process was given, if there is one."""
    further = (folder / MODEL_FILE for folder in step.after["policy"][1:])
    policies = [Policy.load(path) for path in (given_checkpoint(step, "policy"), *further) if path]
    if (optics := policies[0].optics) != cameras.optics:
        warning = f"The policy learnt from a camera with {optics}, not {cameras.optics}."
        heartbeat.announce("other_camera", warning=f"{warning} Give it its own dataset.cameras.")
    torch.set_flush_denormal(True)
    if step.site.device != "cpu" and torch.cuda.is_available():
        for each in policies:
            each.network.to(repeatable_gpu(0))
    return Ensemble(policies)
