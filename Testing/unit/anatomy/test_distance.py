import math

import numpy as np
import pytest
from scipy.optimize import lsq_linear
from scipy.spatial.transform import Rotation

from support import box_mesh, brute_distance, voxel_anatomy
from surgical_planning.anatomy.distance import signed_distances
from surgical_planning.anatomy.model import Anatomy, Mesh, Structure
from surgical_planning.anatomy.solids import packed, solid_of
from surgical_planning.errors import InputError


def signed(anatomy, name, points, cutoff=math.inf):
    points = np.array(points, dtype=float)
    return signed_distances(solid_of(anatomy, name), 0, 1.0, points, cutoff, math.inf)[0]


def an_awkward_grid(rng):
    ijk_to_ras = np.eye(4)
    ijk_to_ras[:3, :3] = Rotation.random(random_state=rng).as_matrix() * rng.uniform(0.3, 2.5, 3)
    ijk_to_ras[:3, 0] *= rng.choice([-1, 1])
    ijk_to_ras[:3, 3] = rng.normal(size=3) * 300
    return ijk_to_ras


@pytest.mark.parametrize("seed", range(12))
def test_distance_to_voxels_is_that_of_brute_force_on_both_sides(seed):
    rng = np.random.default_rng(seed)
    mask = np.pad(rng.random(rng.integers(3, (70, 14, 14))) < rng.choice([0.05, 0.5, 0.97]), 1)
    anatomy = voxel_anatomy({"in": mask, "out": ~mask}, an_awkward_grid(rng))
    within = anatomy.grid.to_ras(rng.uniform(0, np.array(mask.shape) - 1, (150, 3)))
    truth = brute_distance(anatomy, "in", within) - brute_distance(anatomy, "out", within)
    assert signed(anatomy, "in", within) == pytest.approx(truth, abs=1e-9)
    assert signed(anatomy, "in", within, 0.4) == pytest.approx(np.minimum(truth, 0.4), abs=1e-9)
    far = within + rng.normal(size=within.shape) * 80
    assert signed(anatomy, "in", far).clip(0) == pytest.approx(brute_distance(anatomy, "in", far))


@pytest.mark.parametrize("shear", [0.0002, 0.33])
def test_distance_on_a_sheared_grid_is_to_its_slanted_cells(shear):
    rng = np.random.default_rng(1)
    mask, ijk_to_ras = rng.random((6, 5, 6)) < 0.1, an_awkward_grid(rng)
    ijk_to_ras[:3, 2] += shear * (ijk_to_ras[:3, 1] - 0.5 * ijk_to_ras[:3, 0])
    anatomy = voxel_anatomy({"cells": mask}, ijk_to_ras)
    points = anatomy.grid.to_ras(rng.uniform(-8, 14, (25, 3)))
    axes, centres = ijk_to_ras[:3, :3], anatomy.grid.to_ras(np.argwhere(mask))
    truth = [
        min(np.linalg.norm(lsq_linear(axes, p - c, (-0.5, 0.5), "bvls").fun) for c in centres)
        for p in points
    ]
    assert signed(anatomy, "cells", points).clip(0) == pytest.approx(truth, abs=1e-7)


def box_distance(points, low, high):
    gaps = np.maximum(low - points, points - high)
    return np.linalg.norm(gaps.clip(0), axis=1) + gaps.max(axis=1).clip(max=0)


def test_distance_to_a_mesh_is_analytic_even_in_line_with_its_edges_and_vertices():
    low, high = np.array([-2, -2, -2]), np.array([2, 2, 2])
    lattice = np.indices((9, 9, 9)).reshape(3, -1).T - 4.0
    points = np.vstack([lattice, np.random.default_rng(0).uniform(-4, 4, (500, 3))])
    box = box_mesh(low, high)
    turn = Rotation.random(random_state=3)
    turned = Mesh(turn.apply(box.vertices), box.triangles[:, ::-1])
    anatomy = Anatomy.of([Structure("box", (box,)), Structure("turned", (turned,))])
    truth = box_distance(points, low, high)
    assert signed(anatomy, "box", points) == pytest.approx(truth, abs=1e-9)
    assert signed(anatomy, "turned", turn.apply(points)) == pytest.approx(truth, abs=1e-9)


def test_voxels_and_meshes_keep_their_distances_when_packed_together():
    rng = np.random.default_rng(2)
    voxels = voxel_anatomy({n: rng.random((9, 9, 9)) < 0.1 for n in "ab"}, np.eye(4))
    meshes = [Structure(n, (box_mesh((k, k, k), (5, 6, 7)),)) for k, n in enumerate("cd")]
    anatomy = Anatomy.of([*voxels.structures.values(), *meshes])
    points, together = rng.uniform(-3, 12, (99, 3)), packed([solid_of(anatomy, n) for n in "acbd"])
    for index, name in enumerate("acbd"):
        found = signed_distances(together, index, 1.0, points, math.inf, math.inf)[0]
        assert np.array_equal(found, signed(anatomy, name, points))


def test_an_empty_structure_is_an_error():
    with pytest.raises(InputError, match="'nerve' is empty"):
        solid_of(voxel_anatomy({"nerve": np.zeros((3, 3, 3), bool)}, np.eye(4)), "nerve")
