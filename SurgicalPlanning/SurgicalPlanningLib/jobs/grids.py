"""The image of a segmentation: the box outside which nothing is known."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np

from surgical_planning.anatomy.model import Grid
from surgical_planning.arrays import Floats
from surgical_planning.errors import InputError

SAMPLES = 48  # along each edge of a side that is to be bent


def image_of(source: dict[str, Any], to_world: Floats) -> Grid | None:
    """The reference geometry or, without one, the box round all layers."""
    if "sides" in source:
        return _within_bent(source["sides"])
    given = [source["image"]] if source.get("image") else source.get("layers", ())
    grids = [Grid(tuple(each["shape"]), to_world @ each["ijk_to_ras"]) for each in given]
    return holding(grids[0], grids) if grids else None


def holding(lattice: Grid, grids: Iterable[Grid]) -> Grid:
    """The least box of a lattice's cells that holds all of some grids."""
    corners = lattice.to_ijk(np.vstack([grid.corners() for grid in grids])) + 0.5
    first, last = np.floor(corners.min(axis=0) + 1e-3), np.ceil(corners.max(axis=0) - 1e-3)
    return lattice.cropped(first, last - first)


def sides_of(image: Grid) -> list[dict[str, Floats]]:
    """Points on the low and the high side along i, then j, then k, in the grid and in space."""
    square = np.indices((SAMPLES, SAMPLES)).reshape(2, -1).T / (SAMPLES - 1)
    shares = [np.insert(square, axis, end, axis=1) for axis in range(3) for end in (0, 1)]
    return [{"ijk": (ijk := s * image.shape - 0.5), "points": image.to_ras(ijk)} for s in shares]


def _within_bent(sides: list[dict[str, Floats]]) -> Grid:
    """The straight image that fits a bent one best, shrunk until it lies inside every side."""
    ijk, points = (np.vstack([side[key] for side in sides]) for key in ("ijk", "points"))
    fit = np.linalg.lstsq(np.column_stack([ijk, np.ones(len(ijk))]), points, rcond=None)[0]
    lattice = Grid((1, 1, 1), np.vstack([fit.T, [0, 0, 0, 1]]))
    depths = [lattice.to_ijk(side["points"])[:, n // 2] + 0.5 for n, side in enumerate(sides)]
    first = np.ceil([low.max() - 1e-3 for low in depths[::2]])
    last = np.floor([high.min() + 1e-3 for high in depths[1::2]])
    if (last <= first).any():
        raise InputError("The transform bends the image so far that no box fits in it. Harden it.")
    return lattice.cropped(first, last - first)
