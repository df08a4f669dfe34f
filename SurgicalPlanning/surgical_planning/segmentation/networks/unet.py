"""MONAI's U-Net, looking at slices of one orientation or at the volume."""

from __future__ import annotations

import math

import torch
from monai.networks.nets import DynUNet
from torch import Tensor, nn

from surgical_planning.segmentation.description import Network

SLICES = 4  # that a planar network labels at once
CONTEXT = 3  # the slices that it also sees on either side
_ACROSS = {"axial": 0, "coronal": 1, "sagittal": 2}  # among k, j, i of an upright image
_WINDOWS = 2


class UNet(nn.Module):
    """From Hounsfield units [batch, k, j, i] to logits [batch, class, k, j, i].

    Blocks of voxels are folded into channels on the way in and out. No detail is lost, and a CPU
    is spared the slow, thin layers at full resolution. The logits lack `context` at both ends.
    """

    def __init__(self, network: Network, classes: int) -> None:
        super().__init__()
        self.classes, self.across = classes, _ACROSS.get(network.view)
        planar, levels = self.across is not None, len(network.widths)
        self.multiple = [SLICES if axis == self.across else 2**levels for axis in range(3)]
        self.context = [CONTEXT if axis == self.across else 0 for axis in range(3)]
        self.layers = DynUNet(
            spatial_dims=2 if planar else 3,
            in_channels=_WINDOWS * (4 * (SLICES + 2 * CONTEXT) if planar else 8),
            out_channels=classes * (4 * SLICES if planar else 8),
            kernel_size=[3] * levels,
            strides=[1] + [2] * (levels - 1),
            upsample_kernel_size=[2] * (levels - 1),
            filters=network.widths,
            norm_name="batch",  # with instance norms, the labels would depend on the field of view
            act_name=("relu", {"inplace": True}),
        )
        last = self.layers.output_block.conv.conv
        nn.init.zeros_(last.weight)
        last.bias.data.view(classes, -1)[0] = math.log(20 * classes)  # mostly background
        self.layout = torch.channels_last if planar else torch.channels_last_3d
        self.layers.to(memory_format=self.layout)

    def forward(self, hounsfield: Tensor) -> Tensor:
        windows = torch.stack([torch.tanh((hounsfield - 30) / 150) * 2, hounsfield / 700], 1)
        if self.across is None:
            return self._on_volume(windows)
        return self._on_slices(windows.movedim(2 + self.across, 2)).movedim(2, 2 + self.across)

    def _on_volume(self, windows: Tensor) -> Tensor:
        batch, _, k, j, i = windows.shape
        blocks = windows.view(batch, -1, k // 2, 2, j // 2, 2, i // 2, 2)
        folded = blocks.permute(0, 2, 4, 6, 1, 3, 5, 7).flatten(4).movedim(4, 1)
        logits = self.layers(folded).unflatten(1, (self.classes, 2, 2, 2))
        return logits.permute(0, 1, 5, 2, 6, 3, 7, 4).reshape(batch, -1, k, j, i)

    def _on_slices(self, windows: Tensor) -> Tensor:
        batch, _, _, rows, columns = windows.shape
        slabs = windows.unfold(2, SLICES + 2 * CONTEXT, SLICES)
        blocks = slabs.unflatten(4, (-1, 2)).unflatten(3, (-1, 2))
        folded = blocks.permute(0, 2, 3, 5, 1, 7, 4, 6).flatten(4).flatten(0, 1).movedim(3, 1)
        logits = self.layers(folded).unflatten(1, (self.classes, SLICES, 2, 2))
        logits = logits.unflatten(0, (batch, -1)).permute(0, 2, 1, 3, 6, 4, 7, 5)
        return logits.reshape(batch, self.classes, -1, rows, columns)
