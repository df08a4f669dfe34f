import numpy as np
import pytest

import surgical_planning as sp


def seen(x, y, visible=True):
    return [sp.Detection("probe", 1.0, True, (sp.Joint("tip", x, y, float(visible), visible),))]


def filtered(points):
    steady = sp.TemporalFilter()
    return np.array([((j := steady(seen(*point))[0].joint("tip")).x, j.y) for point in points])


def test_jitter_is_damped():
    points = np.random.default_rng(0).normal(100, 1, (500, 2))
    assert filtered(points).std() < 0.5 * points.std()


def test_a_cut_is_followed_in_its_first_frame():
    assert filtered([(100, 100)] * 10 + [(280, 90)])[-1] == pytest.approx([280, 90])


@pytest.mark.parametrize("speed", [0.3, 1, 3, 10])
def test_no_joint_lags_by_more_than_two_pixels(speed):
    points = np.random.default_rng(0).normal(speed, speed, (300, 2)).cumsum(0)
    assert np.linalg.norm(filtered(points) - points, axis=1).max() <= 2 + 1e-9


def test_a_lost_joint_is_neither_held_nor_remembered():
    steady = sp.TemporalFilter()
    steady(seen(100, 100))
    assert list(steady(seen(101, 100, visible=False))) == seen(101, 100, visible=False)
    assert list(steady(seen(102, 100))) == seen(102, 100)
