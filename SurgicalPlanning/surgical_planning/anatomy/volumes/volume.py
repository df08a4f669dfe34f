"""What every image reader returns, and the checks that come before any voxel is read."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from surgical_planning.anatomy.model import Grid
from surgical_planning.arrays import Array, Floats
from surgical_planning.errors import InputError
from surgical_planning.schema import MAX_COORDINATE

MAX_VOXELS = 2_000_000_000
MAX_BYTES = 4 * MAX_VOXELS
MIN_SPACING = 1e-4  # mm
LPS_TO_RAS = np.diag([-1.0, -1.0, 1.0, 1.0])


@dataclass(frozen=True, eq=False)
class Volume:
    """`voxels` are indexed [layer, k, j, i]. `names` are those the file gives to its values."""

    voxels: Array
    grid: Grid
    files: tuple[Path, ...]
    header: dict[str, str] = field(default_factory=dict)
    names: dict[int, str] = field(default_factory=dict)


def check_size(path: Path, sizes: Sequence[int], bytes_per_voxel: int) -> None:
    count = math.prod(map(int, sizes))
    if min(sizes) < 1:
        raise InputError(f"{path}: the image has no voxels.")
    if count > MAX_VOXELS or count * bytes_per_voxel > MAX_BYTES:
        raise InputError(
            f"{path}: {' × '.join(map(str, sizes))} voxels are above the limit of {MAX_VOXELS:,} "
            f"voxels or {MAX_BYTES / 1e9:g} GB. Crop the image."
        )


def checked_grid(path: Path, shape: Sequence[int], ijk_to_ras: Floats) -> Grid:
    axes = ijk_to_ras[:3, :3]
    if not (np.abs(ijk_to_ras) < 1e50).all() or not (
        abs(np.linalg.det(axes)) > 1e-6 * np.linalg.norm(axes, axis=0).prod()
    ):
        raise InputError(f"{path}: the header's origin and axes do not place the voxels in 3D.")
    grid = Grid((int(shape[0]), int(shape[1]), int(shape[2])), ijk_to_ras)
    if grid.spacing.min() < MIN_SPACING or np.abs(grid.corners()).max() > MAX_COORDINATE:
        raise InputError(
            f"{path}: the voxels are under {MIN_SPACING:g} mm, or reach beyond "
            f"{MAX_COORDINATE:,.0f} mm. Check the header's spacing, origin and unit."
        )
    return grid
