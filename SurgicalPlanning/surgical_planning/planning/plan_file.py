"""The plan file: every figure of a plan, with the exact curves."""

from __future__ import annotations

import dataclasses
import math
from pathlib import Path
from typing import Any

import numpy as np

from surgical_planning import __version__
from surgical_planning.errors import InputError
from surgical_planning.files import write_text
from surgical_planning.geometry.curve import Curve
from surgical_planning.geometry.vectors import as_vec
from surgical_planning.planning.problem import Problem
from surgical_planning.planning.result import Diagnosis, Narrowest, Plan, Timing, Trajectory
from surgical_planning.schema import read_versioned, versioned_text

VERSION = 1


def trajectory_fields(trajectory: Trajectory) -> dict[str, Any]:
    fields = {
        field.name: getattr(trajectory, field.name) for field in dataclasses.fields(trajectory)
    }
    del fields["points"], fields["curve"]
    return fields | {
        "slack": trajectory.slack if math.isfinite(trajectory.slack) else None,
        "narrowest": {name: dataclasses.asdict(at) for name, at in trajectory.narrowest.items()},
        "curve": trajectory.curve.to_json(),
        "points": trajectory.points.tolist(),
    }


def trajectory_from(fields: dict[str, Any]) -> Trajectory:
    narrowest = {
        name: Narrowest(at["along"], as_vec(at["position"]), as_vec(at["nearest"]))
        for name, at in fields["narrowest"].items()
    }
    converted: dict[str, Any] = {
        "curve": Curve.from_json(fields["curve"]),
        "points": np.array(fields["points"], dtype=float),
        "slack": math.inf if fields["slack"] is None else fields["slack"],
        "narrowest": narrowest,
        "faults": tuple(fields["faults"]),
    }
    return Trajectory(**(fields | converted))


def plan_fields(plan: Plan) -> dict[str, Any]:
    fields: dict[str, Any] = {"status": plan.status}
    if plan.diagnosis:
        found = dataclasses.asdict(plan.diagnosis)
        fields["diagnosis"] = {key: value for key, value in found.items() if value is not None}
    return fields | {
        "notes": plan.problem.notes,
        "planner": plan.planner,
        "seed": plan.seed,
        "cut_short": plan.cut_short,
        "made_with": __version__,
        "timing": dataclasses.asdict(plan.timing),
        "trajectories": [trajectory_fields(trajectory) for trajectory in plan.trajectories],
    }


def plan_from(fields: dict[str, Any], problem: Problem) -> Plan:
    diagnosis = fields.get("diagnosis")
    if diagnosis:
        lists = {key: tuple(diagnosis[key]) for key in ("structures", "position")}
        diagnosis = Diagnosis(**(diagnosis | lists))
    trajectories = tuple(map(trajectory_from, fields["trajectories"]))
    timing, settings = (
        Timing(**fields["timing"]),
        (fields[k] for k in ("planner", "seed", "cut_short")),
    )
    return Plan(problem, fields["status"], trajectories, timing, diagnosis, *settings)


def write_plan(plan: Plan, path: str | Path) -> None:
    write_text(Path(path), versioned_text("plan", VERSION, plan_fields(plan)))


def read_plan(path: str | Path, problem: Problem) -> Plan:
    """A plan as it was written. To hold it against `problem` again, use `check_file`."""
    fields = read_versioned(Path(path), "plan", VERSION)
    try:
        return plan_from(fields, problem)
    except (KeyError, TypeError, ValueError, IndexError) as error:
        raise InputError(f"{path}: a field is missing or of the wrong kind: {error}") from None
