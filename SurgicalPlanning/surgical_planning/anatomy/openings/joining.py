"""One lumen from several, with their ends closed and their bridges added."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from surgical_planning.anatomy.distance import Solids
from surgical_planning.anatomy.meshes.ends import capped, open_ends
from surgical_planning.anatomy.model import Anatomy, Grid, Mesh, Voxels
from surgical_planning.anatomy.openings.ball import place
from surgical_planning.anatomy.openings.bridge import Bridge
from surgical_planning.anatomy.openings.cells import CORNERS, as_voxels, cells_within, centres
from surgical_planning.anatomy.solids import (
    heights,
    mesh_solid,
    parts_of,
    placed,
    solid_of,
    voxel_solid,
)
from surgical_planning.arrays import Array
from surgical_planning.errors import InputError

LISTED_ENDS = 6


class Space(NamedTuple):
    parts: tuple[Voxels | Mesh, ...]
    solid: Solids


def refuse_open_ends(anatomy: Anatomy, names: Sequence[str], widest: float) -> None:
    """Raise an error that lists the holes too wide to be capped, if there are any."""
    for name in names:
        for mesh in parts_of(anatomy, name)[1]:
            if mesh.sheet:
                raise InputError(f"'{name}' is a sheet, so it has no inside to stay in.")
            if ends := [end for end in open_ends(mesh) if end.width > widest]:
                listed = [f"{end.width:.1f} mm wide at {place(end.centre)}" for end in ends]
                more = f" and {len(ends) - LISTED_ENDS} more" if len(ends) > LISTED_ENDS else ""
                raise InputError(
                    f"The mesh '{name}' is open: {', '.join(listed[:LISTED_ENDS])}{more}. If these "
                    f'are its ends, cap them with "close_ends": {np.ceil(ends[0].width):g}.'
                )


def joined(
    anatomy: Anatomy, names: Sequence[str], bridges: Sequence[Bridge], *, only_at_bridges: bool
) -> Space:
    """With `only_at_bridges`, a wall stays wherever else two of the lumina touch or overlap."""
    voxels, meshes = parts_of(anatomy, *names)
    if meshes:
        return _joined_meshes(anatomy, names, bridges, only_at_bridges)
    if not bridges and not only_at_bridges:
        return Space(tuple(voxels), solid_of(anatomy, *names, lumen=True))
    grid, masks = _masks(anatomy, names)
    lumen = _kept_apart(list(masks.values())) if only_at_bridges else np.any([*masks.values()], 0)
    for each in bridges:
        lumen |= _bridge_cells(anatomy, each, grid, masks)
    if not lumen.any():
        raise InputError(f"Nothing is left of {' and '.join(names)} once they are kept apart.")
    cells = as_voxels(grid, lumen)
    return Space((cells,), voxel_solid([cells]))


def _masks(anatomy: Anatomy, names: Sequence[str]) -> tuple[Grid, dict[str, Array]]:
    """Voxel structures as masks on the one box of their grid that holds them all."""
    voxels = parts_of(anatomy, *names)[0]
    grid = voxels[0].layer.grid.cropped(*placed(voxels)[1:])
    return grid, {name: cells_within(solid_of(anatomy, name), grid, 0.0) for name in names}


def _joined_meshes(
    anatomy: Anatomy, names: Sequence[str], bridges: Sequence[Bridge], only_at_bridges: bool
) -> Space:
    serves = {capped(mesh): {name} for name in names for mesh in parts_of(anatomy, name)[1]}
    serves |= {each.mesh: set(each.lumina) for each in bridges}

    def merge(one: Mesh, other: Mesh) -> bool:
        return not only_at_bridges or bool(serves[one] & serves[other])

    return Space(tuple(serves), mesh_solid(list(serves), trim=True, joined=merge))


def _kept_apart(masks: list[Array]) -> Array:
    """The union, less the cells of one mask that lie in or beside another."""
    from scipy import ndimage  # SciPy is slow to load

    nearby = sum(ndimage.maximum_filter(mask.view(np.uint8), 3, mode="constant") for mask in masks)
    return np.any(masks, axis=0) & (nearby == 1)


def _bridge_cells(anatomy: Anatomy, bridge: Bridge, grid: Grid, masks: dict[str, Array]) -> Array:
    """The cells in a bridge, but for those with a corner outside both it and its lumina."""
    solid = mesh_solid([bridge.mesh])
    cells = cells_within(solid, grid, 0.0)
    new = cells & ~masks[bridge.lumina[0]] & ~masks[bridge.lumina[1]]
    corners = centres(grid, new)[:, None] + (CORNERS - 0.5) @ grid.ijk_to_ras[:3, :3].T
    holders = [solid, *(solid_of(anatomy, name) for name in bridge.lumina)]
    outside = np.min([heights(holder, corners.reshape(-1, 3), 1e-3) for holder in holders], axis=0)
    cells[new] = (outside.reshape(-1, 8) < 1e-6).all(axis=1)
    if not cells.any():
        middle, (one, other) = bridge.mesh.vertices.mean(axis=0), bridge.lumina
        raise InputError(
            f"The opening near {place(middle)} joins nothing: between '{one}' and '{other}' it is "
            "narrower than a voxel. Give it a larger radius."
        )
    return cells
