"""Three-vectors as tuples, which kernels keep in registers."""

from __future__ import annotations

import math

import numpy as np

from surgical_planning.arrays import Array
from surgical_planning.compiled import helper

Vec = tuple[float, float, float]
ZERO = (0.0, 0.0, 0.0)


def as_vec(values: Array | Vec) -> Vec:
    return float(values[0]), float(values[1]), float(values[2])


@helper
def row(array: Array, i: int) -> Vec:
    return array[i, 0], array[i, 1], array[i, 2]


@helper
def put(array: Array, i: int, v: Vec) -> None:
    array[i, 0], array[i, 1], array[i, 2] = v


@helper
def add(a: Vec, b: Vec) -> Vec:
    return a[0] + b[0], a[1] + b[1], a[2] + b[2]


@helper
def sub(a: Vec, b: Vec) -> Vec:
    return a[0] - b[0], a[1] - b[1], a[2] - b[2]


@helper
def scale(a: Vec, s: float) -> Vec:
    return a[0] * s, a[1] * s, a[2] * s


@helper
def advance(p: Vec, direction: Vec, s: float) -> Vec:
    return p[0] + direction[0] * s, p[1] + direction[1] * s, p[2] + direction[2] * s


@helper
def lerp(a: Vec, b: Vec, t: float) -> Vec:
    return advance(a, sub(b, a), t)


@helper
def dot(a: Vec, b: Vec) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@helper
def cross(a: Vec, b: Vec) -> Vec:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@helper
def norm(a: Vec) -> float:
    return math.sqrt(dot(a, a))


@helper
def distance(a: Vec, b: Vec) -> float:
    return norm(sub(a, b))


@helper
def unit(a: Vec) -> Vec:
    """`a` at length 1; zero stays zero."""
    return scale(a, 1.0 / max(norm(a), 1e-300))


@helper
def angle(a: Vec, b: Vec) -> float:
    return math.atan2(norm(cross(a, b)), dot(a, b))


@helper
def across(a: Vec, axis: Vec) -> Vec:
    """The part of `a` at right angles to a unit axis."""
    return advance(a, axis, -dot(a, axis))


@helper
def perpendicular(axis: Vec) -> Vec:
    return unit(cross(axis, (1.0, 0.0, 0.0) if abs(axis[0]) < 0.6 else (0.0, 1.0, 0.0)))


@helper
def into_ball(p: Vec, centre: Vec, radius: float) -> Vec:
    gap = distance(p, centre)
    return p if gap <= radius else lerp(centre, p, radius / gap)


@helper
def into_cone(direction: Vec, axis: Vec, half_angle: float) -> Vec:
    """The unit vector nearest `direction` within a cone about a unit axis."""
    if angle(direction, axis) <= half_angle:
        return unit(direction)
    side = across(direction, axis)
    side = unit(side) if norm(side) > 1e-9 * norm(direction) else perpendicular(axis)
    return advance(scale(axis, math.cos(half_angle)), side, math.sin(half_angle))


@helper
def uniform(state: Array) -> float:
    """The next number in [0, 1) of a SplitMix64 stream, whose state is one uint64."""
    state[0] += np.uint64(0x9E3779B97F4A7C15)
    z = (state[0] ^ (state[0] >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return float((z ^ (z >> np.uint64(31))) >> np.uint64(11)) / 2.0**53


@helper
def in_unit_ball(state: Array) -> Vec:
    while True:
        v = (2 * uniform(state) - 1, 2 * uniform(state) - 1, 2 * uniform(state) - 1)
        if dot(v, v) <= 1:
            return v
