"""A shape being fitted, and one step down the thesis' energy (equation 4.2).

The landmarks are v = centre + rotation · (mean + Σ b·modes + r), and E = α (E_I + E_M) + E_S with

- E_I, the weighted squared distances of the landmarks from their targets;
- E_M, the squared differences of r along the edges, times a stiffness;
- E_S, the distance in the shape space, |b|², plus that from it, |r|² / residual².
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.spatial.transform import Rotation

from surgical_planning.anatomy.model import Mesh
from surgical_planning.arrays import Floats
from surgical_planning.segmentation.shapes.evidence import Targets
from surgical_planning.segmentation.shapes.model import ShapeModel

_ALPHA = 300.0  # times 1 / residual²
_INDEPENDENT_LANDMARKS = 150  # neighbours leave the shape space together, so they count as few
_SLIDING = 0.25  # how much a target's offset along the surface counts, against one across it
_STRETCH, _TURN = 0.1, 0.4  # spreads of what any shape may do, however few it was learnt from


@dataclass(frozen=True, eq=False)
class Fit:
    """`weights` are b, followed by those of six stretches. `departure` is r."""

    shape: ShapeModel
    centre: Floats
    rotation: Floats
    weights: Floats
    departure: Floats

    @classmethod
    def at(cls, shape: ShapeModel, centre: Floats, rotation: Floats | None = None) -> Fit:
        rotation = np.eye(3) if rotation is None else rotation
        return cls(
            shape, centre, rotation, np.zeros(len(shape.modes) + 6), np.zeros_like(shape.mean)
        )

    @cached_property
    def _modes(self) -> Floats:
        strains = np.zeros((6, 3, 3))
        rows, columns = np.triu_indices(3)
        strains[range(6), rows, columns] = strains[range(6), columns, rows] = _STRETCH
        return np.concatenate([self.shape.modes, self.shape.mean @ strains])

    @cached_property
    def _projection(self) -> Floats:
        return self.shape.mean + np.tensordot(self.weights, self._modes, 1)

    @cached_property
    def vertices(self) -> Floats:
        return (self._projection + self.departure) @ self.rotation.T + self.centre

    @cached_property
    def normals(self) -> Floats:
        return self.shape.net.normals(self.vertices)[0]

    @property
    def mesh(self) -> Mesh:
        return Mesh(self.vertices, self.shape.net.triangles)

    @property
    def distance_in_space(self) -> float:
        """The root mean square of the weights, in standard deviations."""
        return float(np.sqrt(np.mean(self.weights**2)))

    @property
    def distance_from_space(self) -> float:
        """The root mean square of the departure, in mm."""
        return float(np.sqrt((self.departure**2).sum(axis=1).mean()))

    def towards(self, targets: Targets, stiffness: float | None, sliding: float = _SLIDING) -> Fit:
        """First the pose and b, with r as noise; then r exactly. Without a stiffness, r is 0."""
        fit = self._in_space(targets, sliding)
        if stiffness is None:
            return fit
        offsets = targets.points - replace(fit, departure=self.departure).vertices
        across = self.normals * (offsets * self.normals).sum(axis=1, keepdims=True)
        wanted = self.departure + (across + sliding * (offsets - across)) @ fit.rotation
        pulls = targets.weights[:, None] * wanted
        departure = self.shape.net.smoothest(pulls, targets.weights + 1 / _ALPHA, stiffness)
        return replace(fit, departure=departure)

    def _in_space(self, targets: Targets, sliding: float) -> Fit:
        shape, axes = self.shape, np.eye(3)[:, None]
        moves = np.broadcast_to(axes, (3, *shape.mean.shape)), np.cross(axes, self._projection)
        design = np.concatenate([*moves, self._modes])
        offsets = (targets.points - self.centre) @ self.rotation - shape.mean
        columns, normals = np.concatenate([design, offsets[None]]), self.normals @ self.rotation
        trust = _INDEPENDENT_LANDMARKS / (len(shape.mean) * shape.residual**2)
        columns = columns * np.sqrt(targets.weights * trust)[:, None]
        across, whole = np.einsum("knx,nx->kn", columns, normals), columns.reshape(len(columns), -1)
        products = (1 - sliding) * across @ across.T + sliding * whole @ whole.T
        prior = np.concatenate([np.full(3, 1e-9), np.full(3, _TURN**-2), np.ones(len(self._modes))])
        pull = products[:-1, -1].copy()
        pull[3:6] -= Rotation.from_matrix(self.rotation).as_rotvec() / _TURN**2
        solved = np.linalg.solve(products[:-1, :-1] + np.diag(prior), pull)
        rotation = self.rotation @ Rotation.from_rotvec(solved[3:6]).as_matrix()
        centre = self.centre + self.rotation @ solved[:3]
        return Fit(shape, centre, rotation, solved[6:], np.zeros_like(shape.mean))
