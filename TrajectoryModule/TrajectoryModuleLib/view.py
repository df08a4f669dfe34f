"""Keeps what the views show in step with a case, whether or not a panel is open."""

from __future__ import annotations

import logging
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import vtk

import slicer
from surgical_planning.arrays import Floats
from surgical_planning.errors import InputError
from SurgicalPlanningLib.scene.nodes import Node, Observers, in_scene
from TrajectoryModuleLib.case import MARKUPS, Case, State
from TrajectoryModuleLib.composing import ENDS, Fields
from TrajectoryModuleLib.drawing.ends import draw_ends
from TrajectoryModuleLib.drawing.models import drawn_nodes
from TrajectoryModuleLib.drawing.paths import PathDrawing

_Markups, _Segments, _Scene = slicer.vtkMRMLMarkupsNode, slicer.vtkSegmentation, slicer.vtkMRMLScene
_CHANGES = (
    vtk.vtkCommand.ModifiedEvent,
    slicer.vtkMRMLNode.ReferenceAddedEvent,
    slicer.vtkMRMLNode.ReferenceModifiedEvent,
    slicer.vtkMRMLNode.ReferenceRemovedEvent,
    slicer.vtkMRMLTransformableNode.TransformModifiedEvent,
    slicer.vtkMRMLModelNode.MeshModifiedEvent,
    slicer.vtkMRMLSegmentationNode.SegmentationChangedEvent,
    _Segments.SourceRepresentationModified,
    _Segments.SegmentAdded,
    _Segments.SegmentRemoved,
    _Segments.SegmentModified,
    _Markups.PointModifiedEvent,
    _Markups.PointRemovedEvent,
)
_views: dict[Node, View] = {}


class Preview(NamedTuple):
    """A passing answer that is never stored: for a moving handle, or ahead of the full plan."""

    path: Fields | None
    faults: dict[str, str]
    asked: Fields


class View:
    """`listeners` are called after every change. `dragged` is the end that the mouse holds."""

    def __init__(self, node: Node) -> None:
        self.case = Case(node)
        self.listeners: list[Callable[[], None]] = []
        self.dragged: str | None = None
        self.preview: Preview | None = None
        self._paths, self._paused = PathDrawing(self.case), 0
        self._knob_offset: Floats | None = None
        self._changes = Observers(lambda _: self.refresh())
        self._scene = Observers(lambda _: self.refresh())
        self._moves = Observers(lambda _: self.refresh())
        self._grabs, self._releases = Observers(self._grab), Observers(self._release)
        self._labels = Observers(self._choose_by_label)
        self._scene.watch(
            [slicer.mrmlScene], [_Scene.NodeRemovedEvent, _Scene.EndBatchProcessEvent]
        )

    @classmethod
    def of(cls, node: Node) -> View:
        if node not in _views:
            _views[node] = cls(node)
            _views[node].refresh()
        return _views[node]

    @property
    def faults(self) -> dict[str, str]:
        """What is known to be wrong with the start and with the goal."""
        if self.preview:
            return self.preview.faults
        known = self.case.state("verdict") is State.CURRENT
        return self.case.read("verdict")["faults"] if known else {}

    @contextmanager
    def changing(self) -> Iterator[None]:
        """Several changes that are shown as one."""
        self._paused += 1
        try:
            yield
        finally:
            self._paused -= 1
            self.refresh()

    def show_preview(self, preview: Preview | None) -> None:
        self.preview = preview
        self.refresh()

    def refresh(self) -> None:
        if self._paused or slicer.mrmlScene.IsBatchProcessing():
            return
        self._paused += 1
        try:
            if in_scene(self.case.node):
                self._carry_the_knob()
                with self.case.standing_still():
                    self._draw()
            else:
                self._close()
        finally:
            self._paused -= 1
        for listener in self.listeners:
            listener()

    def _draw(self) -> None:
        case = self.case
        handles = [handle.node for handle in case.handles.values()]
        anatomy = case.references("anatomy")
        # A model says nothing when its points are moved in place.
        meshes = (node.GetMesh() for node in anatomy if node.IsA("vtkMRMLModelNode"))
        points = [mesh.GetPoints() for mesh in meshes if mesh and mesh.GetPoints()]
        anatomy += [*points, *(each.GetData() for each in points)]
        self._changes.watch([case.node, *anatomy, *map(case.reference, MARKUPS)], _CHANGES)
        self._grabs.watch(handles, [_Markups.PointStartInteractionEvent])
        self._releases.watch(handles, [_Markups.PointEndInteractionEvent])
        if self.preview and not self.dragged and not case.holds(self.preview.asked):
            self.preview = None
        self._paths.draw(self.preview is not None, self.preview and self.preview.path)
        draw_ends(case, self.faults)
        self._moves.watch(
            drawn_nodes(case), [slicer.vtkMRMLTransformableNode.TransformModifiedEvent]
        )
        labels = case.reference("candidate_labels")
        self._labels.watch(
            [labels and labels.GetDisplayNode()],
            [slicer.vtkMRMLMarkupsDisplayNode.JumpToPointEvent],
        )

    def _close(self) -> None:
        for each in vars(self).values():
            if isinstance(each, Observers):
                each.stop()
        _views.pop(self.case.node, None)

    def _grab(self, node: Node) -> None:
        handle = next(each for each in self.case.handles.values() if each.node is node)
        by_its_point = (
            node.GetDisplayNode().GetActiveControlPoint() == 0 and len(handle.points) == 2
        )
        self._knob_offset = handle.points[1] - handle.points[0] if by_its_point else None
        self.dragged = handle.which

    def _carry_the_knob(self) -> None:
        if self.dragged and self._knob_offset is not None:
            handle = self.case.handles[self.dragged]
            handle.node.SetNthControlPointPositionWorld(1, *(handle.points[0] + self._knob_offset))

    def _release(self, _: Node) -> None:
        self.dragged = None
        self.refresh()

    def _choose_by_label(self, display: Any) -> None:
        if 0 <= (number := display.GetActiveControlPoint()) < len(self.case.paths):
            self.choose(number)

    def choose(self, number: int) -> None:
        if not 0 <= number < len(self.case.paths):
            raise InputError(f"The plan has no trajectory {number}, counting from 0.")
        with self.changing():
            self.case.write("chosen", number)
            self.show_proposed_ends()

    def show_proposed_ends(self, ends: Iterable[str] = ENDS) -> None:
        """Of several poses, a handle shows the one that the chosen path uses."""
        case = self.case
        path = case.chosen_path if case.state("result") is State.CURRENT else None
        for which in ends:
            handle = case.handles[which]
            if handle.own_points is not None or which == self.dragged:
                continue
            if poses := case.end(which)["poses"]:
                handle.show(poses[path["poses"][which] if path else 0], case.knob_distance())
            else:
                case.discard(which)


def watch_every_case() -> None:
    """So that a plan in a scene that was just opened does not look valid before it is verified."""
    for node in Case.nodes():
        try:
            View.of(node)
        except InputError as error:
            logging.warning(error)
