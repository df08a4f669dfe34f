"""How a frame of any size is shown to a network."""

from __future__ import annotations

from collections.abc import Sequence

import cv2
import numpy as np
import torch
from torch import Tensor

from surgical_planning.arrays import Array, Floats
from surgical_planning.toolpose.detection import Frame
from surgical_planning.toolpose.model import PoseModel

_MARGIN = 4  # of black, by which the network tells the frame's edge from the edge of a crop
_MULTIPLE = 16
_NEIGHBOURHOOD, _DARK = 41, 16


def working_scale(model: PoseModel, frame: Frame) -> float:
    height, width = frame.shape[:2]
    if model.network == "paper":
        return min(model.size[0] / width, model.size[1] / height)
    return min(min(model.size) / min(width, height), 3 * max(model.size) / max(width, height))


def scaled(frame: Frame, scale: float) -> tuple[Frame, Floats]:
    """The resized frame, and the exact factors along x and y."""
    before = np.array(frame.shape[1::-1])
    after = np.maximum(np.round(before * scale), 1).astype(int)
    return _resized(frame, after), after / before


def rescaled(points: Floats, factors: Floats | float) -> Floats:
    """Pixel centres are whole numbers, so the corner that stays in place is at -0.5."""
    return (points + 0.5) * factors - 0.5


def on_canvas(model: PoseModel, image: Frame) -> tuple[Frame, Floats]:
    """A scaled frame amid black, in a size that the network takes, and where its corner lies."""
    size = np.array(image.shape[1::-1])
    padded = -(-(size + 2 * _MARGIN) // _MULTIPLE) * _MULTIPLE
    spare = (np.array(model.size) if model.network == "paper" else padded) - size
    (left, top), (right, bottom) = spare // 2, spare - spare // 2
    return cv2.copyMakeBorder(image, top, bottom, left, right, cv2.BORDER_CONSTANT), spare // 2


def window(
    frame: Frame, centre: Floats, scale: float, size: tuple[int, int]
) -> tuple[Frame, Floats, Floats]:
    """The scaled surroundings of a point, their corner in the frame, and the exact factors."""
    span = np.maximum(np.round(np.array(size) / scale), 1).astype(int)
    corner = np.round(centre - (span - 1) / 2)
    shift = np.column_stack([np.eye(2), -corner])
    cut = cv2.warpAffine(frame, shift, span.tolist(), flags=cv2.INTER_NEAREST)
    return _resized(cut, np.array(size)), corner, size / span


def _resized(image: Frame, size: Array) -> Frame:
    method = cv2.INTER_AREA if size[0] < image.shape[1] else cv2.INTER_LINEAR
    return cv2.resize(image, size.tolist(), interpolation=method)


def network_input(images: Sequence[Frame]) -> Tensor:
    """Colours relative to the brightness around them, which evens out exposure and vignetting."""
    batch = np.empty((len(images), *images[0].shape), np.float32)
    for image, relative in zip(images, batch, strict=True):
        around = cv2.blur(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY), (_NEIGHBOURHOOD,) * 2)
        light = cv2.cvtColor(around.astype(np.float32) + _DARK, cv2.COLOR_GRAY2RGB)
        np.divide(image, light, out=relative)
    batch -= 0.8
    return torch.from_numpy(batch).permute(0, 3, 1, 2)
