"""Label maps as the faces of their cells, which a nonlinear transform can move."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

import surgical_planning as sp
from surgical_planning.anatomy.model import Structure, Voxels
from surgical_planning.anatomy.tags import unfolded
from surgical_planning.arrays import Array
from SurgicalPlanningLib.jobs import grids
from SurgicalPlanningLib.jobs.anatomies import voxel_structures
from SurgicalPlanningLib.jobs.identity import cells_of

if TYPE_CHECKING:
    from SurgicalPlanningLib.worker.server import Caller

_TWO_TRIANGLES = np.array([(0, 0), (1, 0), (1, 1), (0, 0), (1, 1), (0, 1)])


def cell_surfaces(caller: Caller, source: dict[str, Any]) -> dict[str, Any]:
    sp.warm_up(caller.progress, optimiser=False)
    structures, meshes = voxel_structures(source, np.eye(4)), []
    for done, structure in enumerate(structures):
        caller.progress(done / len(structures), "Following the transform")
        tags = unfolded([structure])[0].tags  # without its envelope, the wider figure applies
        named = {"name": structure.name, "colour": structure.colour, "tags": tags}
        meshes.append(named | _surface(structure))
    image = grids.image_of(source, np.eye(4))
    assert image is not None
    return {"meshes": meshes, "sides": grids.sides_of(image)}


def _surface(structure: Structure) -> dict[str, Array]:
    if not structure.parts:
        return {"vertices": np.empty((0, 3))}
    (part,) = structure.parts
    assert isinstance(part, Voxels)
    cells, grid = cells_of(part)
    padded, lattice, codes = np.pad(cells, 1).view(np.int8), np.add(cells.shape, 1), []
    for axis in range(3):
        others = [(axis + 1) % 3, (axis + 2) % 3]
        steps = np.diff(padded, axis=axis)
        for leaving, order in ((-1, _TWO_TRIANGLES), (1, _TWO_TRIANGLES[::-1])):
            corners = np.repeat(np.argwhere(steps == leaving)[:, None], len(order), axis=1)
            corners[:, :, others] += order - 1
            codes.append(np.ravel_multi_index(tuple(corners.reshape(-1, 3).T), tuple(lattice)))
    used, numbers = np.unique(np.concatenate(codes), return_inverse=True)
    return {
        "vertices": grid.to_ras(np.column_stack(np.unravel_index(used, lattice)) - 0.5),
        "offsets": np.arange(0, len(numbers) + 1, 3, dtype=np.int32),
        "corners": numbers.astype(np.int32),
    }
