"""How names and figures are shown. Figures are rounded to the safe side."""

from __future__ import annotations

import math
from collections.abc import Iterable

from surgical_planning.planning.problem import WALL, Problem
from surgical_planning.planning.result import Trajectory

_NOISE = 0.002  # of the last digit; a margin that is met exactly must not be shown as missed


def label(problem: Problem, name: str) -> str:
    if name == WALL and problem.stay_inside:
        name = f"wall of {', '.join(problem.stay_inside.structures)}"
    return name.replace("_", " ")


def at_least(millimetres: float) -> str:
    return f"{math.floor(millimetres * 100 + _NOISE) / 100:.2f}"


def at_most(millimetres: float) -> str:
    return f"{math.ceil(millimetres * 100 - _NOISE) / 100:.2f}"


def position(point: Iterable[float]) -> str:
    return ", ".join(f"{coordinate:.1f}" for coordinate in point)


def tightest_first(trajectory: Trajectory) -> list[str]:
    """Every obstacle by rising slack. Those that may be touched all along the path come last."""
    return sorted(trajectory.margins, key=trajectory.spare)
