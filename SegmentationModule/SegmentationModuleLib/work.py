"""The long work of a case, as steps that a script blocks on and the panel drives."""

from __future__ import annotations

import os
from collections.abc import Hashable, Mapping
from functools import cache
from pathlib import Path
from typing import Any

import vtk

import slicer
from SegmentationModuleLib import marks, models
from SegmentationModuleLib.case import Case, Fields
from SegmentationModuleLib.frame import Frame
from surgical_planning.errors import InputError
from SurgicalPlanningLib.scene.anatomy_nodes import add_anatomy
from SurgicalPlanningLib.scene.describing import content_stamp, is_segmentation
from SurgicalPlanningLib.scene.nodes import Node, add_node, in_scene
from SurgicalPlanningLib.worker.client import Worker
from SurgicalPlanningLib.worker.failures import ChangedError
from SurgicalPlanningLib.worker.operation import Steps, ask
from SurgicalPlanningLib.worker.shared import new_worker

Folder = str | os.PathLike[str]
FAINT = ("bone", "dura", "sinus_and_dura")
_SHAPELESS = (*FAINT, "round_window")
BONE_WINDOW, _BODY_WINDOW = (4000, 700), (1000, 150)


def add_scan(scan: Fields, name: str, window: tuple[float, float] = _BODY_WINDOW) -> Node:
    node = add_node("ScalarVolume", slicer.mrmlScene.GetUniqueNameByString(name))
    node.SetIJKToRASMatrix(slicer.util.vtkMatrixFromArray(scan["ijk_to_ras"]))
    slicer.util.updateVolumeFromArray(node, scan["values"])
    node.GetDisplayNode().AutoWindowLevelOff()
    node.GetDisplayNode().SetWindowLevel(*window)
    return node


def phantom_ct(seed: int = 0, spacing: float = 0.25, side: str = "right") -> Steps[Node]:
    scan = yield from ask("phantom_ct", seed=seed, spacing=spacing, side=side)
    node = add_scan(scan, "Phantom CT", BONE_WINDOW)
    Case.of(node).write("model", models.PHANTOM_MODEL)
    return node


def segment(case: Case, *, networks: bool = True, partial: bool = False) -> Steps[Node]:
    frame = _frame(case)
    options = {
        "scan": frame.scan(),
        "model": _model(case),
        "hints": marks.hints(case, frame),
        "networks": "all" if networks else "none",
        "partial": partial,
    }
    return (yield from _kept(case, frame, "segment", options))


def regularize(case: Case, labels: Node, names: Mapping[str, str] | None = None) -> Steps[Node]:
    """The labels stay as they are, and a copy of them is the raw result."""
    frame = Frame(case.scan or _segmentation(labels))
    options = {
        "labels": frame.labels(_segmentation(labels)),
        "scan": case.scan and frame.scan(),
        "model": _model(case),
        "names": dict(names or {}),
    }
    result = yield from _kept(case, frame, "regularize", options)
    if in_scene(labels):
        labels.SetDisplayVisibility(False)
    return result


def segment_ear(case: Case) -> Steps[Node]:
    frame, crop = _frame(case), case.reference("crop")
    options = {
        "scan": frame.scan(),
        "side": side_of(case),
        "marks": marks.ear_marks(case, frame),
        "box": crop and frame.box(crop),
        "bone_above": case.read("bone_above"),
    }
    return (yield from _kept(case, frame, "segment_ear", options))


def side_of(case: Case) -> str:
    if not (side := case.read("side")):
        raise InputError("Choose the side of the ear first.")
    return side


def add_training_case(case: Case, labels: Node, folder: Folder, name: str | None) -> Steps[Fields]:
    frame = _frame(case)
    return (
        yield from ask(
            "add_training_case",
            scan=frame.scan(),
            labels=frame.labels(_segmentation(labels)),
            folder=_absolute(folder, "the training set"),
            name=name,
        )
    )


@cache
def training_worker() -> Worker:
    return new_worker()


def train(
    cases: Folder, out: Folder, start_from: models.ModelSource | None, settings: Fields
) -> Steps[Path]:
    """For `training_worker`, which is started afresh and gives its memory back at the end."""
    training_worker().stop()
    try:
        folder = yield from ask(
            "train_segmentation",
            cases=_absolute(cases, "the training set"),
            out=_absolute(out, "the new model"),
            start_from=start_from and models.summary(start_from).source,
            settings={"shapeless": _SHAPELESS} | settings,
        )
    finally:
        training_worker().stop()
    models.remember(folder)
    return Path(folder)


def _absolute(folder: Folder, what: str) -> str:
    if not os.fspath(folder).strip():
        raise InputError(f"Choose a folder for {what}.")
    return str(Path(folder).expanduser().absolute())


def _frame(case: Case) -> Frame:
    if not case.scan:
        raise InputError("Choose a CT first.")
    return Frame(case.scan)


def _model(case: Case) -> str:
    if not (model := case.read("model")):
        raise InputError("Choose a model first.")
    return models.summary(model).source


def _segmentation(node: Node) -> Node:
    if not in_scene(node) or not is_segmentation(node):
        raise InputError("Choose a segmentation first.")
    return node


def _kept(case: Case, frame: Frame, job: str, options: dict[str, Any]) -> Steps[Node]:
    anchor, nodes = frame.anchor, []
    before = state_of(anchor)
    answer = yield from ask(job, to_world=frame.matrix, **options)
    try:
        for key, name in (("anatomy", "segmented"), ("raw", "raw")):
            if answer[key]:
                nodes += yield from add_anatomy(answer[key], f"{anchor.GetName()} {name}", FAINT)
                nodes[-1].SetAndObserveTransformNodeID(anchor.GetTransformNodeID())
        if not in_scene(case.node) or state_of(anchor) != before:
            raise ChangedError("The input changed while it was being segmented. Try again.")
    except BaseException:
        for node in nodes:
            slicer.mrmlScene.RemoveNode(node)
        raise
    report = {key: answer[key] for key in ("findings", "notes", "model")}
    case.keep(nodes[0], nodes[1] if answer["raw"] else None, report)
    if case.scan:  # the Segment Editor takes its source volume from this
        nodes[0].SetNodeReferenceID(
            nodes[0].GetReferenceImageGeometryReferenceRole(), anchor.GetID()
        )
    return nodes[0]


def state_of(anchor: Node) -> Hashable:
    if not in_scene(anchor):
        return None
    if is_segmentation(anchor):
        return content_stamp(anchor)
    matrix, image = vtk.vtkMatrix4x4(), anchor.GetImageData()
    anchor.GetIJKToRASMatrix(matrix)
    return image and image.GetMTime(), slicer.util.arrayFromVTKMatrix(matrix).tobytes()
