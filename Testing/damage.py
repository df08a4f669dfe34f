"""Faults of the kind that networks make, and hints of the kind that users give."""

import numpy as np
from scipy import ndimage
from scipy.spatial import cKDTree

import surgical_planning as sp
from surgical_planning.anatomy.fields import Field
from surgical_planning.anatomy.packing import masks_of, structure_of


def along_its_length(mask):
    """The voxels [k, j, i], their places, and how far each lies along the principal axis."""
    voxels = np.argwhere(mask.values)
    points = mask.grid.to_ras(voxels[:, ::-1])
    return voxels, points, points @ np.linalg.eigh(np.cov(points.T))[1][:, -1]


def damaged(anatomy, rng, islands=3):
    """Each structure without the middle fifth of its voxels, and with cubes of 3³ near it."""
    structures = []
    for name, mask in masks_of(anatomy).items():
        mask = Field(mask.within(anatomy.grid), anatomy.grid)
        voxels, _, along = along_its_length(mask)
        low, high = np.percentile(along, (40, 60))
        mask.values[tuple(voxels[(along >= low) & (along <= high)].T)] = False
        places = rng.choice(voxels, 200) + rng.integers(-20, 21, (200, 3))
        clear = cKDTree(voxels).query(places)[0] > 6
        for k, j, i in np.clip(places[clear][:islands], 0, np.subtract(mask.values.shape, 3)):
            mask.values[k : k + 3, j : j + 3, i : i + 3] = True
        structures.append(structure_of(name, mask))
    return sp.Anatomy.of(structures, anatomy.grid)


def hints_for(mask):
    """Its box; and its ends and middle, as far apart as they lie within it."""
    voxels, points, along = along_its_length(mask)
    first = along.argmax()
    steps = []
    for _ in range(3):
        steps.append(_steps_from(mask.values, voxels[first])[tuple(voxels.T)])
        first = steps[-1].argmax()
    middle = np.abs(steps[1] - steps[2] + 1e3 * (steps[1] < 0)) <= 1
    three = [
        points[chosen].mean(axis=0).tolist()
        for chosen in (np.isin(steps[1], (0, 1)), middle, np.isin(steps[2], (0, 1)))
    ]
    corners = mask.tight().grid.corners()
    return {
        "box": sp.Hint(box=[corners.min(0).tolist(), corners.max(0).tolist()]),
        "points": sp.Hint(points=three),
    }


def _steps_from(inside, voxel):
    steps = np.full(inside.shape, -1)
    steps[tuple(voxel)] = count = 0
    while (front := ndimage.maximum_filter(steps == count, 3) & inside & (steps < 0)).any():
        count += 1
        steps[front] = count
    return steps
