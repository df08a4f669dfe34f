"""The holes of an open mesh, and the caps that close them."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from surgical_planning.anatomy.model import Mesh
from surgical_planning.arrays import Array, Floats


class OpenEnd(NamedTuple):
    """A connected rim. `width` is twice its greatest distance from `centre`."""

    centre: Floats
    width: float
    edges: Array


def open_ends(mesh: Mesh) -> list[OpenEnd]:
    """The rims of a mesh, widest first."""
    if mesh.closed:
        return []
    from scipy.sparse import coo_array, csgraph  # SciPy is slow to load

    first = mesh.triangles.astype(np.int64)
    second, count = np.roll(first, 1, axis=1), len(mesh.vertices)
    keys = np.minimum(first, second) * count + np.maximum(first, second)
    keys, uses = np.unique(keys, return_counts=True)
    edges = np.column_stack(np.divmod(keys[uses % 2 == 1], count))
    graph = coo_array((np.ones(len(edges)), tuple(edges.T)), shape=(count, count))
    rims = csgraph.connected_components(graph, directed=False)[1][edges[:, 0]]
    ends = []
    for rim in np.unique(rims):
        points = mesh.vertices[np.unique(edges[rims == rim])]
        centre = points.mean(axis=0)
        width = 2 * float(np.linalg.norm(points - centre, axis=1).max())
        ends.append(OpenEnd(centre, width, edges[rims == rim]))
    return sorted(ends, key=lambda end: -end.width)


def capped(mesh: Mesh) -> Mesh:
    """The mesh with a fan of triangles over each rim, which stays within the rim's convex hull."""
    if mesh.closed:
        return mesh
    ends = open_ends(mesh)
    fans = [
        np.insert(end.edges, 2, len(mesh.vertices) + number, axis=1)
        for number, end in enumerate(ends)
    ]
    vertices = np.vstack([mesh.vertices, *(end.centre for end in ends)])
    return Mesh(vertices, np.vstack([mesh.triangles, *fans]))
