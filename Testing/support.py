"""Small worlds with known answers, and judges that share no code with the package."""

import importlib.util
import sys

import numpy as np

import surgical_planning as sp
from surgical_planning.anatomy.model import Anatomy, Grid, Layer, Mesh, Structure, Voxels

SPACING = 0.5
SHAPE = (80, 48, 48)


def voxel_anatomy(masks, ijk_to_ras):
    """From masks indexed [i, j, k], one layer each."""
    grid = Grid(next(iter(masks.values())).shape, np.array(ijk_to_ras, dtype=float))
    layers = {name: Layer(mask.T.astype(np.uint8), grid) for name, mask in masks.items()}
    return Anatomy.of([Structure(n, (Voxels(layer, 1),)) for n, layer in layers.items()], grid)


def room(**shapes):
    """A box of 40 × 24 × 24 mm about the x axis, from x = 0, with structures f(x, y, z)."""
    ijk_to_ras = np.diag([SPACING, SPACING, SPACING, 1.0])
    ijk_to_ras[:3, 3] = np.array([0, -12, -12]) + SPACING / 2
    x, y, z = np.indices(SHAPE) * SPACING + ijk_to_ras[:3, 3, None, None, None]
    return voxel_anatomy({name: inside(x, y, z) for name, inside in shapes.items()}, ijk_to_ras)


def block(x0, x1, y0=-99, y1=99, z0=-99, z1=99):
    return lambda x, y, z: (x > x0) & (x < x1) & (y > y0) & (y < y1) & (z > z0) & (z < z1)


def wall_with_slit(y0, y1):
    return lambda x, y, z: block(19, 21)(x, y, z) & ~((y > y0) & (y < y1))


def box_mesh(low, high):
    corners = np.indices((2, 2, 2)).reshape(3, 8).T
    quads = [(0, 1, 3, 2), (4, 6, 7, 5), (0, 4, 5, 1), (2, 3, 7, 6), (0, 2, 6, 4), (1, 5, 7, 3)]
    triangles = [t for a, b, c, d in quads for t in ((a, b, c), (a, c, d))]
    return Mesh(np.where(corners, high, low).astype(float), np.array(triangles))


def end(position, direction=(1, 0, 0), **tolerances):
    return {"poses": [{"position": position, "direction": direction}], **tolerances}


def across_the_room(anatomy, *, margin=0.5, start=None, goal=None, instrument=None, **fields):
    """From (2, 0, 0) to (38, 0, 0), past every structure."""
    fields.setdefault("avoid", dict.fromkeys(anatomy.structures, margin))
    return sp.Problem(
        anatomy=anatomy,
        instrument={"radius": 0.5, "max_curvature": 0.1} | (instrument or {}),
        start=start or end((2, 0, 0)),
        goal=goal or end((38, 0, 0)),
        **fields,
    )


def brute_distance(anatomy, name, points):
    """To the nearest of all a structure's cells, on a grid without shear."""
    (part,) = anatomy[name].parts
    grid, cells = part.layer.grid, np.argwhere(part.value == part.layer.labels.T)
    gaps = (np.maximum(np.abs(cells - ijk) - 0.5, 0) * grid.spacing for ijk in grid.to_ijk(points))
    return np.array([np.sqrt((gap**2).sum(axis=1).min()) for gap in gaps])


def dense(curve, step=0.01):
    return curve.at(np.linspace(0, curve.length, int(curve.length / step) + 2))[0]


def curvatures(points):
    """Of the circle through each three points in a row."""
    a, b = points[1:-1] - points[:-2], points[2:] - points[1:-1]
    sides = np.prod([np.linalg.norm(side, axis=1) for side in (a, b, a + b)], axis=0)
    return 2 * np.linalg.norm(np.cross(a, b), axis=1) / sides


def load_tool(shared, name):
    if name not in sys.modules:
        spec = importlib.util.spec_from_file_location(name, shared / "tools" / f"{name}.py")
        sys.modules[name] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(sys.modules[name])
    return sys.modules[name]
