"""From the patient's reference to the scan, by touching landmarks.

The error at a target follows Fitzpatrick, West and Maurer, "Predicting error in rigid-body
point-based registration", 1998.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from surgical_planning.arrays import Floats
from surgical_planning.errors import InputError
from surgical_planning.geometry.rigid import rigid_motion
from surgical_planning.navigation.calibration import tracked
from surgical_planning.navigation.rig import Rig
from surgical_planning.navigation.samples import Sample

REST_SECONDS, REST_REACH = 1.0, 2.0
MOST_MISFIT = 3.0  # mm, root mean square
LEAST_WIDTH = 3.0  # mm from their own line, for landmarks to fix the turn about it
_FEWEST_POSES = 3


class Touch(NamedTuple):
    """Where the tip rested in the reference's frame, and from when to when."""

    position: Sequence[float]
    error: float = 0.0
    start: float = 0.0
    end: float = 0.0


def touches(rig: Rig, samples: Iterable[Sample]) -> list[Touch]:
    """Each place at which the tip stayed for a second. The tool may swing meanwhile."""
    if not rig.tip:
        raise InputError("Calibrate the tip before touching landmarks with it.")
    poses = tracked(rig, samples, _FEWEST_POSES)
    tips = np.array([rig.tip_of(pose.matrix) for pose in poses])
    rests: list[list[int]] = []
    for stay in _stays(tips):
        if len(stay) < _FEWEST_POSES or poses[stay[-1]].time - poses[stay[0]].time < REST_SECONDS:
            continue
        if rests and math.dist(*(tips[s].mean(axis=0) for s in (rests[-1], stay))) < 2 * REST_REACH:
            rests[-1] += stay
        else:
            rests.append(stay)
    return [
        Touch(
            np.median(tips[rest], axis=0).tolist(),
            float(np.median([poses[n].error for n in rest])),
            poses[rest[0]].time,
            poses[rest[-1]].time,
        )
        for rest in rests
    ]


def _stays(tips: Floats) -> list[list[int]]:
    stays, centre = [[0]], tips[0]
    for n in range(1, len(tips)):
        if math.dist(tips[n], centre) > REST_REACH:
            stays.append([])
        stays[-1].append(n)
        centre = centre + (tips[n] - centre) / len(stays[-1])
    return stays


def _fitted(moving: Floats, fixed: Floats) -> tuple[Floats, Floats]:
    """The rigid motion of least squares, and how far each point then is from its partner."""
    matrix = np.eye(4)
    matrix[:3, :3], matrix[:3, 3] = rigid_motion(moving, fixed)
    return matrix, np.linalg.norm(moving @ matrix[:3, :3].T + matrix[:3, 3] - fixed, axis=1)


def _rms(values: Any) -> float:
    return math.sqrt(np.square(values).mean())


def register(rig: Rig, landmarks: Any, touched: Sequence[Touch]) -> Rig:
    """`landmarks` are RAS points of shape (n, 3), in the order in which they were touched."""
    if not rig.tip:
        raise InputError("Calibrate the tip before registering with it.")
    fixed = np.array(landmarks, dtype=float, ndmin=2)
    if fixed.shape[1:] != (3,) or len(fixed) < 3 or not np.isfinite(fixed).all():
        raise InputError("Registration needs at least three landmarks, each of three numbers.")
    if len(touched) != len(fixed):
        raise InputError(f"There are {len(fixed)} landmarks, but {len(touched)} were touched.")
    count, arms = len(fixed), fixed - fixed.mean(axis=0)
    inertia = np.square(arms).sum() * np.eye(3) - arms.T @ arms
    if np.linalg.eigvalsh(inertia)[0] < count * LEAST_WIDTH**2:
        raise InputError("The landmarks lie nearly on one line. Add one well to the side of it.")
    moving = np.array([touch.position for touch in touched], dtype=float)
    matrix, residuals = _fitted(moving, fixed)
    expected = math.hypot(rig.tip.error, rig.tracker_error, _rms([t.error for t in touched]))
    misfit, mirrored = _rms(residuals), _rms(_fitted(-moving, fixed)[1])
    if misfit > max(3 * mirrored, 2 * expected, 0.1):
        raise InputError(
            "The touched points are a mirror image of the landmarks. Check left and right, and "
            "the order of touching."
        )
    if misfit > MOST_MISFIT:
        raise InputError(
            f"The touched points miss the landmarks by {misfit:.1f} mm, number "
            f"{residuals.argmax() + 1} the most. Check their order, and touch them again."
        )
    # A few points can fit well by chance, so a touch never counts as better than the tool.
    each = max(misfit**2 * count / (count - 2), expected**2)
    registration = {
        "matrix": matrix.tolist(),
        "error": math.sqrt(each / count + rig.tip.error**2),  # a wrong tip shifts all touches alike
        "centre": fixed.mean(axis=0).tolist(),
        "turn": (each / 3 * np.linalg.inv(inertia)).tolist(),
        "residuals": residuals.tolist(),
    }
    return rig.replace(registration=registration)
