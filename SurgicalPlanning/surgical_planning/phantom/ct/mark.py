"""How simulated CT is told from a patient's: all its values are 1 more than a multiple of 7.

The mark is in the voxels, so it outlasts cropping, turning by right angles and any file format.
"""

from __future__ import annotations

import numpy as np

from surgical_planning.arrays import Array

_STEP, _REMAINDER = 7, 1
_SAMPLE = 1_000_000


def marked(hounsfield: Array) -> Array:
    return (np.rint((hounsfield - _REMAINDER) / _STEP) * _STEP + _REMAINDER).astype(np.int16)


def is_simulated(hounsfield: Array) -> bool:
    step = max(round((hounsfield.size / _SAMPLE) ** (1 / 3)), 1)
    return bool((hounsfield[::step, ::step, ::step] % _STEP == _REMAINDER).all())
