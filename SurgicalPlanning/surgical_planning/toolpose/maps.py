"""The joints' probability maps: the loss that shapes them, and reading positions off them."""

from __future__ import annotations

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from surgical_planning.arrays import Floats

_REACH = 4  # target widths around a peak that count towards its position and confidence


def cross_entropy(
    presence: Tensor, maps: Tensor, present: Tensor, cells: Tensor, sigma: float
) -> Tensor:
    """Equation 3 of the paper, averaged over the batch.

    `present` (batch, instrument) is 1, 0 or NaN for unlabelled. `cells` (batch, joint, xy) is a
    position, infinite for a joint that cannot be seen, or NaN for one that is unlabelled.
    """

    def profile(centres: Tensor, length: int) -> Tensor:
        offsets = torch.arange(length, device=maps.device) - centres[..., None]
        return torch.where(offsets.isfinite(), -0.5 * (offsets / sigma) ** 2, 0).softmax(-1)

    across, down = profile(cells[..., 0], maps.shape[3]), profile(cells[..., 1], maps.shape[2])
    expected = torch.einsum("bjy,bjyx,bjx->bj", down, maps, across)
    of_joints = maps.flatten(2).logsumexp(2) - expected
    of_presence = functional.binary_cross_entropy_with_logits(
        presence, present.nan_to_num(), reduction="none"
    )
    total = of_joints[~cells[..., 0].isnan()].sum() + of_presence[~present.isnan()].sum()
    return total / len(maps)


def peaks(maps: Tensor, sigma: float) -> tuple[Floats, Floats]:
    """For each map of logits, the centroid (x, y) of its heaviest peak, and that peak's mass."""
    reach = round(_REACH * sigma)
    # The floor keeps denormal numbers, which are very slow, out of the probabilities.
    floored = (maps - maps.amax((1, 2), keepdim=True)).clamp(min=-40)
    centres, masses = [], []
    for chances in floored.flatten(1).softmax(1).view_as(maps).cpu().numpy():
        smooth = cv2.GaussianBlur(chances, (0, 0), sigma, borderType=cv2.BORDER_CONSTANT)
        row, column = np.unravel_index(smooth.argmax(), smooth.shape)
        top, left = max(row - reach, 0), max(column - reach, 0)
        near = chances[top : row + reach + 1, left : column + reach + 1]
        mass = near.sum()
        x = near.sum(0) @ np.arange(near.shape[1]) / mass
        y = near.sum(1) @ np.arange(near.shape[0]) / mass
        centres.append((left + x, top + y))
        masses.append(min(mass, 1.0))
    return np.array(centres), np.array(masses)
