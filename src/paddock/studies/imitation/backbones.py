"""From an image to features. Each takes colours from 0 to 1, and has `features` outputs."""

import math
import pickle
from pathlib import Path

import torch
from torch import Tensor, nn

from paddock.errors import InputError

_PATCH_PX = 4
_IMAGENET_MEAN, _IMAGENET_DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


def _convolution(inputs: int, outputs: int, size: int, stride: int) -> nn.Conv2d:
    return nn.Conv2d(inputs, outputs, size, stride, padding=size // 2, bias=False)


class SmallBackbone(nn.Sequential):
    """It starts from patches, since on a CPU the largest maps would take most of the time.

    It flattens its last map. With so few layers, pooling would lose where things are.
    """

    def __init__(self, height_px: int, width_px: int) -> None:
        super().__init__()
        patches = nn.Conv2d(3, 24, _PATCH_PX, stride=_PATCH_PX, bias=False)
        for each in (patches, _convolution(24, 32, 3, 2), _convolution(32, 64, 3, 2)):
            self.extend([each, nn.BatchNorm2d(each.out_channels), nn.ReLU(True)])
        self.append(nn.Flatten())
        rows, columns = (math.ceil(each // _PATCH_PX / 4) for each in (height_px, width_px))
        self.features = 64 * rows * columns


class _Block(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        stride = outputs // inputs
        self.conv1, self.bn1 = _convolution(inputs, outputs, 3, stride), nn.BatchNorm2d(outputs)
        self.conv2, self.bn2 = _convolution(outputs, outputs, 3, 1), nn.BatchNorm2d(outputs)
        self.downsample = nn.Sequential()
        if stride > 1:
            self.downsample.extend([_convolution(inputs, outputs, 1, 2), nn.BatchNorm2d(outputs)])

    def forward(self, maps: Tensor) -> Tensor:
        change = self.bn2(self.conv2(self.bn1(self.conv1(maps)).relu()))
        return (self.downsample(maps) + change).relu()


class ResNet34(nn.Module):
    """He et al. (2016), without the classifier. Its weights have torchvision's names."""

    mean: Tensor
    deviation: Tensor

    def __init__(self, height_px: int, width_px: int) -> None:
        super().__init__()
        for name, values in (("mean", _IMAGENET_MEAN), ("deviation", _IMAGENET_DEVIATION)):
            self.register_buffer(name, torch.tensor(values)[:, None, None], persistent=False)
        self.conv1, self.bn1 = _convolution(3, 64, 7, 2), nn.BatchNorm2d(64)
        self.layer1, self.layer2, self.layer3, self.layer4 = (
            nn.Sequential(_Block(inputs, width), *(_Block(width, width) for _ in range(blocks - 1)))
            for inputs, width, blocks in ((64, 64, 3), (64, 128, 4), (128, 256, 6), (256, 512, 3))
        )
        self.features = 512

    def forward(self, images: Tensor) -> Tensor:
        maps = self.bn1(self.conv1((images - self.mean) / self.deviation)).relu()
        maps = nn.functional.max_pool2d(maps, 3, stride=2, padding=1)
        return self.layer4(self.layer3(self.layer2(self.layer1(maps)))).mean(dim=(2, 3))


BACKBONES: dict[str, type[SmallBackbone | ResNet34]] = {
    "small": SmallBackbone,
    "resnet34": ResNet34,
}


def load_pretrained(backbone: nn.Module, path: Path) -> None:
    try:
        weights = torch.load(path, map_location="cpu", weights_only=True)
        backbone.load_state_dict({key: each for key, each in weights.items() if key[:3] != "fc."})
    except (
        RuntimeError,
        pickle.UnpicklingError,
        EOFError,
        TypeError,
        AttributeError,
        KeyError,
    ) as error:
        raise InputError(
            "Setting 'training.pretrained' does not name ResNet-34's weights under torchvision's "
            f"names, as in resnet34-b627a593.pth: {' '.join(str(error).split())[:200]}"
        ) from None
