"""Nodes as live sources. A change is only noted, and the data is read when the worker is free."""

from __future__ import annotations

import math
import time
from typing import Any

import numpy as np
import vtk

import slicer
from surgical_planning.arrays import Array
from surgical_planning.errors import InputError
from surgical_planning.toolpose.detection import check_frame_size
from SurgicalPlanningLib.scene.nodes import Node, Observers, in_scene
from ToolPoseModuleLib.session import Fields, Session

_STREAMING = 0.5  # seconds between two changes that show a transform to be a stream
_BY_HAND = 0.03  # seconds between readings of a transform that may stand still
_STATUS = ("OpenIGTLink.TransformStatus", "TransformStatus")  # as OpenIGTLinkIF sets them


class VolumeInput:
    """A volume that something keeps changing, or a sequence, which is set playing."""

    def __init__(self, session: Session) -> None:
        if not (node := session.reference("volume")):
            raise InputError("Choose a volume or a sequence first.")
        self._node = _playing(node) if node.IsA("vtkMRMLSequenceNode") else node
        self._changed: float | None = 0.0  # what is there already is of unknown age
        self._observers = Observers(self._note)
        self._observers.watch([self._node], [self._node.ImageDataModifiedEvent])

    def take(self) -> Fields | None:
        if not in_scene(self._node):
            raise InputError("The volume was removed.")
        if self._changed is None or not self._node.GetImageData():
            return None
        changed, self._changed = self._changed, None
        return {"frame": _frame_of(self._node), "time": changed}

    def close(self) -> None:
        self._observers.stop()

    def _note(self, _: Node) -> None:
        self._changed = time.time()


def _playing(sequence: Node) -> Node:
    for browser in slicer.util.getNodesByClass("vtkMRMLSequenceBrowserNode"):
        if (volume := browser.GetProxyNode(sequence)) and volume.IsA("vtkMRMLVolumeNode"):
            browser.SetPlaybackActive(True)
            return volume
    raise InputError(f"No sequence browser shows '{sequence.GetName()}' as a volume. Add one.")


def _frame_of(node: Node) -> Array:
    """Rows and columns as they are stored. Values other than bytes are stretched to fill them."""
    image = node.GetImageData()
    sides = [side for side in image.GetDimensions()[::-1] if side > 1]
    if len(sides) != 2:
        raise InputError(f"'{node.GetName()}' must be a single image, with one slice.")
    check_frame_size(node.GetName(), *sides[::-1])
    pixels = slicer.util.arrayFromVolume(node).reshape(*sides, -1)
    pixels = pixels[..., :3] if pixels.shape[2] >= 3 else pixels[..., :1].repeat(3, axis=2)
    if pixels.dtype != np.uint8:
        pixels = np.nan_to_num(pixels.astype(np.float32), posinf=0, neginf=0)
        pixels = (pixels - pixels.min()) * (255 / max(np.ptp(pixels), 1e-9)) + 0.5
    return pixels.astype(np.uint8)  # a copy, since the pipe is written to later


class _Chain:
    """A transform and its parents. Each one that has streamed must go on streaming."""

    def __init__(self, node: Node) -> None:
        self.node = node
        self._seen: dict[Node, tuple[int, float]] = {}
        self._streams: set[Node] = set()
        self.note()

    def note(self) -> None:
        now = time.time()
        for link in self._links():
            stamp = link.GetTransformToParent().GetMTime()
            before, when = self._seen.setdefault(link, (stamp, 0.0))
            if stamp != before:
                self._seen[link] = stamp, now
                if now - when < _STREAMING:
                    self._streams.add(link)

    def marker(self, by_hand: bool) -> Fields:
        links, matrix = self._links(), vtk.vtkMatrix4x4()
        linear = self.node.IsTransformToWorldLinear()
        if linear:
            self.node.GetMatrixTransformToWorld(matrix)
        changes = [self._seen[link][1] for link in links if link in self._streams]
        statuses = sorted(filter(None, (n.GetAttribute(key) for n in links for key in _STATUS)))
        faults = {
            "was removed": not in_scene(self.node),
            "is not a linear transform": not linear,
            "is not changing, so no tracker feeds it": not (changes or by_hand),
        }
        return {
            "matrix": slicer.util.arrayFromVTKMatrix(matrix),
            "time": time.time() if by_hand else min(changes, default=0.0),
            "status": min(statuses + ["OK"] * by_hand, key="OK".__eq__, default=None),
            "fault": next((fault for fault, found in faults.items() if found), ""),
        }

    def _links(self) -> list[Node]:
        links = [self.node]
        while parent := links[-1].GetParentTransformNode():
            links.append(parent)
        return links


class TransformInput:
    def __init__(self, session: Session) -> None:
        self._session, self._due = session, 0.0
        nodes = {role: session.reference(role) for role in ("tool", "reference")}
        if not nodes["tool"]:
            raise InputError("Choose the tool's transform first.")
        self._chains = {role: _Chain(node) for role, node in nodes.items() if node}
        self._observers = Observers(self._note)
        self._observers.watch(nodes.values(), [nodes["tool"].TransformModifiedEvent])

    def take(self) -> Fields | None:
        if time.monotonic() < self._due:
            return None
        settings = self._session.settings
        self._due = time.monotonic() + _BY_HAND if settings.by_hand else math.inf
        markers = {role: chain.marker(settings.by_hand) for role, chain in self._chains.items()}
        return {getattr(settings, role): marker for role, marker in markers.items()}

    def close(self) -> None:
        self._observers.stop()

    def _note(self, _: Any) -> None:
        self._due = 0.0
        for chain in self._chains.values():
            chain.note()


INPUTS: dict[str, type[VolumeInput | TransformInput]] = {
    "volume": VolumeInput,
    "transform": TransformInput,
}
