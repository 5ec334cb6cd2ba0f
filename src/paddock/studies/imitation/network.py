"""CILRS (Codevilla et al., 2019): a branch for each direction, and a head that guesses speed."""

import itertools

import torch
from torch import Tensor, nn

from paddock.studies.imitation.backbones import BACKBONES
from paddock.studies.imitation.controls import Control, Direction
from paddock.studies.imitation.settings import NetworkSettings

SPEED_UNIT_MPS = 12.0


def _layers(*sizes: int) -> nn.Sequential:
    layers = nn.Sequential()
    for inputs, outputs in itertools.pairwise(sizes):
        layers.extend([linear := nn.Linear(inputs, outputs), nn.ReLU(True)])
        nn.init.xavier_uniform_(linear.weight)
        nn.init.constant_(linear.bias, 0.1)
    return layers


class CILRS(nn.Module):
    def __init__(self, settings: NetworkSettings) -> None:
        super().__init__()
        self.settings, hidden = settings, settings.hidden
        self.backbone = BACKBONES[settings.backbone](settings.height_px, settings.width_px)
        self.sight = _layers(self.backbone.features, 2 * hidden)
        self.speedometer = _layers(1, hidden // 2, hidden // 2)
        self.join = _layers(2 * hidden + hidden // 2, 2 * hidden)
        self.branches = nn.ModuleList(self._head(len(Control._fields)) for _ in Direction)
        self.speed_head = self._head(1)
        self.backbone.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def _head(self, outputs: int) -> nn.Sequential:
        hidden, dropout = self.settings.hidden, nn.Dropout(self.settings.dropout)
        return _layers(2 * hidden, hidden, hidden).extend([dropout, nn.Linear(hidden, outputs)])

    def forward(
        self, images: Tensor, speeds_mps: Tensor, directions: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Each sample's controls from its own branch, and its speed as the image suggests it.

        `images` are bytes by sample, row, column and colour.
        """
        seen = self.sight(self.backbone(images.float().div_(255).permute(0, 3, 1, 2)))
        felt = self.speedometer(speeds_mps[:, None] / SPEED_UNIT_MPS)
        joined = self.join(torch.cat([seen, felt], dim=1))
        by_branch = torch.stack([branch(joined) for branch in self.branches], dim=1)
        rows = torch.arange(len(images), device=images.device)
        controls = by_branch[rows, directions - Direction.FOLLOW.value]
        return controls, SPEED_UNIT_MPS * self.speed_head(seen)[:, 0]
