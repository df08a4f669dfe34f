import math

import numpy as np
import pytest
from scipy.linalg import expm
from scipy.spatial import KDTree

from support import curvatures, dense
from surgical_planning.compiled import kernel
from surgical_planning.errors import InputError
from surgical_planning.geometry import corners
from surgical_planning.geometry.biarcs import as_arcs
from surgical_planning.geometry.bspline import Spline, polygon_along
from surgical_planning.geometry.curve import Curve, worst_joints
from surgical_planning.geometry.se3 import commands


def a_helix(radius=12.0, pitch=2.0, spans=40):
    t = np.linspace(0, 9, 4000)
    points = np.column_stack([radius * np.cos(t), radius * np.sin(t), pitch * t]) + 700
    return Spline.of(polygon_along(points, spans))


def test_a_parabola_has_its_analytic_length_curvature_and_turn():
    parabola = Curve.beziers([[(-1, 1, 0), (-1 / 3, -1 / 3, 0), (1 / 3, -1 / 3, 0), (1, 1, 0)]])
    assert parabola.length == pytest.approx(math.sqrt(5) + math.asinh(2) / 2, rel=1e-6)
    assert 2 <= parabola.max_curvature <= 2.001
    assert parabola.turn == pytest.approx(2 * math.atan(2))


@pytest.mark.parametrize("seed", range(20))
def test_the_curvature_bound_is_tight_and_never_too_low(seed):
    rng = np.random.default_rng(seed)
    curve = Curve.beziers([np.outer(range(4), (3, 0, 0)) + rng.normal(size=(4, 3))])
    sampled = curvatures(curve.at_parameters(np.linspace(0, 1, 20_001))[0]).max()
    assert sampled * (1 - 1e-5) <= curve.max_curvature <= sampled * 1.005


def test_points_are_evenly_spaced_and_their_chords_hug_the_curve():
    tight = a_helix(radius=1.0, pitch=0.1)
    points = tight.points()
    steps = np.linalg.norm(np.diff(points, axis=0), axis=1)
    assert steps.max() <= 0.25
    assert np.ptp(steps) < 1e-4
    assert KDTree(dense(tight, 1e-4)).query((points[1:] + points[:-1]) / 2)[0].max() <= 0.00101


def test_a_b_spline_holds_a_constant_curvature():
    assert curvatures(a_helix().points())[40:-40] == pytest.approx(12 / 148, rel=0.01)
    assert max(worst_joints(a_helix().pieces)) < 1e-9


def test_a_curve_is_the_same_after_its_json():
    for curve in (a_helix(), as_arcs(a_helix(), 0.1, 0.004)):
        assert np.array_equal(Curve.from_json(curve.to_json()).points(), curve.points())


@kernel
def join(p, d, q, e, curvature, arcs):
    return corners.join(p, d, q, e, curvature, arcs, 0.1)


@pytest.mark.parametrize("arcs", [True, False])
def test_two_poses_are_joined_at_the_curvature_limit(arcs):
    rng, joined = np.random.default_rng(0), 0
    for _ in range(50):
        p, q = rng.normal(size=(2, 3)) * 5 + [(0, 0, 0), (60, 0, 0)]
        d, e = (v / np.linalg.norm(v) for v in rng.normal(size=(2, 3)) * 0.4 + (1, 0, 0))
        found, first, last = join(*map(tuple, (p, d, q, e)), 0.1, arcs)
        if found:
            joined += 1
            rows = [(*p, 0), (*(p + first * d), first), (*(q - last * e), last), (*q, 0)]
            curve = corners.rounded(np.array(rows), arcs=arcs)
            positions, tangents = curve.at([0, curve.length])
            assert np.allclose([*positions, *tangents], [p, q, d, e])
            assert 0.098 < curvatures(dense(curve)).max() <= 0.1
            assert max(worst_joints(curve.pieces)[: 2 if arcs else 3]) < 1e-7
    assert joined > 35


def test_a_planar_dubins_path_has_its_known_length():
    radius, ahead = 10.0, 40.0  # a quarter turn, a line and a quarter turn back
    p, q, d = (0.0, 0.0, 0.0), (2 * radius, ahead + 2 * radius, 0.0), (1.0, 0.0, 0.0)
    found, first, last = join(p, d, q, d, 1 / radius, True)
    rows = [(*p, 0), (first, 0, 0, first), (q[0] - last, q[1], 0, last), (*q, 0)]
    assert found
    length = corners.rounded(np.array(rows), arcs=True).length
    assert length == pytest.approx(math.pi * radius + ahead, rel=1e-3)


@pytest.mark.parametrize("tolerance", [0.004, 0.0002])
def test_arcs_follow_their_spline_within_its_limit(tolerance):
    spline = a_helix()
    arcs = as_arcs(spline, spline.max_curvature * 1.001, tolerance)
    assert KDTree(dense(spline, 2e-4)).query(arcs.points())[0].max() < 1.2 * tolerance + 1e-4
    assert arcs.max_curvature <= spline.max_curvature * 1.001
    assert max(worst_joints(arcs.pieces)[:2]) < 1e-9
    assert np.allclose(arcs.at([0, 1e9]), spline.at([0, 1e9]))


def hat(twist):
    (x, y, z), matrix = twist[3:], np.zeros((4, 4))
    matrix[:3] = np.column_stack([[[0, -z, y], [z, 0, -x], [-y, x, 0]], twist[:3]])
    return matrix


def test_integrating_the_twists_reproduces_the_curve_to_a_micron():
    zigzag = [(0, 0, 0, 0), (20, 0, 0, 6), (40, 9, 0, 5), (50, 9, 20, 4), (80, 9, 20, 0)]
    for curve in (
        as_arcs(a_helix(), 0.1, 0.004),
        corners.rounded(np.array(zigzag, dtype=float), arcs=True),
        Curve.polyline([(1, 2, 3), (4, 6, 9)]),
    ):
        driven = commands(curve)
        pose, along = driven.poses[0], 0.0
        assert np.linalg.det(pose) == pytest.approx(1)
        for (roll, push), expected in zip(driven.twists, driven.poses[1:], strict=True):
            midway = pose @ expm(hat(roll)) @ expm(hat(push / 2))
            assert math.dist(midway[:3, 3], curve.at(along + push[2] / 2)[0][0]) < 1e-6
            pose, along = midway @ expm(hat(push / 2)), along + push[2]
            assert np.abs(pose - expected).max() < 1e-6


def test_a_spline_has_no_commands():
    with pytest.raises(InputError, match="arcs"):
        commands(a_helix())
