"""Views of a checkerboard through the same lens."""

from __future__ import annotations

from collections.abc import Iterator

import cv2
import numpy as np
from numpy.random import Generator
from scipy.spatial.transform import Rotation

from surgical_planning.toolpose.detection import Frame
from surgical_planning.toolpose.spatial.filming.drill import exposed
from surgical_planning.toolpose.spatial.filming.stage import pixel_rays

CORNERS = (9, 6)
_TEXELS = 32  # to a square


def board_views(count: int, rng: Generator, tilt_deg: float = 32) -> Iterator[Frame]:
    """The board goes round the image, tilted to another side each time."""
    squares = np.indices((CORNERS[1] + 1, CORNERS[0] + 1)).sum(axis=0) % 2 * 205 + 25
    texture = np.pad(squares, 1, constant_values=230).repeat(_TEXELS, 0).repeat(_TEXELS, 1)
    texture = cv2.GaussianBlur(texture.astype(np.uint8), (0, 0), 1)
    middle = (np.array(texture.shape[::-1]) - 1) / 2
    for angle in np.linspace(0, 2 * np.pi, count, endpoint=False) + rng.uniform(0, 1):
        side = np.array([np.cos(angle), np.sin(angle), 0])
        tilt = np.radians(tilt_deg) * np.array([np.cos(3 * angle), np.sin(3 * angle), 0])
        turn = Rotation.from_rotvec(tilt) * Rotation.from_euler("z", rng.uniform(-0.15, 0.15))
        centre = (side * (0.15, 0.1, 0) + (0, 0, 1)) * rng.uniform(21, 24) * _TEXELS
        to_board = np.linalg.inv(np.column_stack([turn.as_matrix()[:, :2], centre]))
        hits = cv2.transform(pixel_rays(1), to_board)
        x, y = (hits[..., axis] / hits[..., 2] + np.float32(middle[axis]) for axis in (0, 1))
        grey = cv2.remap(texture, x, y, cv2.INTER_LINEAR, borderValue=110)
        yield exposed(cv2.cvtColor(grey, cv2.COLOR_GRAY2RGB), rng)
