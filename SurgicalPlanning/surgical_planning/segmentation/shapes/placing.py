"""Where a fit starts: the mean shape, registered rigidly to the evidence."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np

from surgical_planning.arrays import Array, Floats
from surgical_planning.geometry.rigid import rigid_motion
from surgical_planning.segmentation.shapes.energy import Fit
from surgical_planning.segmentation.shapes.evidence import Evidence, Targets
from surgical_planning.segmentation.shapes.model import ShapeModel

_FEW = 250
_SHIFTING, _TURNING = 5, 6  # rounds of ICP
_SLIDES = 7


def placed(shapes: Sequence[ShapeModel], evidence: Evidence) -> Fit:
    """The best of several starts, with any of these shapes: a structure or its mirror image."""
    few = evidence.only(_some(len(evidence.points)))
    starts = (Fit.at(shape, centre) for shape in shapes for centre in _centres(shape, evidence))
    shifted = sorted((_icp(fit, few, _SHIFTING, turn=False) for fit in starts), key=lambda x: x[0])
    turned = (_icp(fit, few, _TURNING, turn=True) for _, fit in shifted[:3])
    return min(turned, key=lambda pair: pair[0])[1]


def stretched(fit: Fit, evidence: Evidence) -> Fit:
    """Drawn out to the evidence's length: matching nearest points would only crumple the ends."""
    axis = fit.rotation @ fit.shape.long_axis
    along = fit.vertices @ axis
    ours, theirs = (np.percentile(x, (1, 99)) for x in (along, evidence.points @ axis))
    if evidence.cut_off or not 0.4 < np.ptp(theirs) / np.ptp(ours) < 2.5:
        return fit
    moved = (along - ours[0]) * np.ptp(theirs) / np.ptp(ours) + theirs[0]
    targets = Targets(fit.vertices + np.outer(moved - along, axis), np.ones(len(along)))
    return fit.towards(targets, None, sliding=1)


def _some(count: int) -> Array:
    return np.random.default_rng(0).permutation(count)[:_FEW]


def _centres(shape: ShapeModel, evidence: Evidence) -> Iterator[Floats]:
    middle = evidence.points.mean(axis=0)
    largest = evidence.points[evidence.piece == np.bincount(evidence.piece).argmax()].mean(axis=0)
    yield middle
    if np.linalg.norm(largest - middle) > shape.edge:
        yield largest
    if evidence.cut_off:  # any stretch of the shape may be the one in the scan
        for stretch in np.array_split(np.argsort(shape.mean @ shape.long_axis), _SLIDES):
            yield largest - shape.mean[stretch].mean(axis=0)


def _icp(fit: Fit, evidence: Evidence, rounds: int, *, turn: bool) -> tuple[float, Fit]:
    """Iterated closest points, both ways. The misfit counts only landmarks that were scanned."""
    shape, few = fit.shape, _some(len(fit.shape.mean))
    mean, normals = shape.mean[few], shape.net.normals(shape.mean)[0][few]
    rotation, centre, misfit = fit.rotation, fit.centre, np.inf
    for _ in range(rounds):
        points = mean @ rotation.T + centre
        distances, point, uncovered, landmark = evidence.nearest(points, normals @ rotation.T)
        seen = evidence.scanned.holds(points)
        if seen.sum() < 3:
            return np.inf, fit
        scale = 2 * evidence.lever
        misfit = float(
            np.log1p(distances[seen] / scale).mean() + np.log1p(uncovered / scale).mean()
        )
        gaps = np.append(distances[seen], uncovered)
        close = gaps <= 3 * np.median(gaps)
        source = np.vstack([mean[seen], mean[landmark]])[close]
        target = np.vstack([evidence.points[point[seen]], evidence.points])[close]
        if turn:
            # Points that hold the patient's axes keep a round or straight shape from spinning.
            arms = (
                0.25
                * source.std(axis=0).max()
                * np.sqrt(len(source) / 6)
                * np.vstack([np.eye(3), -np.eye(3)])
            )
            rotation, centre = rigid_motion(
                *(np.vstack([x, x.mean(0) + arms]) for x in (source, target))
            )
        else:
            centre = centre + 1.5 * ((target - source).mean(axis=0) - centre)
    return misfit, Fit.at(shape, centre, rotation)
