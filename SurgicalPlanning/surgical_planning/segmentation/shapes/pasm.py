"""The probabilistic active shape model: from a start, to the evidence and the scan's edges."""

from __future__ import annotations

from typing import Literal, NamedTuple

import numpy as np

from surgical_planning.anatomy.fields import Field
from surgical_planning.arrays import Array
from surgical_planning.segmentation.shapes.energy import Fit
from surgical_planning.segmentation.shapes.evidence import Evidence, Targets
from surgical_planning.segmentation.shapes.placing import stretched

Start = Literal["rigid", "nonrigid"]

_IN_SPACE = (None,) * 3
_SOFTENING = tuple(np.geomspace(300, 2, 9).tolist())
_FINAL = (1.0, 0.6, 0.4, 0.3)
_TRUSTED, _SEARCHING = 0.7, 1.5  # how far, in steps of a profile, the scan may move a target
_ISLAND = 0.15  # a piece with more of the evidence than this is never taken for one


class Fitted(NamedTuple):
    """`gap` marks the landmarks that span a break. `misfit` is in mm, or None without evidence."""

    fit: Fit
    gap: Array
    misfit: float | None


def to_evidence(
    fit: Fit, evidence: Evidence, image: Field | None = None, start: Start = "nonrigid"
) -> Fitted:
    """`fit` is already placed. With an `image`, the appearance model has its say."""
    whole, evidence = evidence, _without_islands(fit, evidence, 3)
    if start == "nonrigid":
        fit = stretched(fit, evidence)
        for stiffness in _IN_SPACE + _SOFTENING:
            fit = fit.towards(
                evidence.match(fit.shape, fit.vertices, fit.normals).targets, stiffness
            )
            if stiffness in (None, _SOFTENING[2]):
                evidence = _without_islands(fit, whole, 2)
    for stiffness in _FINAL * (1 if start == "nonrigid" else 3):
        match = evidence.match(fit.shape, fit.vertices, fit.normals)
        targets = match.targets
        if image is not None and stiffness == _FINAL[-1]:
            seen = _seen(fit, image, targets.points, np.where(match.gap, _SEARCHING, _TRUSTED))
            targets = Targets(seen.points, np.where(match.gap, 0.1 * seen.weights, targets.weights))
        fit = fit.towards(targets, stiffness)
    offsets = ((targets.points - fit.vertices) * fit.normals).sum(axis=1)
    misfit = np.average(np.abs(offsets), weights=targets.weights + 1e-9)
    return Fitted(fit, match.gap, float(misfit))


def to_image(fit: Fit, image: Field) -> Fitted:
    """By the appearance model alone, from a start that the user gave."""
    everywhere = np.ones(len(fit.vertices))
    for spread, stiffness in zip(
        np.geomspace(3, 1.2, 14), (None,) * 9 + (30, 20, 10, 5, 3), strict=True
    ):
        fit = fit.towards(_seen(fit, image, fit.vertices, spread * everywhere), stiffness)
    return Fitted(fit, np.zeros(len(everywhere), bool), None)


def likeness(fit: Fit, image: Field) -> float:
    """How much the scan looks like the structure's surface where the fit lies, from 0 to 1."""
    spread = np.full(len(fit.vertices), _TRUSTED)
    return float(_seen(fit, image, fit.vertices, spread).weights.mean())


def _seen(fit: Fit, image: Field, near: Array, spread: Array) -> Targets:
    appearance = fit.shape.appearance
    assert appearance is not None
    shifts, sure = appearance.likeliest(image, near, fit.normals, spread * appearance.step)
    return Targets(near + shifts[:, None] * fit.normals, sure * image.grid.holds(near))


def _without_islands(fit: Fit, evidence: Evidence, tolerance: float) -> Evidence:
    """Small pieces count only if the shape passes about as near them as it does the largest."""
    sizes = np.bincount(evidence.piece)
    if np.count_nonzero(sizes) == 1:
        return evidence
    uncovered = evidence.nearest(fit.vertices, fit.normals)[2]
    typical = np.bincount(evidence.piece, uncovered) / np.maximum(sizes, 1)
    near = typical < tolerance * max(typical[sizes.argmax()], fit.shape.edge)
    return evidence.only(
        (near | (sizes >= min(_ISLAND * sizes.sum(), sizes.max())))[evidence.piece]
    )
