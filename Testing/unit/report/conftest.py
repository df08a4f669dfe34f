import numpy as np
import pytest

import surgical_planning as sp
from surgical_planning.anatomy.model import Grid, Layer, Structure, Voxels


@pytest.fixture(scope="session")
def a_problem():
    """Along y = 20, z = 30 from x = 12 to x = 38, on a grid whose first axis is flipped.

    The nerve fills x 19.5–24.5, y from 23.5. The skin, which the problem does not list, fills
    x 14.5–16.5. The target fills x from 36.5.
    """
    ijk_to_ras = np.diag([-1.0, 1, 1, 1])
    ijk_to_ras[:3, 3] = 44, 10, 20
    grid = Grid((40, 20, 20), ijk_to_ras)
    x, y, _ = grid.to_ras(np.indices(grid.shape).T).transpose(3, 0, 1, 2)
    masks = [(x >= 20) & (x <= 24) & (y >= 24), (x >= 15) & (x <= 16), x >= 37]
    layer = Layer(np.select(masks, [1, 2, 3]).astype(np.uint8), grid)
    names = ("=nerve", "skin", "target")
    structures = (Structure(name, (Voxels(layer, n),)) for n, name in enumerate(names, 1))
    return sp.Problem(
        anatomy=sp.Anatomy.of(structures, grid),
        instrument=sp.Instrument(radius=0.5, max_curvature=0),
        avoid={"=nerve": 0.4, "target": 0.3},
        start=sp.End(poses=[sp.Pose(position=(12, 20, 30))]),
        goal=sp.End(
            poses=[sp.Pose(position=(38, 20, 30))],
            contact=sp.Contact(structures=["target"], within=3.1),
        ),
        notes=["Ribs waived; r; a; s\n</script><b>Größe"],
    )


@pytest.fixture(scope="session")
def a_plan(a_problem):
    return sp.plan(a_problem, first_only=True)


@pytest.fixture(scope="session")
def a_blocked_plan(a_problem):
    return sp.plan(a_problem.replace(avoid={"=nerve": 4.0}), first_only=True)


@pytest.fixture(scope="session")
def a_bent_plan(a_problem):
    bent = a_problem.replace(
        instrument=sp.Instrument(radius=0.5, max_curvature=0.1, motion="arcs"),
        start=sp.End(poses=[sp.Pose(position=(12, 20, 30), direction=(1, -0.4, 0.1))]),
        goal=sp.End(poses=[sp.Pose(position=(33, 20, 30), direction=(1, 0.1, 0.4))]),
    )
    return sp.plan(bent, first_only=True)
