"""One slice through an anatomy, laid out for SVG."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np

from surgical_planning.anatomy.model import Grid, Layer, Mesh, Voxels
from surgical_planning.arrays import Array
from surgical_planning.report.cuts import PIXELS, cells_on, core_of, labels_on, outline_on
from surgical_planning.report.plane import Plane
from surgical_planning.report.png import png_address

_MOST_PAINTED = 120  # each takes two of a picture's 256 colours
_NOTHING: tuple[int, ...] = 0, 0, 0, 0
_UNSCANNED: tuple[int, ...] = 120, 90, 60, 170


class Style(NamedTuple):
    """The opacity of a section and of its outline, to 255, and the outline's width in pixels.

    Its `shade` darkens an outline, without which pale bone would vanish on paper.
    """

    fill: int
    edge: int
    width: int
    shade: float = 1.0


@dataclass(frozen=True, eq=False)
class Shown:
    """Something to cut. Of those that overlap, the later covers the earlier."""

    label: str
    parts: tuple[Voxels | Mesh, ...]
    colour: str
    style: Style


@dataclass(frozen=True)
class Section:
    """Voxels as one `picture`, meshes as `outlines`, and what is `seen` in either."""

    picture: str
    outlines: list[tuple[Shown, str]]
    seen: list[Shown]
    leaves_the_image: bool


def section(plane: Plane, things: Sequence[Shown], image: Grid | None) -> Section:
    @cache
    def cut(layer: Layer) -> Mapping[int, Array]:
        if not plane.may_cut(layer.grid.corners()):
            return {}
        labels = labels_on(plane, layer)
        return {int(v): labels == v for v in np.flatnonzero(np.bincount(labels.ravel()))}

    masks, outlines = [], []
    for thing in things:
        own = [cut(p.layer).get(p.value) for p in thing.parts if isinstance(p, Voxels)]
        if found := [mask for mask in own if mask is not None]:
            masks.append((thing, np.logical_or.reduce(found)))
        if path := "".join(outline_on(plane, p) for p in thing.parts if isinstance(p, Mesh)):
            outlines.append((thing, path))
    masks = masks[-_MOST_PAINTED:]
    indices, palette = np.zeros((PIXELS, PIXELS), np.uint8), [_NOTHING, _UNSCANNED]
    if image and not image.contains(plane.corners()):
        indices[~cells_on(plane, image)[1]] = 1
    leaves_the_image, edges = bool(indices.any()), np.zeros_like(indices)
    for thing, mask in masks:
        colour, style = tuple(bytes.fromhex(thing.colour[1:])), thing.style
        indices[mask] = len(palette)
        edges[mask & ~core_of(mask, style.width)] = len(palette) + 1
        palette += [(*colour, style.fill), (*(int(style.shade * c) for c in colour), style.edge)]
    picture = png_address(np.where(edges, edges, indices), np.array(palette))
    seen = [thing for thing, _ in (*masks, *outlines)]
    return Section(picture, outlines, seen, leaves_the_image)
