"""The work on one scan. Each scan has its own, so no mark passes from one patient to another."""

from __future__ import annotations

from collections.abc import Hashable
from functools import lru_cache
from typing import Any

import numpy as np

import slicer
from surgical_planning.errors import InputError
from SurgicalPlanningLib.scene.anatomy_nodes import SEE_THROUGH
from SurgicalPlanningLib.scene.describing import content_stamp, described
from SurgicalPlanningLib.scene.document import Document, is_owned
from SurgicalPlanningLib.scene.nodes import Node, add_node, in_scene

Fields = dict[str, Any]
VIEWS = ("regularised", "raw", "both")
_STATUSES = ("missing", "doubtful", "edited", "found")
_as_made: dict[str, Hashable] = {}


class Case(Document):
    MODULE, VERSION = "SegmentationModule", 1

    @classmethod
    def of(cls, scan: Node | None) -> Case:
        """Without a scan, it is the case in which labels alone are regularised."""
        if scan is not None and not is_scan(scan):
            raise InputError("A scan is a scalar volume in the scene, and not a label map.")
        for node in cls.nodes():
            if node.GetNodeReference("scan") is scan and (scan or not node.GetParameter("scanned")):
                return cls(node)
        name = slicer.mrmlScene.GetUniqueNameByString("Segmenting")
        case = cls(add_node("ScriptedModule", name))
        if scan:
            case.refer("scan", [scan])
            case.write("scanned", True)
        return case

    @property
    def scan(self) -> Node | None:
        return self.reference("scan")

    @property
    def result(self) -> Node | None:
        return self.reference("result")

    def markups(self) -> list[Node]:
        count = self.node.GetNumberOfNodeReferenceRoles()
        nodes = (self.reference(self.node.GetNthNodeReferenceRole(n)) for n in range(count))
        return [node for node in nodes if node and node.IsA("vtkMRMLMarkupsNode")]

    def keep(self, result: Node, raw: Node | None, report: Fields) -> None:
        """The last result gives way, unless it was corrected or is being planned on."""
        if (last := self.result) and self._is_spare(last):
            slicer.mrmlScene.RemoveNode(last)
        elif last:
            last.SetDisplayVisibility(False)
        self.discard("raw")
        if raw:
            self.take_over("raw", raw)
        self.refer("result", [result])
        _as_made[result.GetID()] = content_stamp(result)
        self.write("report", report | {"cells": _cell_counts(result)})
        self.show("regularised")

    def rows(self) -> list[Fields]:
        """The findings, worst first. One whose segment has changed since says so, and no more."""
        if not self.result or not (report := self.read("report")):
            return []
        before, now, rows = report["cells"], _cell_counts(self.result), []
        for row in report["findings"]:
            if (count := now.get(name := row["name"], 0)) != before.get(name, 0):
                volume = row["volume"] * count / before[name] if before.get(name) else None
                doubts = [] if count else ["Its segment was emptied, renamed or removed."]
                status = "edited" if count else "missing"
                row = row | {"status": status, "volume": volume, "misfit": None, "doubts": doubts}
            rows.append(row)
        return sorted(rows, key=lambda row: _STATUSES.index(row["status"]))

    def show(self, view: str) -> None:
        """With "both", the raw result is solid, within the regularised one."""
        if view not in VIEWS:
            raise InputError(f"A view is one of {', '.join(VIEWS)}, not {view!r}.")
        raw = self.reference("raw")
        self.write("view", view := view if raw else "regularised")
        if raw:
            raw.SetDisplayVisibility(view != "regularised")
        if self.result:
            self.result.SetDisplayVisibility(view != "raw")
            display = self.result.GetDisplayNode()
            display.SetOpacity3D(3 * SEE_THROUGH if view == "both" else 1)
            display.SetVisibility2DFill(view != "both")

    @staticmethod
    def _is_spare(node: Node) -> bool:
        others = slicer.util.getNodesByClass("vtkMRMLScriptedModuleNode")
        planned_on = any(each.HasNodeReferenceID("anatomy", node.GetID()) for each in others)
        return not planned_on and _as_made.get(node.GetID()) == content_stamp(node)


def is_scan(node: Node) -> bool:
    is_volume = in_scene(node) and node.GetClassName() == "vtkMRMLScalarVolumeNode"
    return is_volume and not is_owned(node)


def _cell_counts(node: Node) -> dict[str, int]:
    return _counted(node.GetID(), content_stamp(node))


@lru_cache(maxsize=4)
def _counted(node_id: str, _stamp: Hashable) -> dict[str, int]:
    description = described(slicer.mrmlScene.GetNodeByID(node_id))
    layers = description.get("layers", ())
    return {
        each["name"]: int(np.count_nonzero(layers[each["layer"]]["labels"] == each["value"]))
        for each in description.get("segments", ())
        if each["layer"] is not None
    }
