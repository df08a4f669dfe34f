"""A structure's shape model, from label maps: one template, registered to all the others."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from surgical_planning.anatomy.fields import Field, voxel_volume
from surgical_planning.anatomy.isosurface import filled
from surgical_planning.anatomy.model import Grid
from surgical_planning.anatomy.overlap import dice
from surgical_planning.arrays import Array
from surgical_planning.progress import Progress
from surgical_planning.segmentation.shapes.appearance import learn_appearance
from surgical_planning.segmentation.shapes.energy import Fit
from surgical_planning.segmentation.shapes.evidence import Evidence
from surgical_planning.segmentation.shapes.model import MIRROR, ShapeModel
from surgical_planning.segmentation.shapes.pasm import to_evidence
from surgical_planning.segmentation.shapes.placing import placed
from surgical_planning.segmentation.shapes.statistics import Quality, principal_components
from surgical_planning.segmentation.shapes.template import template_of

MOST_SHAPES = 50
LEAST_DICE = 0.7
_LEAST_SEEN = 0.8  # of a shape that the scan cuts off; the template stands in for the rest
_MOST_IMAGES = 8


@dataclass(frozen=True, eq=False)
class Specimen:
    """One person's structure, the image that it was drawn in, and any scans of it."""

    mask: Field
    scanned: Grid
    images: Sequence[Field] = ()

    def mirrored(self) -> Specimen:
        scanned = Field(np.empty(0), self.scanned).mirrored().grid
        return Specimen(self.mask.mirrored(), scanned, [image.mirrored() for image in self.images])

    @property
    def is_whole(self) -> bool:
        return bool(self.scanned.holds(self.mask.grid.corners(), 0.5).all())

    @property
    def volume(self) -> float:
        return np.count_nonzero(self.mask.values) * voxel_volume(self.mask.grid)


def build_shape(
    specimens: Sequence[Specimen], voxel: float, either_side: bool, progress: Progress
) -> tuple[ShapeModel, Quality] | None:
    """None if one closed surface cannot stand for these labels.

    With `either_side`, a specimen is mirrored if it then fits better, as a left ear among right.
    """
    specimens = sorted(specimens, key=lambda specimen: not specimen.is_whole)[:MOST_SHAPES]
    templates = (template_of(specimen.mask, voxel) for specimen in _most_typical(specimens)[:3])
    if (template := next(filter(None, templates), None)) is None:
        return None
    shapes, overlaps, views = [], [], list[tuple[Field, Array, Array, Array]]()
    for number, specimen in enumerate(specimens):
        progress(number / len(specimens), "Registering")
        if (fit := registered(template, specimen, either_side)) is None:
            continue
        seen = specimen.scanned.holds(fit.vertices, 1)
        overlaps.append(dice(filled(fit.mesh, specimen.scanned), specimen.mask))
        if overlaps[-1] >= LEAST_DICE:
            views += [
                (image, fit.vertices, fit.normals, seen) for image in specimen.images[:_MOST_IMAGES]
            ]
            if seen.mean() >= _LEAST_SEEN:
                shapes.append(fit.vertices * (1 if fit.shape is template else MIRROR))
    if not shapes or np.median(overlaps) < LEAST_DICE:
        return None
    model, quality = principal_components(template, np.array(shapes), float(np.median(overlaps)))
    if views:
        model = replace(
            model, appearance=learn_appearance(model.mean, views, np.random.default_rng(0))
        )
    return model, quality


def _most_typical(specimens: Sequence[Specimen]) -> list[Specimen]:
    """Whole ones of middling size first; then those of which the scan shows most."""
    whole = [specimen for specimen in specimens if specimen.is_whole]
    rest = sorted((s for s in specimens if not s.is_whole), key=lambda s: -s.volume)
    if not whole:
        return rest
    sizes = np.log([[s.volume, *np.ptp(s.mask.grid.corners(), axis=0)] for s in whole])
    # Of an even number, the larger: a small shape may lack a part.
    oddness = np.abs(sizes - np.percentile(sizes, 60, axis=0)).sum(axis=1)
    return [whole[number] for number in np.argsort(oddness)] + rest


def registered(template: ShapeModel, specimen: Specimen, either_side: bool) -> Fit | None:
    if (evidence := Evidence.of(specimen.mask, specimen.scanned, template)) is None:
        return None
    start = placed([template, template.mirrored] if either_side else [template], evidence)
    return to_evidence(start, evidence).fit
