"""Studies and their failures, on MRML nodes."""

from __future__ import annotations

import os
from functools import cache
from pathlib import Path
from typing import Any

from surgical_planning.errors import InputError
from SurgicalPlanningLib.scene.anatomy_nodes import add_anatomy
from SurgicalPlanningLib.scene.markups import RED, set_points, style
from SurgicalPlanningLib.scene.nodes import add_node
from SurgicalPlanningLib.worker.client import Worker
from SurgicalPlanningLib.worker.operation import Steps, ask, run
from SurgicalPlanningLib.worker.shared import new_worker, shared_worker
from TrajectoryModuleLib import work
from TrajectoryModuleLib.logic import TrajectoryLogic

File = str | os.PathLike[str]
Fields = dict[str, Any]


@cache
def cohort_worker() -> Worker:
    return new_worker()


def evaluating(cohort: File | None, out: File, study: Fields, **options: Any) -> Steps[Fields]:
    """For `cohort_worker`, which gives its memory back at the end."""
    if not os.fspath(out).strip():
        raise InputError("Choose a folder for the results.")
    paths = {"cohort": cohort and _absolute(cohort), "out": _absolute(out)}
    try:
        return (yield from ask("evaluate", study=study, **paths, **options))
    finally:
        cohort_worker().stop()


def opening(planner: TrajectoryLogic, failure: File) -> Steps[Fields]:
    """The expert's labels as a case, the segmentation in outline, and the path's certificate."""
    found = yield from ask("read_failure", path=_absolute(failure))
    yield from work.load_problem(planner.view, failure)
    for node in (yield from add_anatomy(found["planned_on"], "Planned on")):
        display = node.GetDisplayNode()
        display.SetVisibility2DFill(False)
        display.SetOpacity3D(0.2)
    curve = add_node("MarkupsCurve", "Failed path")
    style(curve, RED, size=0.5)
    curve.GetDisplayNode().SetPointLabelsVisibility(False)
    set_points(curve, found["points"])
    curve.SetLocked(True)
    return (yield from work.check(planner.view, curve))


def _absolute(path: File) -> str:
    return str(Path(path).expanduser().absolute())


class CohortLogic:
    """Calls block, raise, and open no dialog.

    >>> result = CohortLogic().evaluate("cases.csv", "study", {"model": "head-neck"})
    >>> CohortLogic().open_failure(result["failures"][0]["file"])["faults"]
    """

    def evaluate(
        self, cohort: File | None, out: File, study: Fields | None = None, **options: Any
    ) -> Fields:
        """`study` has the fields of `sp.Study`, and `options` are those of `sp.evaluate`."""
        return run(cohort_worker(), evaluating(cohort, out, study or {}, **options))

    def open_failure(self, failure: File) -> Fields:
        """As a new case of the Trajectory module."""
        planner = TrajectoryLogic(add_node("ScriptedModule", "Failure"))
        return run(shared_worker(), opening(planner, failure))
