"""Where a valve is: from its leaflets, or from the two lumina that it lies between."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from surgical_planning.anatomy.distance import signed_distances
from surgical_planning.anatomy.model import Anatomy
from surgical_planning.anatomy.openings.ball import Ball
from surgical_planning.anatomy.openings.bridge import FOOTING, UNEVENNESS
from surgical_planning.anatomy.openings.cells import cell_reach, cells_within, centres, grid_round
from surgical_planning.anatomy.solids import heights, solid_of
from surgical_planning.arrays import Floats
from surgical_planning.errors import InputError

CELL = 1.0
OPEN_SHARE = 2 / 3  # of a valve's radius: its rim, where the leaflets hinge, stays shut
WIDEST_GAP = 10.0  # mm. Lumina that are further apart lack more than a valve.


def valve_of(anatomy: Anatomy, leaflets: Sequence[str]) -> Ball:
    """The middle of a valve that is a structure of its own."""
    solid, grid = solid_of(anatomy, *leaflets, caps=False), grid_round(anatomy, leaflets, CELL)
    centre, radius = _disc(centres(grid, cells_within(solid, grid, cell_reach(grid))))
    return Ball(centre, OPEN_SHARE * radius)


def valve_between(anatomy: Anatomy, upstream: Sequence[str], downstream: Sequence[str]) -> Ball:
    """The middle of the largest patch where two lumina face each other."""
    from scipy import ndimage  # SciPy is slow to load

    grid, beyond = grid_round(anatomy, upstream, CELL), solid_of(anatomy, *downstream)
    cells = cells_within(solid_of(anatomy, *upstream), grid, 0.0)
    cells &= cells_within(beyond, grid, WIDEST_GAP + UNEVENNESS)
    gaps = np.maximum(heights(beyond, centres(grid, cells), math.inf), 0.0)
    if gaps.min(initial=math.inf) > WIDEST_GAP:
        raise InputError(
            f"'{upstream[0]}' and '{downstream[0]}' are over {WIDEST_GAP:g} mm apart, so no "
            "valve joins them. Complete their labels."
        )
    cells[cells.copy()] = gaps <= gaps.min() + UNEVENNESS
    patches = ndimage.label(cells, np.ones((3, 3, 3)))[0]
    points = centres(grid, patches == np.bincount(patches[cells]).argmax())
    gaps, facing = signed_distances(beyond, 0, 1.0, points, math.inf, math.inf)
    centre, radius = _disc((points + facing) / 2)
    return Ball(centre, math.hypot(OPEN_SHARE * radius, float(gaps.mean()) / 2 + FOOTING))


def _disc(points: Floats) -> tuple[Floats, float]:
    """The centre and the radius of the even disc that spreads as the points do in their plane."""
    centre = points.mean(axis=0)
    spreads = np.linalg.eigvalsh((points - centre).T @ (points - centre) / len(points))
    return centre, math.sqrt(2 * spreads[1:].sum())
