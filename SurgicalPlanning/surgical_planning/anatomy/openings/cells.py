"""Masks, indexed [k, j, i], and the solids that they stand for."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from surgical_planning.anatomy.distance import Solids
from surgical_planning.anatomy.model import Anatomy, Grid, Layer, Voxels
from surgical_planning.anatomy.solids import bounds, heights
from surgical_planning.arrays import Array, Floats
from surgical_planning.errors import InputError

CORNERS = np.indices((2, 2, 2)).reshape(3, 8).T
COARSEST = 8
MAX_CELLS = 60_000_000


def inside(solid: Solids, points: Floats) -> Array:
    return (heights(solid, points.reshape(-1, 3), 1e-9) < 0).reshape(points.shape[:-1])


def grid_round(anatomy: Anatomy, names: Sequence[str], cell: float) -> Grid:
    """Cubes along the RAS axes that hold structures, with a cell to spare on each side."""
    corners = np.vstack([box for name in names if (box := bounds(anatomy, name)) is not None])
    counts = np.ceil(np.ptp(corners, axis=0) / cell) + 3
    if counts.prod() > MAX_CELLS:
        raise InputError(
            f"{', '.join(names)} span {counts.prod():,.0f} cells of {cell:g} mm, above the limit "
            f"of {MAX_CELLS:,}. Crop them, or give the pool a larger 'cell'."
        )
    ijk_to_ras = np.diag([cell, cell, cell, 1.0])
    ijk_to_ras[:3, 3] = corners.min(axis=0) - cell
    return Grid((int(counts[0]), int(counts[1]), int(counts[2])), ijk_to_ras)


def centres(grid: Grid, mask: Array) -> Floats:
    return grid.to_ras(np.argwhere(mask)[:, ::-1])


def as_voxels(grid: Grid, mask: Array) -> Voxels:
    return Voxels(Layer(mask.astype(np.uint8), grid), 1)


def cell_reach(grid: Grid) -> float:
    """The distance from a cell's centre to its farthest corner."""
    return float(np.linalg.norm((CORNERS - 0.5) @ grid.ijk_to_ras[:3, :3].T, axis=1).max())


def cells_within(solid: Solids, grid: Grid, distance: float) -> Array:
    """The cells whose centre is inside a solid or within a distance of it, found coarse to fine."""
    blocks = -(-np.array(grid.shape) // COARSEST)
    mask = np.zeros((blocks * COARSEST)[::-1], bool)
    pending, size = np.indices(tuple(blocks)).reshape(3, -1).T, COARSEST
    while size:
        spread = (size - 1) * cell_reach(grid)
        points = grid.to_ras(pending * size + (size - 1) / 2)
        above = heights(solid, points, distance + spread + 1e-6) - distance
        i, j, k = pending[above <= -spread].T
        depth, height, width = np.array(mask.shape) // size
        mask.reshape(depth, size, height, size, width, size)[k, :, j, :, i, :] = True
        doubtful = pending[(above > -spread) & (above <= spread)]
        pending, size = (2 * doubtful[:, None] + CORNERS).reshape(-1, 3), size // 2
    return mask[: grid.shape[2], : grid.shape[1], : grid.shape[0]]
