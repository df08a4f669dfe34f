"""Normal equations over a control polygon, where a term joins at most four neighbours."""

from __future__ import annotations

import math

import numpy as np

from surgical_planning.arrays import Floats
from surgical_planning.compiled import helper
from surgical_planning.geometry.bspline import Stencil
from surgical_planning.geometry.vectors import Vec, advance, dot

# Row i of a system holds the entries (i, i) to (i, i + BAND - 1), and then its right-hand side.
# BAND spare rows follow the last, so that no loop needs a bound.
BAND = 12


@helper
def add_square(
    system: Floats, first: int, stencil: Stencil, value: Vec, weight: float, axis: Vec, extra: float
) -> None:
    """Add ½ weight (|r|² + extra (r·axis)²), where r is `value` plus the stencil's step."""
    pull = advance(value, axis, extra * dot(value, axis))
    for a in range(4):
        if stencil[a] == 0:
            continue
        for i in range(3):
            line = system[np.uint64(3 * (first + a) + i)]
            line[BAND] -= weight * stencil[a] * pull[i]
            for b in range(a, 4):
                share = weight * stencil[a] * stencil[b]
                line[np.uint64(3 * (b - a))] += share
                for j in range(i if a == b else 0, 3 if extra else 0):
                    line[np.uint64(3 * (b - a) + j - i)] += share * extra * axis[i] * axis[j]


@helper
def add_row(system: Floats, first: int, gradient: Floats, weight: float, force: float) -> None:
    """Add ½ weight (gradient·step)² + force gradient·step; `gradient` is padded with zeros."""
    for i in range(BAND):
        line, share = system[np.uint64(3 * first + i)], weight * gradient[i]
        for j in range(BAND):
            line[j] += share * gradient[np.uint64(i + j)]
        line[BAND] -= force * gradient[i]


@helper
def solve(system: Floats, step: Floats) -> None:
    """Gaussian elimination, which destroys the positive definite system."""
    size = len(system) - BAND
    for i in range(size):
        line = system[i]
        inverse = 1 / line[0] if line[0] > 0 else math.nan
        for j in range(1, BAND):
            below, factor = system[np.uint64(i + j)], line[j] * inverse
            for k in range(BAND - j):
                below[k] -= factor * line[np.uint64(j + k)]
            below[BAND] -= factor * line[BAND]
        line[0] = inverse
    for i in range(size - 1, -1, -1):
        line = system[np.uint64(i)]
        total = line[BAND]
        for j in range(1, BAND):
            total -= line[j] * step[np.uint64(i + j)]
        step[np.uint64(i)] = total * line[0]
