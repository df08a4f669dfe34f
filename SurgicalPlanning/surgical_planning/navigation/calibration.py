"""Where a tool's tip and axis lie on its marker, from pivoting it and from spinning it."""

from __future__ import annotations

import math
from collections.abc import Iterable

import numpy as np

from surgical_planning.arrays import Floats
from surgical_planning.errors import InputError
from surgical_planning.navigation.rig import Relative, Rig
from surgical_planning.navigation.samples import NoTracking, Sample

FEWEST_POSES = 20
LEAST_SWING, LEAST_SPIN = 0.1, 0.25  # the spread of a unit vector that the motion turns
MOST_SLIP, MOST_WOBBLE_DEG = 2.0, 3.0
# A tracker's errors change slowly with the pose, so that more poses than this average none away.
_INDEPENDENT_POSES = 10
_CLEARLY_AHEAD = 0.2  # the cosine between the axis and the line from the marker to the tip


def tracked(rig: Rig, samples: Iterable[Sample], fewest: int) -> list[Relative]:
    """Each valid pose of the tool, once."""
    poses, cause = {}, "there are no more samples"
    for sample in samples:
        try:
            pose = rig.relative(sample)
            poses[pose.time] = pose
        except NoTracking as error:
            cause = str(error)
    if len(poses) < fewest:
        raise InputError(f"The tool was tracked {len(poses)} times, of {fewest} needed: {cause}.")
    return list(poses.values())


def _motion(rig: Rig, samples: Iterable[Sample]) -> tuple[Floats, Floats]:
    """The poses less their mean, and how far they spread three orthogonal directions."""
    matrices = np.array([pose.matrix[:3] for pose in tracked(rig, samples, FEWEST_POSES)])
    centred = matrices - matrices.mean(axis=0)
    spreads = np.linalg.svd(centred[..., :3].reshape(-1, 3), compute_uv=False)
    return centred, spreads / math.sqrt(len(centred))


def _with_its_own_error(scatter: float, spreads: Floats, dimensions: int) -> float:
    """The scatter of one pose, together with the error that it leaves in the estimate."""
    return scatter * math.sqrt(1 + (spreads**-2).sum() / dimensions / _INDEPENDENT_POSES)


def calibrate_tip(rig: Rig, samples: Iterable[Sample]) -> Rig:
    """From swinging the tool about its tip, which rests in a divot.

    Calibrating a tip again drops the axis and the registration, which were found with the old one.
    """
    centred, spreads = _motion(rig, samples)
    if spreads[-1] < LEAST_SWING:
        raise InputError(
            "The tool was not swung enough to find its tip. Tilt it by 20° or more to all sides."
        )
    turns, shifts = centred[..., :3], centred[..., 3]
    tip = np.linalg.lstsq(turns.reshape(-1, 3), -shifts.ravel(), rcond=None)[0]
    scatter = math.sqrt(np.square(turns @ tip + shifts).sum(axis=1).mean())
    if scatter > MOST_SLIP:
        raise InputError(
            f"The tip moved by {scatter:.1f} mm while the tool was swung. Keep it in one divot "
            "from the first pose to the last."
        )
    found = {"position": tip.tolist(), "error": _with_its_own_error(scatter, spreads, 3)}
    return (rig.replace(axis=None, registration=None) if rig.tip else rig).replace(tip=found)


def calibrate_axis(rig: Rig, samples: Iterable[Sample]) -> Rig:
    """From spinning the tool about its shaft, which lies in a sleeve or a groove."""
    if not rig.tip:
        raise InputError("Calibrate the tip first: it tells which way along the axis is forward.")
    centred, spreads = _motion(rig, samples)
    if spreads[1] < LEAST_SPIN:
        raise InputError("The tool was not spun enough to find its axis. Turn it by 90° or more.")
    if (wobble := math.degrees(spreads[2])) > MOST_WOBBLE_DEG:
        raise InputError(
            f"The shaft wobbled by {wobble:.1f}° while it was spun. Hold it in a sleeve or groove."
        )
    axis = np.linalg.svd(centred[..., :3].reshape(-1, 3), full_matrices=False)[2][2]
    ahead = axis @ rig.tip.position
    if abs(ahead) <= max(_CLEARLY_AHEAD * math.hypot(*rig.tip.position), 5 * rig.tip.error):
        raise InputError(
            "The tip lies level with the marker, so it is unclear which way is forward. State the "
            f"direction yourself: it is {axis.round(4).tolist()} or the opposite."
        )
    error = _with_its_own_error(wobble, spreads[:2], 2)
    return rig.replace(axis={"direction": (axis * np.sign(ahead)).tolist(), "error_deg": error})


def seen_in_video(rig: Rig) -> Rig:
    """A camera gives the tip and the axis themselves, and their errors with each pose."""
    tip, axis = {"position": (0, 0, 0), "error": 0.0}, {"direction": (0, 0, 1), "error_deg": 0.0}
    return rig.replace(tip=tip, axis=axis, tracker_error=0.0)


def registered_elsewhere(rig: Rig, error: float) -> Rig:
    """For poses that arrive in the scan's RAS frame already, with this root mean square error."""
    return rig.replace(registration={"matrix": np.eye(4).tolist(), "error": error})
