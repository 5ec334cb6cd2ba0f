"""The learner's process: fit CILRS to a replay buffer."""

import copy
import functools
import itertools
import math
from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from paddock.algos.memory import keep_freed_memory
from paddock.driving.cameras.settings import CameraSettings
from paddock.errors import PaddockError
from paddock.runtime import heartbeat
from paddock.seeds import derive_seed, stream
from paddock.store.sources import MODEL_FILE, given_checkpoint
from paddock.store.steps import Result, Step
from paddock.studies.imitation.backbones import load_pretrained
from paddock.studies.imitation.batches import Batch, Batches, loaded
from paddock.studies.imitation.buffer import ENTRY, read_buffer
from paddock.studies.imitation.controls import Control
from paddock.studies.imitation.network import CILRS, SPEED_UNIT_MPS
from paddock.studies.imitation.policy import Policy
from paddock.studies.imitation.samples import Samples
from paddock.studies.imitation.settings import EYE, LossSettings, NetworkSettings, TrainingSettings
from paddock.training.checkpoints import hash_weights
from paddock.training.history import HISTORY_FILE, write_history
from paddock.training.loop import train
from paddock.training.ranks import Ranks
from paddock.training.trainer import Position, Report, State, Trainer

_ERRORS = (*Control._fields, "speed")
_STEPS_PER_REPORT = 50
_WARM_UP_SHARE = 0.03
_HELD_OUT_FRAMES = 4096


def mean_errors(network: CILRS, batch: Batch, loss: LossSettings) -> Tensor:
    """The batch's mean error for each of `_ERRORS`."""
    controls, speeds_mps = network(batch.images, batch.speeds_mps, batch.directions)
    speed_errors = (speeds_mps - batch.speeds_mps)[:, None] / SPEED_UNIT_MPS
    steer_errors, pedal_errors = (controls - batch.controls).split([1, 2], dim=1)
    if loss.pedals == "squared":
        pedal_errors = pedal_errors.square()
    return torch.cat([steer_errors, pedal_errors, speed_errors], dim=1).abs().mean(dim=0)


class Training(Trainer):
    """Behaviour cloning. One iteration is `_STEPS_PER_REPORT` optimiser steps."""

    unit = "steps"

    def __init__(self, step: Step, device: torch.device) -> None:
        super().__init__()
        self._step, self._device = step, device
        self._settings = settings = TrainingSettings.parse(step.settings["training"])
        self._seed = derive_seed(step.settings["seed"], "round", len(step.after["samples"]) - 1)
        self._rounds = [Samples(folder) for folder in step.after["samples"]]
        self._buffer = read_buffer(step.after["buffer"][0])
        self._batches = Batches(self._rounds, self._buffer, settings.batch_size, self._seed)
        self.network = self._first_network().to(device)
        self._optimiser = torch.optim.Adam(self.network.parameters(), fused=True)
        self._weights = torch.tensor(
            [getattr(settings.loss, key) for key in _ERRORS], device=device
        )
        self._done = 0

    def _first_network(self) -> CILRS:
        if earlier := self._step.after["policy"]:
            return Policy.load(earlier[0] / MODEL_FILE).network.train()
        torch.manual_seed(derive_seed(self._seed, "network"))
        network = CILRS(NetworkSettings.parse(self._step.settings["network"]))
        if pretrained := given_checkpoint(self._step, "pretrained"):
            load_pretrained(network.backbone, pretrained)
        return network

    def position(self) -> Position:
        samples = self._done * self._settings.batch_size
        return Position(self._done, self._done, self._settings.steps, on_axis=samples)

    @functools.cached_property
    def _remaining_batches(self) -> Iterator[Batch]:
        """Made on first use, when any checkpoint has been restored."""
        numbers = range(self._done, self._settings.steps)
        return loaded(self._batches, numbers, self._device)

    def advance(self) -> Report:
        errors = []
        for batch in itertools.islice(self._remaining_batches, _STEPS_PER_REPORT):
            errors.append(self._update(batch))
            heartbeat.report_progress(self._done)
        losses = self._losses(torch.stack(errors).mean(dim=0))
        self.history.append({"samples": self.position().on_axis, **losses})
        return Report(losses, f"loss {losses['loss']:.4f}")

    def _update(self, batch: Batch) -> Tensor:
        share = (self._done + 1) / (self._settings.steps + 1)
        scale = min(share / _WARM_UP_SHARE, (1 + math.cos(math.pi * share)) / 2)
        self._optimiser.param_groups[0]["lr"] = scale * self._settings.learning_rate
        torch.manual_seed(derive_seed(self._seed, "dropout", self._done))
        errors = mean_errors(self.network, batch, self._settings.loss)
        self._optimiser.zero_grad()
        (errors * self._weights).sum().backward()
        self._optimiser.step()
        self._done += 1
        return errors.detach()

    def _losses(self, errors: Tensor) -> dict[str, float]:
        if not errors.isfinite().all():
            raise PaddockError("The loss is not finite. Lower training.learning_rate.")
        by_name = {f"error/{key}": each for key, each in zip(_ERRORS, errors.tolist(), strict=True)}
        return {"loss": (errors * self._weights).sum().item(), **by_name}

    def state(self) -> State:
        live = {"weights": self.network.state_dict(), "optimiser": self._optimiser.state_dict()}
        return {"done": self._done, **copy.deepcopy(live)}

    def restore(self, state: State) -> None:
        self.network.load_state_dict(state["weights"])
        self._optimiser.load_state_dict(state["optimiser"])
        self._done = state["done"]

    @torch.inference_mode()
    def held_out_errors(self) -> np.ndarray:
        """Errors by (frame, control) on this round's frames outside the buffer, or else on all."""
        latest, samples = len(self._rounds) - 1, self._rounds[-1]
        frames = np.arange(len(samples.labels))
        left_out = np.setdiff1d(frames, self._buffer["frame"][self._buffer["round"] == latest])
        frames = stream(self._seed, "held out").permutation(left_out if len(left_out) else frames)
        entries = np.array([(latest, frame) for frame in frames[:_HELD_OUT_FRAMES]], ENTRY)
        self.network.eval()
        errors = []
        for part in np.array_split(entries, math.ceil(len(entries) / self._settings.batch_size)):
            cameras = np.full(len(part), samples.cameras.index(EYE))
            batch = self._batches.gather(part, cameras).to(self._device)
            errors.append(self.network(*batch[:3])[0] - batch.controls)
            heartbeat.beat()
        return torch.cat(errors).double().numpy(force=True)


def imitate(step: Step) -> Result:
    keep_freed_memory()
    torch.set_num_threads(step.settings["training"]["threads"])
    # Adam's moments for dead units become denormal, which is very slow on Intel's CPUs.
    torch.set_flush_denormal(True)
    with Ranks.joined(1, step.site) as ranks:
        training = Training(step, ranks.take_device())
        train(training, step.folder, step.site, step.settings)
        errors = training.held_out_errors()
    optics = CameraSettings.parse(step.settings["cameras"]).optics
    Policy(training.network, errors.T @ errors / len(errors), optics).save(step.folder / MODEL_FILE)
    write_history(step.folder, training.history)
    means = np.abs(errors).mean(axis=0).round(4).tolist()
    metrics = {f"{key}_error": mean for key, mean in zip(Control._fields, means, strict=True)}
    return Result(hash_weights(training.network.state_dict()), metrics, [MODEL_FILE, HISTORY_FILE])
