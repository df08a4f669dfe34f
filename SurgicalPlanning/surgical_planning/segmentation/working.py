"""The grid on which a model looks at a scan: upright, at the model's spacing, without the air."""

from __future__ import annotations

import math

import numpy as np

from surgical_planning.anatomy.fields import Field, box_of, regridded
from surgical_planning.anatomy.model import Grid
from surgical_planning.anatomy.scan import AIR
from surgical_planning.arrays import Array, Floats
from surgical_planning.errors import InputError

MAX_WORKING_VOXELS = 150_000_000
DENSEST = 3071  # metal reads far higher on some scanners
SPACING_TOLERANCE = 1.22  # within it, an axis is not resampled: that would only blur it
_MAX_TILT = math.radians(8)
_TISSUE = -500
_SLAB = 8


def working_image(scan: Field, spacing: Floats) -> Field:
    """int16 Hounsfield units. The order of the scan's axes makes no difference to them."""
    upright = scan.upright()
    axes = upright.grid.ijk_to_ras[:3, :3] / upright.grid.spacing
    image = rescaled(upright, spacing, (AIR, DENSEST))
    if axes.diagonal().min() < math.cos(_MAX_TILT):
        corners = image.grid.corners()
        ijk_to_ras = np.diag([*spacing, 1.0])
        ijk_to_ras[:3, 3] = corners.min(axis=0) + spacing / 2
        grid = Grid(_shape(np.ptp(corners, axis=0), spacing), ijk_to_ras)
        image = Field(image.on(grid, AIR), grid)
    if (body := box_of(image.values > _TISSUE, margin=2)) is None:
        raise InputError(f"The scan shows only air: nothing in it is above {_TISSUE} HU.")
    image = image.cropped(body)
    return Field(image.values.round().astype(np.int16), image.grid)


def _shape(extent: Floats, spacing: Floats) -> tuple[int, int, int]:
    i, j, k = np.maximum(np.rint(extent / spacing), 1).astype(int).tolist()
    if i * j * k > MAX_WORKING_VOXELS:
        raise InputError(
            f"The scan covers {' × '.join(f'{side:.0f}' for side in extent)} mm: more than "
            f"{MAX_WORKING_VOXELS:,} voxels at this model's {spacing.min():g} mm. Crop it to the "
            "part of the body that the model is for."
        )
    return i, j, k


def rescaled(
    scan: Field, spacing: Floats, limits: tuple[float, float], tolerance: float = SPACING_TOLERANCE
) -> Field:
    """Resampled along its own axes, a few slices at a time. NaN becomes the lower limit."""
    grid = scan.grid
    near_enough = np.abs(np.log(grid.spacing / spacing)) < math.log(tolerance)
    shape = _shape(grid.spacing * grid.shape, np.where(near_enough, grid.spacing, spacing))
    along_i, along_j, along_k = map(_overlaps, shape, grid.shape)
    total = np.zeros(shape[::-1], np.float32)
    for first in range(0, grid.shape[2], _SLAB):
        slab = scan.values[first : first + _SLAB].astype(np.float32, order="C")
        slab = np.fmin(np.fmax(slab, limits[0], out=slab), limits[1], out=slab)
        shares = along_k[:, first : first + _SLAB]
        reached = np.flatnonzero(shares.any(axis=1))
        total[reached] += np.tensordot(shares[reached], along_j @ slab @ along_i.T, 1)
    return Field(total, regridded(grid, np.divide(grid.shape, shape), shape))


def _overlaps(new: int, old: int) -> Array:
    """Each new cell's shares of the old ones: their mean, or a line between two that are larger."""
    step = old / new
    offsets = np.arange(old) + 0.5 - (np.arange(new)[:, None] + 0.5) * step
    shares = np.clip((max(step, 1) + 1) / 2 - np.abs(offsets), 0, 1)
    return (shares / shares.sum(axis=1, keepdims=True)).astype(np.float32)
