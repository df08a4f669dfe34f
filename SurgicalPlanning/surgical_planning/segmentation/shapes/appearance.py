"""What the scan looks like across a structure's surface: k nearest neighbours among profiles."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.cluster.vq import kmeans2

from surgical_planning.anatomy.fields import Field
from surgical_planning.arrays import Array, Floats

_REGIONS = 24
_SAMPLES = np.arange(-3, 4)  # steps along the normal
_SHIFTS = np.arange(-4, 5)
_ON, _OFF = 80, 160  # profiles kept in each region
_NEIGHBOURS = 12


@dataclass(frozen=True, eq=False)
class Appearance:
    """Nearby landmarks share a `region`. Its `profiles` [region, profile, sample] are first those
    centred on the surface and then those beside it, with samples `step` mm apart."""

    region: Array
    profiles: Array
    step: float

    def likeliest(
        self, image: Field, points: Floats, normals: Floats, spread: Floats
    ) -> tuple[Floats, Floats]:
        """How far along its normal the surface lies from each point, and how sure that is, to 1.

        Beforehand it is taken to lie at the point, give or take `spread` mm.
        """
        reach = np.arange(_SHIFTS[0] + _SAMPLES[0], _SHIFTS[-1] + _SAMPLES[-1] + 1)
        lines = _sampled(image, points, normals, reach * self.step)
        candidates = np.lib.stride_tricks.sliding_window_view(lines, len(_SAMPLES), axis=1)
        on_surface = np.empty(candidates.shape[:2])
        for region, known in enumerate(self.profiles.astype(np.float32)):
            here = self.region == region
            distances = (known**2).sum(axis=1) - 2 * candidates[here].reshape(
                -1, len(_SAMPLES)
            ) @ known.T
            limit = np.partition(distances, _NEIGHBOURS - 1, axis=1)[:, _NEIGHBOURS - 1, None]
            near = distances <= limit
            votes = (near[:, :_ON].sum(axis=1) + 0.5) / (near.sum(axis=1) + 1.5)
            on_surface[here] = votes.reshape(-1, len(_SHIFTS))
        shifts = _SHIFTS * self.step
        chances = on_surface**2 * np.exp(-0.5 * (shifts / spread[:, None]) ** 2)
        chances /= chances.sum(axis=1, keepdims=True)
        return chances @ shifts, (chances * on_surface).sum(axis=1)


def learn_appearance(
    mean: Floats, views: list[tuple[Field, Floats, Floats, Array]], rng: np.random.Generator
) -> Appearance:
    """Each view is an image, the landmarks in it, their normals, and which of them were seen."""
    step = 0.6 * float(views[0][0].grid.spacing.prod() ** (1 / 3))
    centres = mean[rng.choice(len(mean), _REGIONS, replace=False)]
    region = kmeans2(mean, centres, minit="matrix")[1]
    on, off, regions = [], [], []
    for image, points, normals, seen in views:
        shifts = rng.choice(_SHIFTS[_SHIFTS != 0], (seen.sum(), 1))
        on.append(_sampled(image, points[seen], normals[seen], _SAMPLES * step))
        off.append(_sampled(image, points[seen], normals[seen], (_SAMPLES + shifts) * step))
        regions.append(region[seen])
    profiles, owners = [], np.concatenate(regions)
    all_on, all_off = np.vstack(on), np.vstack(off)
    for number in range(_REGIONS):
        rows = np.flatnonzero((owners == number) | (number not in owners))
        profiles.append(np.vstack([all_on[rng.choice(rows, _ON)], all_off[rng.choice(rows, _OFF)]]))
    return Appearance(region.astype(np.uint8), np.rint(profiles).astype(np.int8), step)


def _sampled(image: Field, points: Floats, normals: Floats, offsets: Array) -> Array:
    """Within int8. Soft tissue's contrasts are stretched, lest bone and air drown them."""
    hounsfield = image.at(points[:, None] + offsets[..., None] * normals[:, None], None)
    return 30 * np.tanh((hounsfield - 30) / 150) + hounsfield / 32
