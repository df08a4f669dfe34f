"""The one worker that all modules use, and the Python that it runs on."""

from __future__ import annotations

import atexit
import os
import shutil
import sys
from functools import cache

import slicer
from SurgicalPlanningLib import preferences
from SurgicalPlanningLib.worker.client import Worker
from SurgicalPlanningLib.worker.process import Interpreter

PYTHON_VARIABLE = "SURGPLAN_PYTHON"


def own_python() -> str:
    """The Python that the user chose, if any. A scene has no say in it."""
    return os.environ.get(PYTHON_VARIABLE) or preferences.read(preferences.WORKER_PYTHON, "")


def interpreter() -> Interpreter:
    if not hasattr(slicer, "app"):
        return Interpreter(own_python() or sys.executable)
    if path := own_python():
        # Slicer's own environment would lead another Python to Slicer's libraries.
        return Interpreter(path, slicer.util.startupEnvironment())
    return Interpreter(shutil.which("PythonSlicer") or sys.executable)


@cache
def shared_worker() -> Worker:
    return new_worker()


def new_worker() -> Worker:
    worker = Worker(interpreter)
    atexit.register(worker.stop)
    return worker
