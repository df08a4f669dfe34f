"""Principal components of corresponding shapes, and the three usual measures of their quality."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from surgical_planning.arrays import Floats
from surgical_planning.geometry.rigid import rigid_motion
from surgical_planning.segmentation.shapes.model import ShapeModel

_MOST_MODES = 16
_NEGLIGIBLE = 0.3  # edges: modes are added until landmarks lie this near the space
_SAMPLES = 100


@dataclass(frozen=True)
class Quality:
    """`compactness` is the share of the variance in the first mode, the first two, and so on.

    `generalisation` is how near the model comes to a shape left out of it, and `specificity` how
    near its random shapes come to a real one: both are mean distances of landmarks in mm, and need
    three shapes. `dice` is the median overlap of the registered landmarks with their labels.
    """

    shapes: int
    landmarks: int
    compactness: tuple[float, ...]
    generalisation: float | None
    specificity: float | None
    dice: float


def principal_components(
    template: ShapeModel, shapes: Floats, dice: float
) -> tuple[ShapeModel, Quality]:
    """`shapes` are [shape, landmark, 3]. Their sizes are part of the model, and their poses not."""
    aligned, negligible = _aligned(shapes, template.mean), _NEGLIGIBLE * template.edge
    mean, modes, shares = _components(aligned, negligible)
    generalisation = specificity = None
    residual = template.residual
    if len(shapes) >= 3:
        generalisation = float(
            np.mean([_left_out(aligned, n, negligible) for n in range(len(aligned))])
        )
        drawn = mean + np.tensordot(
            np.random.default_rng(0).standard_normal((_SAMPLES, len(modes))), modes, 1
        )
        specificity = float(np.mean([_apart(aligned, shape).min() for shape in drawn]))
        residual = max(generalisation, negligible)
    model = replace(template, mean=mean, modes=modes, residual=residual)
    compactness = tuple(np.cumsum(shares).tolist())
    return model, Quality(len(shapes), len(mean), compactness, generalisation, specificity, dice)


def _aligned(shapes: Floats, mean: Floats) -> Floats:
    """Generalised Procrustes analysis, with the mean turned as the patients were on average."""
    as_scanned = (shapes - shapes.mean(axis=1, keepdims=True)).mean(axis=0)
    for _ in range(3):
        motions = [rigid_motion(shape, mean) for shape in shapes]
        shapes = np.array(
            [s @ turn.T + shift for s, (turn, shift) in zip(shapes, motions, strict=True)]
        )
        mean = shapes.mean(axis=0)
    return (shapes - mean.mean(axis=0)) @ rigid_motion(mean, as_scanned)[0].T


def _components(shapes: Floats, negligible: float) -> tuple[Floats, Floats, Floats]:
    mean = shapes.mean(axis=0)
    centred = (shapes - mean).reshape(len(shapes), -1)
    squares, mixes = (part[..., ::-1] for part in np.linalg.eigh(centred @ centred.T))
    shares = squares / max(squares.sum(), 1e-12)
    left_over = np.cumsum(squares[::-1])[::-1] / (len(shapes) * len(mean))
    count = min(max(int((left_over > negligible**2).sum()), 1), _MOST_MODES, len(shapes) - 1)
    modes = mixes[:, :count].T @ centred / np.sqrt(max(len(shapes) - 1, 1))
    return mean, modes.reshape(count, *mean.shape), shares[:count]


def _left_out(shapes: Floats, number: int, negligible: float) -> float:
    mean, modes, _ = _components(np.delete(shapes, number, axis=0), negligible)
    flat, offset = modes.reshape(len(modes), mean.size), shapes[number] - mean
    weights = flat @ offset.ravel() / np.maximum((flat**2).sum(axis=1), 1e-12)
    return float(_apart(offset, np.tensordot(weights, modes, 1)))


def _apart(a: Floats, b: Floats) -> Floats:
    return np.linalg.norm(a - b, axis=-1).mean(axis=-1)
