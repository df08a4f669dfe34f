"""Where an opening acts."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from surgical_planning.arrays import Floats
from surgical_planning.errors import InputError


class Ball(NamedTuple):
    centre: Floats
    radius: float

    def depths(self, points: Floats) -> Floats:
        return self.radius - np.linalg.norm(points - self.centre, axis=-1)

    def joins_nothing(self, reason: str) -> InputError:
        return InputError(
            f"The opening at {place(self.centre)} joins nothing: {reason}. Move it onto the valve "
            f"(positions are RAS), or give it a radius above {self.radius:g} mm."
        )


def place(point: Floats) -> str:
    """A position as messages give it."""
    return str((point.round(1) + 0.0).tolist())
