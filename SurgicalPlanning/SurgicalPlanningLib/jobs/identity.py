"""A digest of where an anatomy's structures lie, whatever the layers that they are stored in."""

from __future__ import annotations

import hashlib

import numpy as np

from surgical_planning.anatomy.model import Anatomy, Grid, Mesh, Voxels
from surgical_planning.anatomy.solids import extent
from surgical_planning.anatomy.tags import unfolded
from surgical_planning.arrays import Array, Floats
from SurgicalPlanningLib.digest import digest, in_steps

_ODD = np.array([0x9E3779B97F4A7C15, 0xC2B2AE3D27D4EB4F, 0x165667B19E3779F9], np.uint64)


def anatomy_digest(anatomy: Anatomy) -> str:
    structures = {
        " ".join([each.name, *tags.values()]): sorted(
            _of_mesh(p) if isinstance(p, Mesh) else _of_voxels(p) for p in each.parts
        )
        for each, tags in unfolded(anatomy.structures.values())
    }
    return digest(structures, anatomy.grid and _box(anatomy.grid))


def cells_of(part: Voxels) -> tuple[Array, Grid]:
    """The least box of a layer that holds a part, indexed [i, j, k], and its grid."""
    low, high = extent(part) or (np.zeros(3, int), np.full(3, -1))
    box = tuple(map(slice, low, high + 1))
    return (part.layer.labels[box[::-1]] == part.value).T, part.layer.grid.cropped(
        low, high - low + 1
    )


def _reversed_axes(grid: Grid) -> Array:
    """Slicer may turn an axis round when it reads a file, so each is given one sense."""
    return np.flatnonzero(np.array([1.0, np.e, np.pi]) @ grid.ijk_to_ras[:3, :3] < 0)


def _box(grid: Grid) -> Floats:
    return np.flip(grid.corners().reshape(2, 2, 2, 3), tuple(_reversed_axes(grid)))


def _of_voxels(part: Voxels) -> str:
    cells, grid = cells_of(part)
    bits = np.packbits(np.flip(cells, tuple(_reversed_axes(grid))).T)
    return digest(hashlib.sha256(bits.data).hexdigest(), grid.shape, _box(grid))


def _of_mesh(mesh: Mesh) -> str:
    codes = (in_steps(mesh.vertices).view(np.uint64) * _ODD).sum(axis=1, dtype=np.uint64)
    codes = (codes ^ codes >> np.uint64(29)) * _ODD[0]
    triangles = np.sort(codes[mesh.triangles].sum(axis=1, dtype=np.uint64))
    return digest(hashlib.sha256(triangles.data).hexdigest(), mesh.sheet)
