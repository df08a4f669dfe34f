"""A smooth deformation of a box of an image onto itself."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from surgical_planning.anatomy.fields import box_round, grid_of
from surgical_planning.anatomy.model import Grid
from surgical_planning.arrays import Array, Floats

_NODES = 64_000
_MARGIN = 0.15  # of the structures' usual extent: the room in which their motion dies away
_FADE = 3  # nodes
_GENTLE = 0.25  # the steepest slope of one step of a flow, which is far from folding
_FRACTION = 16  # bits of a voxel's fixed-point position
_ROUNDS = 60


@dataclass(frozen=True, eq=False)
class Lattice:
    """`shape` nodes, `steps` voxels apart from the voxel `first` of an image; all along k, j, i."""

    image: Grid
    first: Array
    steps: Array
    shape: tuple[int, ...]

    @classmethod
    def around(cls, points: Floats, image: Grid) -> Lattice:
        margin = _MARGIN * np.ptp(points, axis=0).mean()
        box = box_round(image, np.vstack([points - margin, points + margin]))
        sizes, spacing = np.array(grid_of(image, box).shape[::-1]), image.spacing[::-1]
        apart = (np.prod(sizes * spacing) / _NODES) ** (1 / 3)
        steps = np.maximum(np.rint(apart / spacing), 1).astype(int)
        first = np.array([span.start for span in box])
        return cls(image, first, steps, tuple(((sizes - 1) // steps + 1).tolist()))

    @property
    def spacing(self) -> float:
        return float(np.mean(self.steps * self.image.spacing[::-1]))

    def to_nodes(self, ras: Floats) -> Floats:
        return (self.image.to_ijk(ras)[..., ::-1] - self.first) / self.steps

    def to_ras(self, nodes: Floats) -> Floats:
        return self.image.to_ras((nodes * self.steps + self.first)[..., ::-1])


@dataclass(frozen=True, eq=False)
class Warp:
    """What lies at a node afterwards came from `back` away, in nodes, indexed [axis, k, j, i]."""

    lattice: Lattice
    back: Array

    @classmethod
    def flowing(cls, lattice: Lattice, velocity: Array) -> Warp:
        """By scaling and squaring (Arsigny et al., 2006), so that nothing folds or tears.

        The box's faces stay still, so nothing enters or leaves the image.
        """
        nodes = np.indices(lattice.shape, np.float32)
        last = np.reshape(lattice.shape, (3, 1, 1, 1)).astype(np.float32) - 1
        back = -velocity * np.minimum(np.minimum(nodes, last - nodes) / _FADE, 1).prod(axis=0)
        slope = max(np.abs(np.diff(back, axis=axis)).max(initial=0) for axis in (1, 2, 3))
        squarings = int(np.ceil(np.log2(max(slope / _GENTLE, 1))))
        back /= 2**squarings
        for _ in range(squarings):
            back += _at(back, nodes + back)
        return cls(lattice, np.clip(nodes + back, 0, last) - nodes)

    def moved(self, ras: Floats) -> Floats:
        """Where points go, indexed [point, axis]."""
        origins = self.lattice.to_nodes(ras).T
        places = origins.copy()
        for _ in range(_ROUNDS):
            places += 0.4 * (origins - places - _at(self.back, places))
        return ras + (self.lattice.to_ras(places.T) - self.lattice.to_ras(origins.T))

    def relabelled(self, labels: Array) -> Array:
        """Each voxel takes one old voxel's label, so labels that were apart cannot overlap.

        Slice by slice in whole numbers, which is many times quicker than a general resampler.
        """
        first, steps = self.lattice.first, self.lattice.steps
        along_j, along_i = map(_interpolation, self.lattice.shape[1:], steps[1:])
        sizes = len(along_j), len(along_i)
        rows, columns = map(slice, first[1:], first[1:] + sizes)
        flat = (np.indices((1, *sizes))[:, 0] + first[:, None, None] + 0.5).astype(np.float32)
        scale = steps[:, None, None].astype(np.float32)

        def sources(node: int) -> Array:
            places = flat + along_j @ (self.back[:, node] * scale) @ along_i.T
            places[0] += node * steps[0]
            return (places * 2**_FRACTION).astype(np.int32)

        result, ahead = labels.copy(), sources(0)
        for node in range(self.lattice.shape[0] - 1):
            places, ahead = ahead, sources(node + 1)
            rise = (ahead - places) // int(steps[0])
            for number in range(steps[0]):
                k, j, i = places >> _FRACTION
                voxels = (k * labels.shape[1] + j) * labels.shape[2] + i
                result[first[0] + node * steps[0] + number, rows, columns] = labels.take(voxels)
                places += rise
        return result


def _at(field: Array, places: Array) -> Array:
    return np.array([ndimage.map_coordinates(part, places, order=1) for part in field])


def _interpolation(nodes: int, step: int) -> Array:
    """The weight of each node in each voxel of a row."""
    offsets = np.arange((nodes - 1) * step + 1)[:, None] / step - np.arange(nodes)
    return np.maximum(1 - np.abs(offsets), 0).astype(np.float32)
