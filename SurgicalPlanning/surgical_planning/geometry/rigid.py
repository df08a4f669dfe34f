"""Fitting one set of points to another."""

from __future__ import annotations

from scipy.spatial.transform import Rotation

from surgical_planning.arrays import Floats


def rigid_motion(source: Floats, target: Floats) -> tuple[Floats, Floats]:
    """The rotation and shift that take points nearest to their partners, in least squares."""
    middle, centre = source.mean(axis=0), target.mean(axis=0)
    rotation = Rotation.align_vectors(target - centre, source - middle)[0].as_matrix()
    return rotation, centre - rotation @ middle
