"""Uniform cubic B-splines: curvature is continuous, and can stay at its limit for any length.

A polygon of m + 3 control points makes m spans, with knots at the parameters 0 to m. A stencil
is four weights on consecutive control points.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from surgical_planning.arrays import Floats
from surgical_planning.compiled import helper, kernel
from surgical_planning.geometry.curve import Curve, Pieces
from surgical_planning.geometry.vectors import Vec, advance, distance, lerp, put, row, scale, sub

Stencil = tuple[float, float, float, float]
POSITION = (1 / 6, 4 / 6, 1 / 6, 0.0)
VELOCITY = (-0.5, 0.0, 0.5, 0.0)
BEND = (1.0, -2.0, 1.0, 0.0)
EDGE = (-1.0, 1.0, 0.0, 0.0)


@helper
def weighted(polygon: Floats, first: int, stencil: Stencil) -> Vec:
    total = scale(row(polygon, first), stencil[0])
    for n in range(1, min(4, len(polygon) - first)):
        total = advance(total, row(polygon, first + n), stencil[n])
    return total


@helper
def stencils_at(spans: int, u: float) -> tuple[int, Stencil, Stencil]:
    """The first control point, and the stencils of position and velocity, at a parameter."""
    first = int(min(u, spans - 1)) if u > 0 else 0  # also where a degenerate spline made u NaN
    t = u - first
    s = 1 - t
    position = (s**3 / 6, 2 / 3 - t * t + t**3 / 2, 2 / 3 - s * s + s**3 / 2, t**3 / 6)
    return first, position, (-s * s / 2, t * (1.5 * t - 2), s * (2 - 1.5 * s), t * t / 2)


@helper
def on_spline(polygon: Floats, u: float) -> tuple[Vec, Vec]:
    first, position, velocity = stencils_at(len(polygon) - 3, u)
    return weighted(polygon, first, position), weighted(polygon, first, velocity)


@helper
def pin_end(polygon: Floats, last: bool, position: Vec, velocity: Vec) -> None:
    """Move the two outermost control points so that the end knot has this position and velocity."""
    outer, step = (len(polygon) - 1, -1) if last else (0, 1)
    inner = row(polygon, outer + 2 * step)
    beyond = advance(inner, velocity, -2.0 * step)
    put(polygon, outer, beyond)
    put(polygon, outer + step, advance(position, sub(lerp(inner, beyond, 0.5), position), -0.5))


@kernel
def _beziers(polygon: Floats) -> Floats:
    rows = np.empty((4 * (len(polygon) - 3), 3))
    for span in range(len(polygon) - 3):
        b, c = row(polygon, span + 1), row(polygon, span + 2)
        put(rows, 4 * span, weighted(polygon, span, POSITION))
        put(rows, 4 * span + 1, lerp(b, c, 1 / 3))
        put(rows, 4 * span + 2, lerp(b, c, 2 / 3))
        put(rows, 4 * span + 3, weighted(polygon, span + 1, POSITION))
    return rows


@dataclass(frozen=True, eq=False)
class Spline(Curve):
    """A curve that remembers its control polygon."""

    polygon: Floats

    @classmethod
    def of(cls, polygon: Floats) -> Spline:
        return cls(Pieces(_beziers(polygon), False), polygon)


@kernel
def polygon_along(points: Floats, spans: int) -> Floats:
    """A control polygon with equal edges, whose spline follows a polyline."""
    along = np.zeros(len(points))
    for n in range(1, len(points)):
        along[n] = along[n - 1] + distance(row(points, n - 1), row(points, n))
    knots, n = np.empty((spans + 1, 3)), 1
    for knot in range(spans + 1):
        station = along[-1] * knot / spans
        while n < len(points) - 1 and along[n] < station:
            n += 1
        share = (station - along[n - 1]) / max(along[n] - along[n - 1], 1e-12)
        put(knots, knot, lerp(row(points, n - 1), row(points, n), share))
    polygon = np.empty((spans + 3, 3))
    for knot in range(-1, spans + 2):
        # A control point lies a sixth of the bend outside its knot; past the ends, carry on.
        first = min(max(knot - 1, 0), spans - 2)
        t = float(knot - first - 1)
        bend = weighted(knots, first, BEND)
        on_parabola = advance(row(knots, first + 1), weighted(knots, first, VELOCITY), t)
        put(polygon, knot + 1, advance(on_parabola, bend, t * t / 2 - 1 / 6))
    return polygon
