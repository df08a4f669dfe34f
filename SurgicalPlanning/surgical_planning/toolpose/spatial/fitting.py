"""Every pose that explains an image of known points, by Levenberg–Marquardt from many starts.

A closed-form solver gives the best pose or two. Whether the view determines the pose depends on
all the others, and on points in a line, which those solvers refuse.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from surgical_planning.arrays import Floats

# The cube's 24 turns leave no rotation more than 63° from a start. None is square to the camera.
_STARTS = (Rotation.from_rotvec([0.2, 0.3, 0.1]) * Rotation.create_group("O")).as_matrix()
_CROSS = np.cross(np.eye(3)[:, None], np.eye(3)).transpose(0, 2, 1).reshape(3, 9)
_TURNS = np.array([1.0, 1, 1, 0, 0, 0])
_STEPS, _FREE_STEPS, _SETTLED = 60, 7, 1e-3
_HOPELESS = 200.0  # by this much of cost above the best, once the free steps are over


class Fits(NamedTuple):
    """Poses by rising `cost`, the sum of squared weighted residuals.

    `information` is JᵀJ for a turn and then a shift, both in the camera's frame.
    """

    rotations: Floats
    shifts: Floats
    cost: Floats
    information: Floats


def skew(vectors: Floats) -> Floats:
    """For each v, the matrix that takes u to v × u."""
    return (vectors @ _CROSS).reshape(*vectors.shape, 3)


def fit_poses(points: Floats, rays: Floats, weights: Floats) -> Fits:
    """`points` (n, 3) have their mean at 0, and are seen along `rays` (n, 2) at z = 1."""
    depth = np.sqrt(np.square(points).sum() / np.square(rays - rays.mean(axis=0)).sum())
    rotations = _STARTS.copy()
    shifts = np.tile(np.append(rays.mean(axis=0), 1) * depth, (len(rotations), 1))
    cost, gradient, information = _linearised(rotations, shifts, points, rays, weights)
    damping = np.full(len(cost), 1e-2)
    for number in range(_STEPS):
        scale = information.diagonal(axis1=1, axis2=2)
        scale = damping[:, None] * (scale + 1e-3 * scale[:, :3].max(1, keepdims=True) * _TURNS)
        step = -np.linalg.solve(information + scale[:, None] * np.eye(6), gradient[..., None])[
            ..., 0
        ]
        tried = _turned(step[:, :3]) @ rotations, shifts + step[:, 3:]
        found = _linearised(*tried, points, rays, weights)
        better, state = found[0] < cost, (rotations, shifts, cost, gradient, information)
        settled = np.abs(found[0] - cost) < _SETTLED
        for old, new in zip(state, (*tried, *found), strict=True):
            old[better] = new[better]
        damping = np.clip(damping * np.where(better, 0.2, 8), 1e-9, 1e9)
        if number >= _FREE_STEPS and (settled | (cost > cost.min() + _HOPELESS)).all():
            break
    order = np.argsort(cost)
    return Fits(rotations[order], shifts[order], cost[order], information[order])


def _turned(vectors: Floats) -> Floats:
    """Cayley's rotation, which is the exponential to second order."""
    half = skew(vectors / 2)
    return np.eye(3) + (half + half @ half) * 2 / (1 + np.square(vectors).sum(1) / 4)[:, None, None]


def _linearised(
    rotations: Floats, shifts: Floats, points: Floats, rays: Floats, weights: Floats
) -> tuple[Floats, Floats, Floats]:
    arms = points @ rotations.transpose(0, 2, 1)
    placed = arms + shifts[:, None]
    depths = np.maximum(placed[..., 2:], 1e-3)  # which puts a high cost on lying behind the camera
    seen = placed[..., :2] / depths
    by_shift = np.zeros((*seen.shape, 3))
    by_shift[..., :2], by_shift[..., 2] = np.eye(2), -seen
    by_shift *= (weights[:, None] / depths)[..., None]
    jacobian = np.concatenate([-by_shift @ skew(arms), by_shift], axis=3).reshape(len(seen), -1, 6)
    residuals = ((seen - rays) * weights[:, None]).reshape(len(seen), 1, -1)
    cost = np.square(residuals).sum(axis=(1, 2))
    return cost, (residuals @ jacobian)[:, 0], jacobian.transpose(0, 2, 1) @ jacobian
