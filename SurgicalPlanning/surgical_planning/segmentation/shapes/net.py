"""The triangles that join a shape's landmarks, and what follows from them alone."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.linalg import solveh_banded
from scipy.sparse import csgraph

from surgical_planning.arrays import Array, Floats


@dataclass(frozen=True, eq=False)
class Net:
    triangles: Array

    @cached_property
    def size(self) -> int:
        return int(self.triangles.max()) + 1

    @cached_property
    def edges(self) -> Array:
        """Each once, with the lower number first."""
        low, high = np.sort(self.triangles[:, [0, 1, 1, 2, 2, 0]].reshape(-1, 2), axis=1).T
        return np.column_stack(np.divmod(np.unique(low * self.size + high), self.size))

    @cached_property
    def neighbours(self) -> sparse.csr_array:
        return self.among(np.ones(self.size, bool))

    def among(self, chosen: Array) -> sparse.csr_array:
        """The adjacency matrix, with only the edges between chosen landmarks."""
        a, b = self.edges[chosen[self.edges].all(axis=1)].T.astype(np.int32)
        entries = np.ones(2 * len(a)), (np.append(a, b), np.append(b, a))
        return sparse.csr_array(entries, shape=(self.size, self.size))

    def is_closed(self) -> bool:
        """One piece, in which each edge has one triangle on its left and one on its right."""
        a, b = self.triangles[:, [0, 1, 1, 2, 2, 0]].reshape(-1, 2).T
        forwards, backwards = np.unique(a * self.size + b), np.unique(b * self.size + a)
        paired = len(forwards) == len(a) and np.array_equal(forwards, backwards)
        return paired and csgraph.connected_components(self.neighbours)[0] == 1

    def normals(self, vertices: Floats) -> tuple[Floats, Floats]:
        """Each landmark's outward unit normal, and the area that it stands for."""
        a, b, c = vertices[self.triangles.T]
        faces = np.repeat(np.cross(b - a, c - a), 3, axis=0)
        sums = np.column_stack([np.bincount(self.triangles.ravel(), f, self.size) for f in faces.T])
        lengths = np.linalg.norm(sums, axis=1) + 1e-12
        return sums / lengths[:, None], lengths / 6

    def rings(self, chosen: Array) -> Array:
        """Those of the chosen landmarks whose patch is no disc, as a belt round a tube is not."""
        count, patch = csgraph.connected_components(self.among(chosen))
        cells = (np.flatnonzero(chosen)[:, None], self.edges, self.triangles)
        v, e, f = (np.bincount(patch[c[chosen[c].all(axis=1), 0]], minlength=count) for c in cells)
        return chosen & (v - e + f <= 0)[patch]

    def widened(self, chosen: Array) -> Array:
        return chosen | (self.neighbours @ chosen > 0)

    @cached_property
    def _laplacian_bands(self) -> Floats:
        low, high = self.edges.T
        bands = np.zeros(((high - low).max() + 1, self.size), order="F")
        bands[0], bands[high - low, low] = np.bincount(self.edges.ravel()), -1
        return bands

    def smoothest(self, pulls: Floats, weights: Floats, stiffness: float) -> Floats:
        """The r that minimises Σ weight·|r|² − 2 pull·r + stiffness · Σ over edges |r − r'|²."""
        bands = self._laplacian_bands * stiffness
        bands[0] += weights
        return solveh_banded(bands, pulls, overwrite_ab=True, lower=True, check_finite=False)
