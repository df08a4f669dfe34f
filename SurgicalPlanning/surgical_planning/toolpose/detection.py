"""What a detector finds in one frame."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from surgical_planning.errors import InputError

Frame = NDArray[np.uint8]  # height x width x 3, RGB
LONGEST_SIDE = 8192


def check_frame_size(source: object, width: int, height: int) -> None:
    if max(width, height) > LONGEST_SIDE:
        raise InputError(
            f"{source}: {width}x{height} is over {LONGEST_SIDE} a side. Scale it down."
        )


@dataclass(frozen=True)
class Joint:
    """In the frame's pixels: x to the right, y down, and the first pixel's centre at (0, 0).

    The position of a joint that is not `visible` is a guess, and must not be used.
    """

    name: str
    x: float
    y: float
    confidence: float
    visible: bool


@dataclass(frozen=True)
class Detection:
    """One of the model's instruments. If it is not `present`, none of its joints is visible."""

    instrument: str
    presence: float
    present: bool
    joints: tuple[Joint, ...]

    def joint(self, name: str) -> Joint:
        return {joint.name: joint for joint in self.joints}[name]
