"""Scans and labels as Slicer sends them, and segments as it takes them back."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from surgical_planning.anatomy.model import Anatomy, Grid, Layer, Structure, Voxels
from surgical_planning.anatomy.packing import packed
from surgical_planning.anatomy.scan import Scan
from surgical_planning.anatomy.tags import Tagged, folded, unfolded
from surgical_planning.arrays import Floats
from surgical_planning.errors import InputError
from SurgicalPlanningLib.jobs import grids, presenting
from SurgicalPlanningLib.jobs.anatomies import voxel_structures

Fields = dict[str, Any]


def scan_of(sent: Fields) -> Scan:
    return Scan(sent["values"], Grid(sent["values"].shape[::-1], sent["ijk_to_ras"]))


def labels_of(sent: Fields) -> Anatomy:
    """On the lattice of its voxels, in the box round its image and all its segments."""
    structures = voxel_structures(sent, sent["to_world"])
    if not all(structure.name.strip() for structure in structures):
        raise InputError("A segment has no name. Give it one.")
    if not (used := _grids_of(structures)):
        raise InputError("The segmentation is empty.")
    image = grids.image_of(sent, sent["to_world"])
    assert image is not None
    return Anatomy.of(structures, grids.holding(used[0], [*used, image]))


def presented(anatomy: Anatomy, to_world: Floats) -> Fields | None:
    """In few layers, which the Segment Editor works on fastest, and in the scan's own frame."""
    segments = unfolded(anatomy.structures.values())
    structures = [each.structure for each in segments]
    if not (used := _grids_of(structures)):
        return None
    assert anatomy.grid is not None
    box, from_world = grids.holding(anatomy.grid, used), np.linalg.inv(to_world).astype(float)
    own, image = (Grid(grid.shape, from_world @ grid.ijk_to_ras) for grid in (box, anatomy.grid))
    arrays, places = packed(structures, box)
    layers = [Layer(labels, own) for labels in arrays]
    moved = (
        Tagged(replace(each, parts=(Voxels(layers[place.layer], place.value),)), tags)
        for (each, tags), place in zip(segments, places, strict=True)
    )
    return presenting.anatomy(Anatomy.of(folded(moved), image))


def _grids_of(structures: list[Structure]) -> list[Grid]:
    return [p.layer.grid for each in structures for p in each.parts if isinstance(p, Voxels)]
