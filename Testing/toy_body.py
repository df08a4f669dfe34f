"""A body that a network learns in seconds: a bent vessel, a ring and a gland on each side."""

import numpy as np

import surgical_planning as sp
from support import voxel_anatomy

HOUNSFIELD = {"vessel": 300, "ring": 1000, "gland_left": -250, "gland_right": -250}


def toy_body(seed, spacing=2.0, height=80):
    rng = np.random.default_rng(seed)
    ijk_to_ras = np.diag([spacing, spacing, spacing, 1.0])
    ijk_to_ras[:3, 3] = np.array([-40, -40, -40]) + spacing / 2
    shape = (np.array([80, 80, height]) / spacing).astype(int)
    x, y, z = np.indices(shape) * spacing + ijk_to_ras[:3, 3, None, None, None]
    bend, radius, size = rng.uniform(6, 12), rng.uniform(13, 16), rng.uniform(7, 9)
    masks = {
        "vessel": (np.hypot(x, y + 24 - bend * np.cos(z / 16)) < rng.uniform(4.5, 5.5))
        & (abs(z) < 32),
        "ring": np.hypot(np.hypot(x, z) - radius, y - 20) < 4.5,
        "gland_left": np.hypot(np.hypot(x + 24, y + 2), z / 1.6) < size,
        "gland_right": np.hypot(np.hypot(x - 24, y + 2), z / 1.6) < size,
    }
    values = np.where(np.hypot(x, y) < 38, 40.0, -1000) + rng.normal(0, 12, x.shape)
    for name, mask in masks.items():
        values[mask] += HOUNSFIELD[name]
    anatomy = voxel_anatomy(masks, ijk_to_ras)
    return sp.Scan(values.T.astype(np.int16), anatomy.grid), anatomy


def write_cases(folder, count):
    for seed in range(count):
        scan, anatomy = toy_body(seed)
        sp.write_scan(scan, folder / f"case {seed}_ct.nrrd")
        sp.write_segmentation(anatomy, folder / f"case {seed}.seg.nrrd")
    return folder
