"""A fitted shape as voxels, with all that it must not lose of the evidence."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import ndimage
from scipy.sparse import csgraph
from scipy.spatial import cKDTree

from surgical_planning.anatomy.fields import (
    Field,
    box_round,
    grid_of,
    regridded,
    united,
    voxel_volume,
)
from surgical_planning.anatomy.isosurface import filled, isosurface
from surgical_planning.anatomy.model import Grid, Mesh
from surgical_planning.anatomy.overlap import pieces_of
from surgical_planning.arrays import Floats
from surgical_planning.segmentation.shapes.energy import Fit

LIKELY = 0.5001  # not a half, which rounding would put on either side
SURE = 0.9
_MESH_VOXELS = 6_000_000


@dataclass(frozen=True, eq=False)
class Kept:
    """Evidence outside the fitted shape. `sure` are points in it of which there is no doubt."""

    mask: Field
    sure: Floats
    attached: bool


def volume_of(mask: Field | None) -> float:
    return 0.0 if mask is None else np.count_nonzero(mask.values) * voxel_volume(mask.grid)


def pieces_on(belief: Field, grid: Grid, level: float = LIKELY) -> Iterator[Field]:
    """On `grid`, the belief round each piece that reaches `level`. Far islands thus cost little."""
    numbers, _ = pieces_of(belief.values >= LIKELY)
    for number, box in enumerate(ndimage.find_objects(numbers), 1):
        if belief.values[box][numbers[box] == number].max() >= level:
            wider = tuple(
                slice(max(s.start - 2, 0), min(s.stop + 2, n))
                for s, n in zip(box, numbers.shape, strict=True)
            )
            own = np.where(
                (numbers[wider] == number) | (numbers[wider] == 0), belief.values[wider], False
            )
            yield Field(own, grid_of(belief.grid, wider)).resampled(grid)


def likely(belief: Field, grid: Grid, level: float = LIKELY) -> Field | None:
    """The pieces that somewhere reach `level`, as one mask on `grid`."""
    masks = [Field(piece.values >= LIKELY, piece.grid) for piece in pieces_on(belief, grid, level)]
    masks = [mask for mask in masks if mask.values.any()]
    return united(masks).tight() if masks else None


def body_of(fit: Fit, grid: Grid) -> Field:
    """Where the shape is thinner than a voxel, a thread of voxels along it keeps it whole."""
    body = filled(fit.mesh, grid)
    numbers, count = pieces_of(body.values)
    if count < 2:
        return body
    graph = fit.shape.net.among(grid.holds(fit.vertices))
    landmarks = cKDTree(body.grid.to_ijk(fit.vertices)[:, ::-1])
    sizes = np.bincount(numbers[body.values])
    main = np.argwhere(numbers == sizes.argmax())
    to_main = cKDTree(main).query(landmarks.data, distance_upper_bound=1.5)[1]
    sources = np.flatnonzero(to_main < len(main))
    if not len(sources):
        return body
    steps, previous, _ = csgraph.dijkstra(
        graph, indices=sources, return_predecessors=True, min_only=True
    )
    for number, box in enumerate(ndimage.find_objects(numbers), 1):
        voxels = np.argwhere(numbers[box] == number) + [span.start for span in box]
        if number == sizes.argmax():
            continue
        distances, nearest = landmarks.query(voxels)
        best = np.argmin(distances + steps[nearest])
        path = [nearest[best]]
        while previous[path[-1]] >= 0:
            path.append(previous[path[-1]])
        if np.isfinite(steps[path[0]]):  # or else they join only outside the scan
            _thread(body, np.vstack([voxels[best], landmarks.data[path], main[to_main[path[-1]]]]))
    return body


def _thread(body: Field, corners: Floats) -> None:
    longest = np.abs(np.diff(corners, axis=0)).max()
    line = np.linspace(corners[:-1], corners[1:], int(longest) + 2).reshape(-1, 3)
    body.values[
        tuple(np.clip(np.rint(line), 0, np.subtract(body.values.shape, 1)).astype(int).T)
    ] = True


def kept_beside(body: Field, belief: Field, grid: Grid) -> list[Kept]:
    """Whatever lies outside the body and hangs together with a voxel that is sure."""
    kept = []
    for piece in pieces_on(belief, grid, SURE):
        inside, taken = piece.values >= LIKELY, body.within(piece.grid)
        outside = inside & ~taken
        sure = outside & (piece.values >= SURE)
        if sure.any():
            numbers, count = pieces_of(outside)
            wanted = np.zeros(count + 1, bool)
            wanted[numbers[sure]] = True
            points = piece.grid.to_ras(np.argwhere(sure)[:, ::-1])
            kept.append(
                Kept(Field(wanted[numbers], piece.grid), points, bool((inside & taken).any()))
            )
    return kept


def surface_of(mask: Field, fit: Fit | None, kept: list[Field], scanned: Grid) -> Mesh:
    """The fitted surface, cut at the edge of the scan and joined with the parts that were kept."""
    if fit is None:
        return isosurface(mask, smooth=True)
    finest = (np.prod(mask.grid.spacing * mask.grid.shape) / _MESH_VOXELS) ** (1 / 3)
    splits = np.ceil(scanned.spacing / max(fit.shape.edge / 3, finest)).astype(int)
    fine = regridded(scanned, 1 / splits, (splits * scanned.shape).tolist())
    parts = [filled(fit.mesh, fine)]
    for part in kept:
        grown = Field(
            ndimage.binary_dilation(part.values, np.ones((3, 3, 3))) & mask.within(part.grid),
            part.grid,
        )
        grid = grid_of(fine, box_round(fine, part.grid.corners()))
        parts.append(Field(grown.on(grid) >= 0.2, grid))
    solid = united(parts)
    numbers, _ = ndimage.label(ndimage.binary_fill_holes(solid.values))
    sizes = np.bincount(numbers.ravel())
    real = (sizes >= min(2 * splits.prod(), sizes[1:].max())) & (np.arange(len(sizes)) > 0)
    return isosurface(Field(real[numbers], solid.grid), smooth=True)
