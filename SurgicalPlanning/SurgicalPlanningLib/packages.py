"""Installing what the worker needs into Slicer's Python. Needs the application."""

from __future__ import annotations

import importlib.metadata
import re
import tempfile
from contextlib import suppress
from functools import cache
from pathlib import Path
from subprocess import CalledProcessError

from SurgicalPlanningLib.worker.failures import WorkerError
from SurgicalPlanningLib.worker.process import MODULE_FOLDER
from SurgicalPlanningLib.worker.shared import own_python, shared_worker

REQUIREMENTS = MODULE_FOLDER / "Resources" / "worker-requirements.txt"
SLICERS_OWN = ("numpy", "scipy", "SimpleITK", "vtk")


@cache
def _not_in_slicer() -> list[str]:
    lines = REQUIREMENTS.read_text(encoding="utf-8").splitlines()
    return [line for line in lines if not line.startswith("#") and not _is_met(*line.split(">="))]


def _is_met(name: str, least: str) -> bool:
    """`slicer.packaging` would tell, but takes a fifth of a second to import."""
    try:
        versions = importlib.metadata.version(name), least
    except importlib.metadata.PackageNotFoundError:
        return False
    have, need = ([int(n) for n in re.findall(r"\d+", version)] for version in versions)
    return have >= need


def missing() -> list[str]:
    """A Python of the user's own is theirs to look after, so nothing counts as missing there."""
    return [] if own_python() else _not_in_slicer()


def install(*, ask: bool) -> None:
    """Install what is missing. With `ask`, it asks first and shows progress."""
    if not missing():
        return
    import slicer.packaging

    shared_worker().stop()
    with tempfile.TemporaryDirectory() as folder:
        constraints = Path(folder, "constraints.txt")
        constraints.write_text(_present_versions(), encoding="utf-8")
        try:
            slicer.packaging.pip_ensure(
                missing(),
                constraints=constraints,
                prompt_install=ask,
                prompt_restart=False,
                show_progress=ask,
                requester="Surgical Planning",
            )
        except CalledProcessError as error:
            raise WorkerError(
                f"pip could not install the packages: {error.output or 'see the Python console'}. "
                "The worker can also run on another Python: see the Surgical Planning module."
            ) from error
        except RuntimeError:
            pass  # the user declined
        finally:
            _not_in_slicer.cache_clear()
    if missing():
        raise WorkerError(f"Planning needs packages that are not installed: {', '.join(missing())}")


def _present_versions() -> str:
    """Constraints under which pip fails rather than replace a library that Slicer ships."""
    lines = []
    for name in SLICERS_OWN:
        with suppress(importlib.metadata.PackageNotFoundError):
            lines.append(f"{name}=={importlib.metadata.version(name)}\n")
    return "".join(lines)
