"""Jobs that need no anatomy from the scene."""

from __future__ import annotations

import importlib
import platform
import sys
from typing import TYPE_CHECKING, Any

import surgical_planning as sp
from SurgicalPlanningLib.jobs import presenting

if TYPE_CHECKING:
    from SurgicalPlanningLib.worker.server import Caller


def warm_up(caller: Caller) -> dict[str, str]:
    caller.progress(0, "Starting the planner")
    sp.warm_up(caller.progress)
    for module in ("plans", "proposals"):
        importlib.import_module(f"{__package__}.{module}")
    return {"python": sys.executable, "version": platform.python_version()}


def phantom(caller: Caller, seed: int, side: str) -> dict[str, Any]:
    warm_up(caller)
    caller.progress(0, "Generating the phantom")
    return presenting.anatomy(sp.temporal_bone(seed, side=side).anatomy)
