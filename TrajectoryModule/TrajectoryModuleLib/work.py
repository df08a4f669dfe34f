"""The long work of a case, as steps that a script or the panel runs."""

from __future__ import annotations

import os
from pathlib import Path

import numpy as np

import slicer
from surgical_planning.errors import InputError
from SurgicalPlanningLib import preferences
from SurgicalPlanningLib.digest import digest
from SurgicalPlanningLib.scene.anatomy_nodes import add_anatomy
from SurgicalPlanningLib.scene.markups import path_points
from SurgicalPlanningLib.scene.nodes import Node
from SurgicalPlanningLib.scene.scans import source_scan
from SurgicalPlanningLib.worker.failures import ChangedError
from SurgicalPlanningLib.worker.operation import PAUSE, Steps, ask
from TrajectoryModuleLib import editing
from TrajectoryModuleLib.case import Case, State
from TrajectoryModuleLib.composing import ENDS, Fields
from TrajectoryModuleLib.drawing.anatomy import see_through
from TrajectoryModuleLib.drawing.models import drawn_nodes
from TrajectoryModuleLib.drawing.paths import make_nodes_ahead
from TrajectoryModuleLib.view import Preview, View

File = str | os.PathLike[str]


def prepare(view: View) -> Steps[None]:
    """Bring the proposal up to date, and judge its ends. What stands in the way is stored."""
    case = view.case
    anatomy, choices, inputs = case.anatomy, case.choices(), case.inputs()
    asked = {"anatomy": (yield from anatomy.identified()), "inputs": inputs}
    view.refresh()  # what was waiting to be compared with the anatomy now has been
    proposed_for = {"anatomy": asked["anatomy"], "choices": digest(choices)}
    if not case.base or case.base | proposed_for != case.base:
        base = yield from anatomy.ask("propose", **choices)
        _refuse_if_changed(case, asked)
        case.write("base", base | proposed_for)
    for which in ENDS:
        if case.state("verdict") is not State.CURRENT or not case.handles[which].node:
            yield None
            with view.changing():
                view.show_proposed_ends([which])
    if case.state("verdict") is not State.CURRENT:
        yield from make_nodes_ahead(case)
        try:
            faults = yield from anatomy.ask("judge_ends", problem=case.problem())
            verdict = {"faults": faults, "failure": None}
        except InputError as error:
            verdict = {"faults": {}, "failure": str(error)}
        case.write("verdict", verdict | asked)
    _refuse_if_changed(case, asked)


def posed(view: View) -> Steps[tuple[Fields, Fields]]:
    """The problem as the scene now has it, and the digests that an answer to it must carry."""
    for node in drawn_nodes(view.case):
        if node.GetTransformNodeID():
            node.SetAndObserveTransformNodeID(None)
    yield from prepare(view)
    verdict = view.case.read("verdict")
    if verdict["failure"]:
        raise InputError(verdict["failure"])
    for which, fault in verdict["faults"].items():
        if fault == "outside the image":
            raise InputError(f"The {which} is outside the image, where nothing is known.")
    return view.case.problem(), {key: verdict[key] for key in ("anatomy", "inputs")}


def plan(view: View) -> Steps[None]:
    case, settings = view.case, view.case.settings
    options = {key: getattr(settings, key) for key in ("seed", "time_limit", "max_trajectories")}

    def show_first(path: Fields) -> None:
        view.show_preview(Preview(path, {}, asked))

    try:
        problem, asked = yield from posed(view)
        options["threads"] = preferences.read(preferences.THREADS, 1)
        answer = yield from case.anatomy.ask("plan", show_first, problem=problem, options=options)
        keep_result(view, answer | asked | {"problem": problem, "options": options})
    finally:
        if view.preview and not view.dragged:
            view.show_preview(None)


def keep_result(view: View, result: Fields, chosen: int = 0) -> None:
    with view.changing():
        view.preview = None
        view.case.write("result", result)
        view.case.write("chosen", chosen)
        view.show_proposed_ends()


def drag(view: View) -> Steps[None]:
    """A path for each place that a handle passes, as fast as they come; at the end, a full plan."""
    case, near = view.case, view.case.chosen_path
    handle = case.handles[view.dragged or "start"]
    answered = case.inputs() if case.state("verdict") is State.CURRENT else None
    try:
        while view.dragged:
            if answered == case.inputs():
                yield PAUSE
                continue
            answered, problem, anatomy = case.inputs(), case.problem(), case.anatomy
            points = np.array(near["points"]) if near else None
            answer = yield from anatomy.ask("preview", problem=problem, near=points)
            near, asked = answer["path"] or near, {"anatomy": anatomy.digest, "inputs": answered}
            view.show_preview(Preview(answer["path"], answer["faults"], asked))
        if handle.own_points is not None and case.state("result") is not State.CURRENT:
            yield from plan(view)
    finally:
        view.show_preview(None)


def check(view: View, curve: Node) -> Steps[Fields]:
    case = view.case
    path_points(curve)  # a bad curve is refused before any long work
    problem, asked = yield from posed(view)
    points, drawn = path_points(curve)
    case.refer("checked_curve", [curve])
    asked["curve"] = digest(case.checked_points())
    path = yield from case.anatomy.ask("check", problem=problem, points=points, drawn=drawn)
    case.write("checked", asked | {"path": path})
    return path


def export(view: View, folder: File) -> Steps[list[Path]]:
    case = view.case
    if case.state("result") is State.NONE:
        raise InputError("There is no plan to export. Plan first.")
    if case.state("result") is not State.STALE:
        yield from case.anatomy.loaded()  # a script can change voxels without telling anyone
        view.refresh()
    if case.state("result") is not State.CURRENT:
        raise InputError("The plan is out of date, so it cannot be exported. Plan again.")
    result = case.read("result")
    files = yield from case.anatomy.ask(
        "export_plan",
        problem=case.with_cautions(result["problem"]),
        plan=result["plan"],
        folder=absolute(folder),
        keep=input_files(case),
        scan=source_scan(case.references("anatomy")),
        settings=result.get("options", {}),
    )
    return list(map(Path, files))


def load_problem(view: View, path: File) -> Steps[None]:
    loaded = yield from ask("read_problem", path=absolute(path))
    nodes = yield from add_anatomy(loaded["anatomy"], Path(path).stem)
    with view.changing():
        editing.start_afresh(view.case, None)
        view.case.refer("anatomy", nodes)
        view.case.write("given", loaded["given"])
        view.case.write("input_files", loaded["files"])
    yield from prepare(view)
    see_through(view.case)


def save_problem(view: View, path: File) -> Steps[None]:
    case = view.case
    yield from case.anatomy.loaded()
    problem, _ = yield from posed(view)
    yield from case.anatomy.ask(
        "write_problem",
        problem=case.with_cautions(problem),
        path=absolute(path),
        keep=input_files(case),
    )


def _refuse_if_changed(case: Case, asked: Fields) -> None:
    if not case.holds(asked):
        raise ChangedError("The case changed while it was being prepared. Try again.")


def absolute(path: File) -> str:
    return str(Path(path).expanduser().absolute())


def input_files(case: Case) -> list[str]:
    """The files that nodes were read from, which no output may replace."""
    stored = (node.GetFileName() for node in slicer.util.getNodesByClass("vtkMRMLStorageNode"))
    return [*case.read("input_files", []), *filter(None, stored)]
