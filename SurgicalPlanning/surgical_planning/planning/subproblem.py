"""The optimiser's convex subproblem: how to move a control polygon within a trust region."""

from __future__ import annotations

import math
import threading
import warnings
from functools import lru_cache
from typing import Any

import cvxpy as cp
import numpy as np
from scipy import sparse

from surgical_planning.arrays import Floats
from surgical_planning.geometry.bspline import BEND, EDGE, POSITION, VELOCITY, Stencil
from surgical_planning.planning.course import Course, Gate
from surgical_planning.planning.limits import HEADROOM, knot_limits
from surgical_planning.planning.problem import Weights
from surgical_planning.planning.push import EXACT
from surgical_planning.planning.witnesses import PLANES_PER_SPAN, planes_by_span

# The mean slack along the path counts for this much beside the least, so that one narrow place
# does not let the rest of the path be pulled against the walls.
COMFORT = 0.02
UNEVENNESS = 0.02  # of an edge: by how much the next edge may differ
WIDEST_CONE = math.radians(80)


def _operator(stencil: Stencil, rows: int, points: int) -> Any:
    return sparse.diags(stencil[:3], range(3), shape=(rows, points), format="csr")


def _rowwise_dot(a: Any, b: Any) -> Any:
    return cp.sum(cp.multiply(a, b), axis=1)


def _tolerances(gate: Gate) -> tuple[bool, bool, bool]:
    return gate.reach < EXACT, gate.cone < EXACT, gate.cone >= math.pi


class Subproblem:
    """Stated once for a size of polygon and a kind of ends; every number is a parameter."""

    def __init__(self, spans: int, straight: bool, ends: tuple[tuple[bool, ...], ...]) -> None:
        self.lock = threading.Lock()
        self.parameters: dict[str, Any] = {}
        knots, points, given = spans + 1, spans + 3, self._parameter
        self.position, self.velocity, self.bend = (
            _operator(stencil, knots, points) for stencil in (POSITION, VELOCITY, BEND)
        )
        self.edge = _operator(EDGE, spans + 2, points)[1:-1]
        self.move = move = cp.Variable((points, 3))
        slack, span_slack = cp.Variable(), cp.Variable(spans)

        span_of = np.repeat(np.arange(spans), PLANES_PER_SPAN)
        neighbours = cp.hstack([move[offset : offset + spans] for offset in range(4)])[span_of]
        gain = _rowwise_dot(given("plane_gradient", len(span_of), 12), neighbours)
        wanted = cp.multiply(given("plane_is_obstacle", len(span_of)), span_slack[span_of])
        lengthening = cp.sum(cp.multiply(given("length_gradient", points, 3), move))
        constraints = [
            cp.norm(move, axis=1) <= given("trust"),
            given("plane_slack", len(span_of)) + gain >= wanted,
            span_slack >= slack,
            span_slack <= given("seen"),
            slack >= given("least_slack"),
            lengthening <= given("length_to_spare"),
        ]

        bend = given("bend", knots, 3) + self.bend @ move
        if straight:
            constraints.append(bend == 0)
        else:
            # |bend| ≤ limit × |velocity|² bounds the curvature. The right side is convex, so its
            # tangent plane can only understate it.
            growth = _rowwise_dot(given("bend_growth", knots, 3), self.velocity @ move)
            unevenness = given("unevenness", knots) + _rowwise_dot(
                given("tangent", knots, 3), self.bend @ move
            )
            constraints.append(cp.norm(bend, axis=1) <= given("bend_limit", knots) + growth)
            constraints.append(cp.abs(unevenness) <= given("unevenness_limit", knots))

        for end, knot, (fixed, aimed, free) in zip(
            ("start", "goal"), (0, spans), ends, strict=True
        ):
            offset = given(f"{end}_offset", 3) + (self.position @ move)[knot]
            constraints.append(offset == 0 if fixed else cp.norm(offset) <= given(f"{end}_reach"))
            if not free:
                turned = given(f"{end}_frame", 3, 3) @ (self.velocity @ move)[knot]
                heading = given(f"{end}_heading", 3) + turned
                constraints.append(
                    heading[1:] == 0 if aimed else cp.norm(heading[1:]) <= heading[0]
                )

        comfort = cp.sum(cp.minimum(span_slack, given("comfortable"))) / spans
        self.clearance = cp.Variable()
        constraints.append(self.clearance <= slack + COMFORT * comfort)
        objective = (
            cp.sum(cp.multiply(given("length_cost", points, 3), move))
            + given("stretch_cost", nonneg=True) * cp.sum_squares(self.edge @ move)
            - given("clearance_weight", nonneg=True) * self.clearance
        )
        self.problem = cp.Problem(cp.Minimize(objective), constraints)

    def _parameter(self, name: str, *shape: int, nonneg: bool = False) -> Any:
        self.parameters[name] = cp.Parameter(shape, name=name, nonneg=nonneg)
        return self.parameters[name]

    def _end_values(
        self, end: str, gate: Gate, position: Floats, velocity: Floats
    ) -> dict[str, Any]:
        axis, cone = np.array(gate.direction), HEADROOM * gate.cone
        if cone > WIDEST_CONE:  # a wider cone is not convex: take the part around the heading
            heading = velocity / np.linalg.norm(velocity)
            apart = math.acos(np.clip(heading @ axis, -1, 1))
            if (turn := min(apart, cone - WIDEST_CONE)) > 1e-9:
                axis = axis * math.sin(apart - turn) + heading * math.sin(turn)
            cone = WIDEST_CONE
        frame = np.linalg.svd(axis[None])[2]
        frame[0] *= math.copysign(math.tan(cone), frame[0] @ axis)
        return {
            f"{end}_offset": position - gate.position,
            f"{end}_reach": max(HEADROOM * gate.reach, math.dist(position, gate.position)),
            f"{end}_frame": frame,
            f"{end}_heading": frame @ velocity,
        }

    def solve(
        self, polygon: Floats, course: Course, planes: Floats, weights: Weights, **bounds: float
    ) -> tuple[Floats, float] | None:
        """The move, and the model's cost after it but for the present length; None on failure."""
        velocity, bend, edges = self.velocity @ polygon, self.bend @ polygon, self.edge @ polygon
        speed, edge_lengths = np.linalg.norm(velocity, axis=1), np.linalg.norm(edges, axis=1)
        tangent, caps = velocity / speed[:, None], knot_limits(polygon, course)[0]
        by_span, unevenness = planes_by_span(planes, len(edges)), (bend * tangent).sum(axis=1)
        length_gradient = self.edge.T @ (edges / edge_lengths[:, None])
        spare = HEADROOM * course.max_length - np.convolve(speed, [0.5, 0.5], "valid").sum()
        values: dict[str, Any] = bounds | {
            "plane_gradient": by_span[:, :12],
            "plane_slack": by_span[:, 12],
            "plane_is_obstacle": by_span[:, 13],
            "length_gradient": length_gradient,
            "length_to_spare": np.clip(spare, 0, edge_lengths.sum()),
            "length_cost": weights.length * length_gradient,
            "stretch_cost": weights.length / 2 / edge_lengths.mean() + 1e-5 * weights.clearance,
            "clearance_weight": weights.clearance,
            "bend": bend,
            "bend_limit": np.maximum(caps * speed**2, np.linalg.norm(bend, axis=1)),
            "bend_growth": 2 * caps[:, None] * velocity,
            "tangent": tangent,
            "unevenness": unevenness,
            "unevenness_limit": np.maximum(UNEVENNESS * speed, np.abs(unevenness)),
        }
        positions = self.position @ polygon
        values |= self._end_values("start", course.start, positions[0], velocity[0])
        values |= self._end_values("goal", course.goal, positions[-1], velocity[-1])
        with self.lock, warnings.catch_warnings():
            warnings.simplefilter("ignore")  # an inexact answer is only a proposal, like any other
            for name, parameter in self.parameters.items():
                parameter.value = values[name]
            try:
                cost = self.problem.solve(
                    cp.CLARABEL, warm_start=False, enforce_dpp=True, **_ACCURACY
                )
            except cp.SolverError:
                return None
            return None if self.move.value is None else (self.move.value, float(cost))


_ACCURACY = {"tol_gap_abs": 1e-5, "tol_gap_rel": 1e-5, "tol_feas": 1e-7, "max_threads": 1}
_stated = lru_cache(maxsize=16)(Subproblem)


def subproblem_for(polygon: Floats, course: Course) -> Subproblem:
    ends = _tolerances(course.start), _tolerances(course.goal)
    return _stated(len(polygon) - 3, course.curvature == 0, ends)
