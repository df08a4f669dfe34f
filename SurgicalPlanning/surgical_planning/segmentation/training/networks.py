"""Training one U-Net."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn import functional

from surgical_planning.learning.fitting import Schedule, fit
from surgical_planning.segmentation.description import Network
from surgical_planning.segmentation.networks.unet import SLICES, UNet
from surgical_planning.segmentation.training.examples import UNKNOWN, Example
from surgical_planning.segmentation.training.patches import Patches

_VOLUME_PATCHES, _PLANAR_PATCHES = (40, 3), (48, 10)  # voxels a side, and patches a batch
_HEAVIEST_CLASS = 4.0


class Pupil:
    """A network, and the patches that it learns from."""

    def __init__(self, network: Network, patches: Patches, device: torch.device) -> None:
        classes = len(patches.description.structures) + 1
        self.unet = UNet(network, 2 if network.only else classes).to(device)
        weights = class_weights(patches.examples, classes)
        self._weights = (weights[[0, network.only]] if network.only else weights).to(device)
        self._patches = replace(patches, only=network.only)

    def inherit(self, path: Path) -> None:
        """Take over whichever of another network's weights fit."""
        own, given = self.unet.state_dict(), load_file(path)
        fitting = {k: v for k, v in given.items() if k in own and v.shape == own[k].shape}
        self.unet.load_state_dict(fitting, strict=False)

    def learn(
        self,
        schedule: Schedule,
        checkpoint: Path,
        after_step: Callable[[int, float], None] | None = None,
    ) -> None:
        fit(self.unet, partial(self._batch_loss, self._patches), schedule, checkpoint, after_step)

    @torch.no_grad()
    def loss_on(self, patches: Patches) -> float:
        """On the same few batches each time."""
        rng = np.random.default_rng(0)
        patches = replace(patches, only=self._patches.only)
        return float(
            np.mean([self._batch_loss(patches, self.unet.eval(), rng).item() for _ in range(4)])
        )

    def _batch_loss(self, patches: Patches, unet: nn.Module, rng: np.random.Generator) -> Tensor:
        side, count = _VOLUME_PATCHES if self.unet.across is None else _PLANAR_PATCHES
        size = [SLICES + 2 * context if context else side for context in self.unet.context]
        images, labels = (part.to(self._weights.device) for part in patches.batch(count, size, rng))
        labelled = (..., *(slice(context, -context or None) for context in self.unet.context))
        return loss(unet(images), labels[labelled], self._weights)


def class_weights(examples: Sequence[Example], classes: int) -> Tensor:
    """Rare classes weigh more, though not so much that their outlines would swell."""
    counts = sum(np.bincount(e.labels.ravel(), minlength=256)[:classes] for e in examples) + 1.0
    rarity = (np.max(counts) / counts) ** 0.08
    return torch.tensor(np.minimum(rarity, _HEAVIEST_CLASS)).float()


def loss(logits: Tensor, labels: Tensor, weights: Tensor) -> Tensor:
    """The thesis' class-weighted cross-entropy (algorithm 3), plus the soft Dice of the batch."""
    log_chances, known = logits.log_softmax(1), labels != UNKNOWN
    entropy = functional.nll_loss(
        log_chances, labels, weights, ignore_index=UNKNOWN, reduction="sum"
    )
    chances, truth = log_chances.exp() * known[:, None], labels * known
    hits = chances.gather(1, truth[:, None]).flatten()
    overlap = torch.zeros_like(weights).index_add(0, truth.flatten(), hits)
    sizes = chances.sum((0, 2, 3, 4)) + torch.bincount(truth.flatten(), minlength=len(weights))
    dice = (2 * overlap + 10) / (sizes + 10)
    return 2 * entropy / known.sum().clamp(min=1) + 1 - dice[1:].mean()
