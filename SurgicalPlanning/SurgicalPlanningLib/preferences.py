"""What belongs to the user rather than to a scene. Without the application, it lasts one run."""

from __future__ import annotations

import json
from typing import TypeVar

import slicer

Value = TypeVar("Value")

WORKER_PYTHON, THREADS, ROLES = "WorkerPython", "Threads", "RememberedRoles"
OWN_STEPS = "OwnSteps"
_without_an_application: dict[str, str] = {}


def read(key: str, default: Value) -> Value:
    if hasattr(slicer, "app"):
        text = slicer.app.userSettings().value(f"SurgicalPlanning/{key}")
    else:
        text = _without_an_application.get(key)
    try:
        value = json.loads(text)
    except (TypeError, ValueError):
        return default
    return value if isinstance(value, type(default)) else default


def write(key: str, value: object) -> None:
    if hasattr(slicer, "app"):
        slicer.app.userSettings().setValue(f"SurgicalPlanning/{key}", json.dumps(value))
    else:
        _without_an_application[key] = json.dumps(value)
