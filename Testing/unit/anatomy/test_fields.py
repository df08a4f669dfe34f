import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from surgical_planning.anatomy.fields import Field, united
from surgical_planning.anatomy.isosurface import filled, isosurface
from surgical_planning.anatomy.model import Grid
from surgical_planning.anatomy.overlap import largest_piece, overlap


def a_grid(rng, shape=(9, 8, 7), oblique=True):
    axes = np.eye(3)[rng.permutation(3)] * rng.choice([-1, 1], 3) * rng.uniform(0.5, 2, 3)
    ijk_to_ras = np.eye(4)
    ijk_to_ras[:3, :3] = Rotation.random(rng=rng).as_matrix() @ axes if oblique else axes
    ijk_to_ras[:3, 3] = -ijk_to_ras[:3, :3] @ shape / 2
    return Grid(shape, ijk_to_ras)


def centres(grid):
    return grid.to_ras(np.moveaxis(np.indices(grid.shape[::-1])[::-1], 0, -1))


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("outside", [None, -3.0])
def test_resampling_agrees_with_sampling_each_point(seed, outside):
    rng = np.random.default_rng(seed)
    field, grid = (
        Field(rng.random((7, 8, 9)), a_grid(rng, oblique=seed % 2)),
        a_grid(rng, oblique=False),
    )
    assert field.on(grid, outside) == pytest.approx(field.at(centres(grid), outside), abs=1e-5)


@pytest.mark.parametrize("seed", range(6))
def test_turning_a_field_upright_moves_no_voxel(seed):
    rng = np.random.default_rng(seed)
    field = Field(rng.random((7, 8, 9)), a_grid(rng))
    upright = field.upright()
    assert (upright.grid.ijk_to_ras.diagonal() > 0).all()
    assert upright.at(centres(field.grid), None) == pytest.approx(field.values, abs=1e-5)


@pytest.mark.parametrize("seed", range(6))
def test_a_surface_faces_outwards_and_holds_just_its_voxels(seed):
    rng = np.random.default_rng(seed)
    mask = Field(rng.random((7, 8, 9)) > 0.5, a_grid(rng))
    surface = isosurface(mask)
    assert np.linalg.det(surface.vertices[surface.triangles]).sum() > 0
    assert np.array_equal(filled(surface, mask.grid).within(mask.grid), mask.values)


def test_overlap_is_measured_as_monai_measures_it():
    torch, metrics = pytest.importorskip("torch"), pytest.importorskip("monai.metrics")

    grid = Grid((30, 26, 22), np.diag([1.0, 1.5, 2.5, 1]))
    a, b = (
        np.linalg.norm((centres(grid) - c) / r, axis=-1) < 1
        for c, r in [(18, 11), (21, (9, 12, 15))]
    )
    a[1, 1, 1] = True
    ours, tensors = (
        overlap(Field(a, grid).tight(), Field(b, grid).tight()),
        [torch.tensor(x)[None, None] for x in (a, b)],
    )
    assert ours.dice == pytest.approx(2 * (a & b).sum() / (a.sum() + b.sum()))
    for percentile, distance in ((None, ours.hausdorff), (95, ours.hd95)):
        theirs = metrics.compute_hausdorff_distance(
            *tensors, percentile=percentile, spacing=[2.5, 1.5, 1.0]
        )
        assert distance == pytest.approx(theirs.item(), abs=1e-4)
    assert ours.pieces == 2
    assert (
        united([largest_piece(Field(a, grid).tight()), Field(b, grid).tight()]).values.sum()
        == (a | b).sum() - 1
    )
