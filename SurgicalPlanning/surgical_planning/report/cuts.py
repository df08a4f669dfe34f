"""What a plane shows of voxels, of meshes and of a CT. Nothing is smoothed but the CT."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from surgical_planning.anatomy.fields import Field
from surgical_planning.anatomy.model import Grid, Layer, Mesh
from surgical_planning.arrays import Array
from surgical_planning.report.plane import SIDE, Plane
from surgical_planning.report.png import png_address

PIXELS, CT_PIXELS = 300, 150
_GREYS = 128


class Window(NamedTuple):
    width: int
    level: int

    @classmethod
    def suiting(cls, hounsfield: Array) -> Window:
        """The usual one for bone, lung or soft tissue, whichever these values mostly show."""
        middle, high = np.percentile(hounsfield, (50, 90))
        return cls(4000, 700) if high > 800 else cls(1500, -600) if middle < -500 else cls(800, 150)


def cells_on(plane: Plane, grid: Grid) -> tuple[Array, Array]:
    """For each pixel, the number of the voxel that it lies in, and whether it lies in any."""
    to_ijk, (rows, columns) = np.linalg.inv(grid.ijk_to_ras[:3, :3]).T, plane.offsets(PIXELS)
    rows, columns = rows @ to_ijk + grid.to_ijk(plane.centre) + 0.5, columns @ to_ijk
    numbers, inside = np.zeros((PIXELS, PIXELS), np.int64), np.ones((PIXELS, PIXELS), bool)
    for axis in (2, 1, 0):
        places = np.add.outer(rows[:, axis], columns[:, axis])
        inside &= (places >= 0) & (places < grid.shape[axis])
        numbers *= grid.shape[axis]
        numbers += places.astype(np.int64)
    return numbers, inside


def labels_on(plane: Plane, layer: Layer) -> Array:
    numbers, inside = cells_on(plane, layer.grid)
    return layer.labels.take(numbers, mode="clip") * inside


def core_of(mask: Array, depth: int) -> Array:
    """Less an outline so many pixels wide, which therefore makes nothing look larger than it is."""
    for _ in range(depth):
        before, mask = mask, mask.copy()
        mask[1:] &= before[:-1]
        mask[:-1] &= before[1:]
        mask[:, 1:] &= before[:, :-1]
        mask[:, :-1] &= before[:, 1:]
    return mask


def outline_on(plane: Plane, mesh: Mesh) -> str:
    """An SVG path with a line for each triangle that the plane cuts within the picture."""
    heights = (mesh.vertices - plane.centre) @ plane.eye
    a, b, c = (heights > 0)[mesh.triangles.T]
    triangles = mesh.triangles[(a != b) | (b != c)]
    edges = triangles[:, [0, 1, 1, 2, 2, 0]].reshape(-1, 2)
    first, second = edges[(heights[edges[:, 0]] > 0) != (heights[edges[:, 1]] > 0)].T
    share = (heights[first] / (heights[first] - heights[second]))[:, None]
    points = mesh.vertices[first] * (1 - share) + mesh.vertices[second] * share
    lines = plane.on_the_page(points).reshape(-1, 2, 2)
    lines = lines[((lines.max(axis=1) >= 0) & (lines.min(axis=1) <= SIDE)).all(axis=1)]
    return "".join("M{:.1f} {:.1f}L{:.1f} {:.1f}".format(*n) for n in lines.reshape(-1, 4).tolist())


def ct_on(plane: Plane, scan: Field) -> tuple[Array, Array]:
    """Hounsfield units at each pixel, and whether it lies in the scan."""
    rows, columns = plane.offsets(CT_PIXELS)
    points = plane.centre + rows[:, None] + columns
    return scan.at(points, None), scan.grid.holds(points)


def ct_picture(hounsfield: Array, inside: Array, window: Window) -> str:
    shares = np.clip((hounsfield - window.level) / window.width + 0.5, 0, 1)
    palette = np.full((_GREYS + 1, 4), 255)
    palette[0, 3], palette[1:, :3] = 0, np.linspace(0, 255, _GREYS).round()[:, None]
    return png_address((np.rint(np.nan_to_num(shares) * (_GREYS - 1)) + 1) * inside, palette)
