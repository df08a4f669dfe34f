"""The guided case in the scene: its pipeline, its scan, and the planner's case that shows it.

A step's *recipe* is the digest of its parameters and of its inputs' recipes. What was made from it
is current only while that recipe is the scene's.
"""

from __future__ import annotations

import hashlib
from collections.abc import Hashable
from functools import lru_cache

import numpy as np

import slicer
from SegmentationModuleLib.frame import Frame
from SegmentationModuleLib.work import state_of
from surgical_planning.errors import InputError
from SurgicalPlanningLib.digest import digest
from SurgicalPlanningLib.scene.anatomy_link import AnatomyLink
from SurgicalPlanningLib.scene.document import Document
from SurgicalPlanningLib.scene.nodes import Node, add_node
from SurgicalPlanningLib.scene.transforms import matrix_to_world, placement_stamp
from SurgicalPlanningLib.workflow import graph
from SurgicalPlanningLib.workflow.graph import Fields, Graph
from TrajectoryModuleLib.logic import TrajectoryLogic

USUAL_MODEL = "thorax"
_LACKING = {
    "scan": "'scan' step",
    "structures": "step that feeds an anatomy to 'propose'",
    "poser": "'propose' step",
}


class Flow(Document):
    MODULE, VERSION = "SurgicalPlanning", 1

    @classmethod
    def current(cls) -> Flow:
        """The scene's latest, so one that came with a scene goes before one that was there."""
        return cls(next(reversed(cls.nodes()), None) or add_node("ScriptedModule", "Workflow"))

    @property
    def steps(self) -> Graph:
        return self.read("steps") or graph.usual(USUAL_MODEL)

    @steps.setter
    def steps(self, steps: Graph) -> None:
        self.write("steps", steps)

    @property
    def marks(self) -> graph.Landmarks:
        return graph.landmarks(self.steps)

    @property
    def scan(self) -> Node | None:
        return self.reference("scan")

    @property
    def planner(self) -> TrajectoryLogic:
        logic = TrajectoryLogic(self.reference("planner"))
        self.refer("planner", [logic.case.node])
        return logic

    @property
    def anatomy(self) -> list[Node]:
        """The structures that are planned on."""
        return self.planner.case.references("anatomy")

    @property
    def procedure(self) -> str | None:
        return self.planner.case.settings.procedure or self.parameter(self.marks.poser, "procedure")

    @property
    def model(self) -> str | None:
        name = graph.first(self.steps, graph.SEGMENTING, self.marks.structures)
        return self.parameter(name, "model")

    def parameter(self, name: str | None, key: str) -> str | None:
        return self.steps[name]["parameters"].get(key) if name else None

    def needed(self, landmark: str) -> str:
        if not (name := getattr(self.marks, landmark)):
            lacking = _LACKING.get(landmark, f"'{landmark.replace('search', 'plan')}' step")
            raise InputError(f"The pipeline has no {lacking}. Add it, or reset the pipeline.")
        return name

    def takes_scene_labels(self, name: str | None) -> bool:
        """A reader of labels that names no file stands for those that the user chose."""
        return name is not None and self.steps[name] | {"at": 0} == graph.step("labels") | {"at": 0}

    def scan_is_due(self) -> bool:
        """Whether the scan's step names a file that the scene does not show."""
        if not (name := self.marks.scan) or not self.parameter(name, "path"):
            return False
        loaded = self.read("loaded", {}).get("parameters")
        return not self.scan or loaded != self.steps[name]["parameters"]

    def takes_scene_scan(self, name: str) -> bool:
        """Unless the volume is still what was read from the step's file."""
        if name != self.marks.scan or self.scan_is_due():
            return False
        as_read = self.read("loaded", {}).get("volume") if self.parameter(name, "path") else None
        return not self.scan or as_read != self.scan_digest()

    def scan_digest(self) -> str | None:
        node = self.scan
        return node and _scan_digest(node.GetID(), state_of(node), placement_stamp(node))

    def recipes(self) -> dict[str, str]:
        steps, scan, found = self.steps, self.marks.scan, dict[str, str]()
        for name in graph.upstream(steps, steps):
            step, scene = steps[name], self.scan_digest() if name == scan else None
            if self.takes_scene_labels(name):
                scene = AnatomyLink(self.references("labels")).digest
            inputs = {key: found[source] for key, source in step["inputs"].items()}
            found[name] = digest(step["kind"], step["parameters"], inputs, scene)
        return found

    def in_use(self) -> list[str]:
        return graph.in_use(self.steps)


def scan_fields(node: Node) -> Fields:
    if matrix_to_world(node) is None:
        raise InputError(f"A nonlinear transform bends '{node.GetName()}'. Harden it first.")
    return Frame(node).scan()


@lru_cache(maxsize=2)
def _scan_digest(node_id: str, *_stamps: Hashable) -> str | None:
    try:
        scan = scan_fields(slicer.mrmlScene.GetNodeByID(node_id))
    except InputError:  # which running the step reports
        return None
    voxels = hashlib.sha256(np.ascontiguousarray(scan["values"]).data).hexdigest()
    return digest(voxels, scan["values"].shape, scan["ijk_to_ras"])
