"""Starting the real 3D Slicer with this checkout's modules."""

import os
import signal
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
MODULES = [
    ROOT / "SurgicalPlanning",
    ROOT / "SegmentationModule",
    ROOT / "TrajectoryModule",
    ROOT / "ToolPoseModule",
    ROOT / "CohortModule",
]


def slicer_output(*options, modules=MODULES, timeout=900, **variables):
    """The user's settings are left alone. The worker runs on this Python unless one is named."""
    command = [os.environ["SLICER"], "--no-splash", "--disable-settings", "--ignore-slicerrc"]
    command += ["--additional-module-paths", *modules] if modules else []
    environment = {"SURGPLAN_PYTHON": sys.executable} | dict(os.environ) | variables
    environment.pop("PYTHONPATH", None)
    with subprocess.Popen(
        [*command, *options],
        env=environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
        start_new_session=True,
    ) as launcher:
        try:
            output = launcher.communicate(timeout=timeout)[0]
        except BaseException:
            os.killpg(launcher.pid, signal.SIGKILL) if os.name == "posix" else launcher.kill()
            raise
    assert launcher.returncode == 0, output
    return output
