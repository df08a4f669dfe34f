"""Small cohorts, in which a segmentation misses a known part of the truth."""

import numpy as np

import surgical_planning as sp
from support import voxel_anatomy

ROUTES = {"count": 2, "length": 40, "room": 8, "margin": 1, "radius": 0.5, "max_curvature": 0.1}


def ball(radius):
    distances = np.linalg.norm(np.indices((64, 64, 64)).T - 31.5, axis=-1)
    return voxel_anatomy({"gland": distances < radius}, np.eye(4))


def write_cohort(folder, count, missed=2.0):
    """Balls of different sizes, each with a result that is `missed` mm too small."""
    lines = ["case,person,labels,result"]
    for number in range(count):
        radius = 7 + number / 4
        sp.write_segmentation(ball(radius), folder / f"true {number}.seg.nrrd")
        sp.write_segmentation(ball(radius - missed), folder / f"found {number}.seg.nrrd")
        lines.append(f"c{number},p{number // 2},true {number}.seg.nrrd,found {number}.seg.nrrd")
    (folder / "cases.csv").write_text("\n".join(lines))
    return folder / "cases.csv"
