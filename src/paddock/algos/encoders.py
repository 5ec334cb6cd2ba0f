"""The part of a network that actor and critic share. Without images there usually is none."""

from typing import Any

import torch
from gymnasium import spaces
from torch import Tensor, nn

from paddock.algos.dense import activation, mlp
from paddock.algos.settings import NetworkSettings
from paddock.envs.layout import RowLayout, is_image
from paddock.errors import InputError

_SMALLEST_IMAGE_PX = 36


def with_small_images_as_numbers(space: spaces.Space, settings: NetworkSettings) -> spaces.Space:
    """Bytes too few for the default convolutions, as MiniGrid's 7x7 view, are codes or a board."""
    if settings.encoder or settings.convolutions != NetworkSettings().convolutions:
        return space
    if isinstance(space, spaces.Dict):
        parts = space.items()
        return spaces.Dict([(k, with_small_images_as_numbers(each, settings)) for k, each in parts])
    if is_image(space):
        size_px = _channels_first(torch.empty(1, *space.shape or ())).shape[2:]
        if min(size_px) < _SMALLEST_IMAGE_PX:
            return spaces.Box(0, 255, space.shape)
    return space


def make_encoder(layout: RowLayout, settings: NetworkSettings) -> nn.Module | None:
    if settings.encoder is None:
        return ImageEncoder(layout.public_space, settings) if layout.image_slices else None
    encoder = settings.encoder.bind("algo.network.encoder", 1)(layout.public_space)
    named = f"algo.network.encoder: {settings.encoder.name}"
    if not isinstance(encoder, nn.Module):
        raise InputError(f"{named} must make a torch.nn.Module.")
    # These would make a sample's value depend on its batch, or on unaddressed randomness.
    for name in {type(each).__name__ for each in encoder.modules()}:
        if "BatchNorm" in name or "Dropout" in name:
            raise InputError(
                f"{named} has a {name}, which the learners do not support. Use LayerNorm or "
                "GroupNorm."
            )
    return encoder


class ImageEncoder(nn.Module):
    """CaRL's shape: convolutions for each image, layers for the numbers, and layers for both."""

    def __init__(self, space: spaces.Space, settings: NetworkSettings) -> None:
        super().__init__()
        parts = dict(space) if isinstance(space, spaces.Dict) else {"": space}
        self._images = sorted(key for key in parts if is_image(parts[key]))
        self._numbers = sorted(set(parts) - set(self._images))
        self.stacks = nn.ModuleList()
        features = 0
        for key in self._images:
            blank = _channels_first(torch.zeros(1, *parts[key].shape or ()))
            self.stacks.append(_convolutions(blank, settings))
            features += self.stacks[-1](blank).numel()
        if self._numbers:
            sizes = sum(spaces.flatdim(parts[key]) for key in self._numbers), *settings.number_sizes
            self.for_numbers = mlp(sizes, settings)
            features += sizes[-1]
        self.joint = mlp((features, *settings.joint_sizes), settings)

    def forward(self, observations: Any) -> Tensor:
        parts = observations if isinstance(observations, dict) else {"": observations}
        features = [
            stack(_channels_first(parts[key])).flatten(1)
            for key, stack in zip(self._images, self.stacks, strict=True)
        ]
        if self._numbers:
            rows = [parts[key].reshape(features[0].shape[0], -1) for key in self._numbers]
            features.append(self.for_numbers(torch.cat(rows, 1)))
        return self.joint(torch.cat(features, 1))


def _channels_first(images: Tensor) -> Tensor:
    """Gymnasium's images have their channels last, and torch's and CaRL's have them first."""
    if images.dim() == 3:
        return images[:, None]
    if images.shape[-1] < images.shape[-3]:
        images = images.movedim(-1, -3)
    return images.flatten(1, -3)  # Stacked frames are more channels.


def _convolutions(blank: Tensor, settings: NetworkSettings) -> nn.Sequential:
    stack, size = nn.Sequential(), "x".join(map(str, blank.shape[2:]))
    for channels, kernel, stride in settings.convolutions:
        if kernel > min(blank.shape[2:]):
            raise InputError(
                f"Images of {size} pixels are too small for algo.network.convolutions. "
                "Give fewer layers or smaller kernels, or make them floats if they are no images."
            )
        convolution = nn.Conv2d(blank.shape[1], channels, kernel, stride)
        nn.init.xavier_uniform_(convolution.weight, nn.init.calculate_gain("relu"))
        nn.init.constant_(convolution.bias, 0.1)  # type: ignore[arg-type]
        blank = convolution(blank)
        stack.append(convolution)
        if settings.layer_norm:
            stack.append(nn.LayerNorm(blank.shape[1:]))
        stack.append(activation(settings))
    return stack
