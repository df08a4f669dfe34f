"""Faces as a file holds them, and how they become a mesh."""

from __future__ import annotations

import re
from pathlib import Path
from typing import NamedTuple

import numpy as np

from surgical_planning.anatomy.input_files import damaged
from surgical_planning.anatomy.model import Mesh
from surgical_planning.anatomy.spaces import agreed_space, to_ras
from surgical_planning.arrays import Array, Floats
from surgical_planning.errors import InputError

MAX_TRIANGLES = 20_000_000
MAX_MESH_BYTES = 2_000_000_000
LPS_MARK = "3D Slicer output. SPACE=LPS"


class Polygons(NamedTuple):
    """Face n has `sizes[n]` of the `corners`, which index `vertices`.

    `remarks` is the file's free text. `doubt` says why the file is taken as cut off should its
    surface be open, in a format that has no count to tell by.
    """

    vertices: Array
    sizes: Array
    corners: Array
    remarks: str
    doubt: str = ""


def check_count(path: Path, count: int, what: str = "triangles") -> None:
    if count > MAX_TRIANGLES:
        raise InputError(
            f"{path}: {count:,} {what} are above the limit of {MAX_TRIANGLES:,}. Decimate the mesh."
        )


def as_mesh(path: Path, polygons: Polygons, space: str | None) -> Mesh:
    sizes, corners = polygons.sizes.astype(np.int64), polygons.corners.astype(np.int64)
    if len(sizes) == 0:
        raise InputError(f"{path}: the file has no faces. It is cut off, or not a surface.")
    if sizes.min() < 3 or corners.min() < 0 or corners.max() >= len(polygons.vertices):
        raise damaged(path, "a face has under three corners, or names a vertex that is not there")
    check_count(path, int((sizes - 2).sum()))
    vertices, merged = _distinct_rows(_in_ras(path, polygons, space))
    corners = merged[corners]
    if sizes.max() > 3:
        from surgical_planning.anatomy.meshes.polydata import triangulated

        corners = triangulated(path, vertices, sizes, corners)
    triangles = _proper(corners.reshape(-1, 3))
    if len(triangles) == 0:
        raise InputError(f"{path}: no face has three different corners.")
    closed = _is_closed(triangles)
    if polygons.doubt and not closed:
        raise damaged(path, f"the surface is open and {polygons.doubt}")
    used, renumbered = np.unique(triangles, return_inverse=True)
    return Mesh(vertices[used], renumbered.reshape(-1, 3), closed)


def _in_ras(path: Path, polygons: Polygons, space: str | None) -> Floats:
    """Slicer marks the space, and after it any scale by which it multiplied on export."""
    mark = re.search(r"SPACE=(RAS|LPS)(?:;SCALE=([\d.e+-]+))?", polygons.remarks)
    scale = float(mark[2] or 1) if mark else 1.0
    if scale <= 0:
        raise damaged(path, f"its SCALE is {scale:g}")
    space = agreed_space(path, mark[1] if mark else None, space) or "LPS"
    return to_ras(path, polygons.vertices.astype(float) / scale, space)


def _distinct_rows(rows: Array) -> tuple[Array, Array]:
    """As `np.unique` on axis 0 with its inverse, in a fraction of the time."""
    order = np.lexsort(rows.T)
    ordered = rows[order]
    is_new = np.append(True, (ordered[1:] != ordered[:-1]).any(axis=1))
    inverse = np.empty(len(rows), np.int64)
    inverse[order] = np.cumsum(is_new) - 1
    return ordered[is_new], inverse


def _proper(triangles: Array) -> Array:
    """Without collapsed triangles, and without repeats, which would turn inside to outside."""
    triangles = triangles[(triangles != np.roll(triangles, 1, axis=1)).all(axis=1)]
    if len(triangles) == 0:
        return triangles
    least_first = (triangles.argmin(axis=1)[:, None] + np.arange(3)) % 3
    return _distinct_rows(np.take_along_axis(triangles, least_first, axis=1))[0]


def _is_closed(triangles: Array) -> bool:
    """A surface has an inside when an even number of triangles meet at every edge."""
    following = np.roll(triangles, 1, axis=1)
    edges = np.sort(np.minimum(triangles, following) << 32 | np.maximum(triangles, following), None)
    return np.array_equal(edges[::2], edges[1::2])
