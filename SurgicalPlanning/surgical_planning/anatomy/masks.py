"""Anatomies of one mask file per structure."""

from __future__ import annotations

from pathlib import Path

import numpy as np

from surgical_planning.anatomy.label_maps import values_in
from surgical_planning.anatomy.model import Anatomy, Grid, Layer, Structure, Voxels
from surgical_planning.anatomy.volumes.formats import read_volume
from surgical_planning.arrays import Array
from surgical_planning.errors import InputError

SAME_GRID_WITHIN = 0.001  # mm; NIfTI keeps its geometry in single precision


def read_masks(masks: list[tuple[str, Path]]) -> Anatomy:
    structures: list[Structure] = []
    files: list[Path] = []
    grid = None
    for name, path in masks:
        volume = read_volume(path)
        grid = grid or volume.grid
        if not _same(grid, volume.grid):
            raise InputError(
                f"{path}: its size, spacing, origin or axes are not those of {files[0].name}. "
                "All masks must lie on one grid."
            )
        values = values_in(np.ascontiguousarray(volume.voxels), path)
        if len(values) > 1 or len(volume.voxels) > 1:
            raise InputError(
                f"{path}: a mask has one layer, and one value besides 0; this has "
                f"{len(volume.voxels)} and {len(values)}. Read a label map as "
                '{"labels": file, "names": table}, and keep scans out of the folder.'
            )
        structures.append(Structure(name, (_cropped(volume.voxels[0], grid),) if values else ()))
        files += volume.files
        del volume  # before the next one is allocated
    return Anatomy.of(structures, grid, files=files)


def _same(a: Grid, b: Grid) -> bool:
    return a.shape == b.shape and np.abs(a.corners() - b.corners()).max() <= SAME_GRID_WITHIN


def _cropped(voxels: Array, grid: Grid) -> Voxels:
    k = _span(voxels.reshape(len(voxels), -1).max(axis=1))
    shadow = voxels[k].max(axis=0)
    j, i = _span(shadow.max(axis=1)), _span(shadow.max(axis=0))
    labels = (voxels[k, j, i] != 0).view(np.uint8)
    box = grid.cropped(np.array([i.start, j.start, k.start]), np.array(labels.shape[::-1]))
    return Voxels(Layer(labels, box), 1)


def _span(profile: Array) -> slice:
    filled = np.flatnonzero(profile)
    return slice(filled[0], filled[-1] + 1)
