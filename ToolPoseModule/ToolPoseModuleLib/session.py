"""What is known about the tool and the patient.

The settings and the tool's calibration are saved with the scene. The registration is not: it
holds only while nothing has moved, which a file cannot vouch for.
"""

from __future__ import annotations

from typing import Any

from surgical_planning.errors import InputError
from SurgicalPlanningLib.scene.document import Document
from SurgicalPlanningLib.scene.nodes import Node
from ToolPoseModuleLib.settings import Settings
from TrajectoryModuleLib.case import Case
from TrajectoryModuleLib.view import View

Fields = dict[str, Any]


class Session(Document):
    """`touched` has a touch for each landmark's ID. `revision` counts the changes."""

    MODULE, VERSION = "ToolPoseModule", 1

    def __init__(self, node: Node) -> None:
        super().__init__(node)
        self.settings = Settings().changed(self.read("settings", {}))
        self.registration: Fields | None = None
        self.registered_on: str | None = None  # the digest of the anatomy
        self.touched: dict[str, list[Any]] = {}
        self.revision = 0

    @property
    def view(self) -> View | None:
        """Of the planner's case that was chosen, or else of the first with a plan."""
        nodes = self.references("case") or Case.nodes()
        views = [View.of(node) for node in nodes]
        return next((view for view in views if view.case.paths), next(iter(views), None))

    def configure(self, changes: Fields) -> None:
        """Whatever was found under the settings that change is dropped."""
        before, after = self.settings, self.settings.changed(changes)
        if (before.tool, before.of_images) != (after.tool, after.of_images):
            self.write("tip", None)
            self.write("axis", None)
            if self.registration and not self.registration["residuals"]:
                self.forget_the_patient()  # it was declared for that one tool
        if _frame(before) != _frame(after) or _is_another_device(before, after):
            self.forget_the_patient()
        self.settings = after
        self.write("settings", vars(after))
        self.revision += 1

    def choose(self, role: str, node: Node | None) -> None:
        self.refer(role, [node] if node else [])
        self.revision += 1

    def forget_the_patient(self) -> None:
        self.registration, self.touched = None, {}
        self.revision += 1

    def rig(self) -> Fields:
        settings = self.settings
        if settings.of_images and not (settings.model and settings.camera):
            raise InputError("A pose from images needs a detector and the camera's calibration.")
        if not settings.tool:
            raise InputError("Choose the tool.")
        if not (settings.reference or settings.patient_fixed):
            raise InputError("Choose the reference on the patient, or say that they are fixed.")
        return {
            "in_video": settings.of_images,
            "tool": settings.tool,
            "reference": None if settings.patient_fixed else settings.reference,
            "patient_fixed": settings.patient_fixed,
            "tracker_error": settings.tracker_error,
            "tip": self.read("tip"),
            "axis": self.read("axis"),
            "registration": self.registration,
        }

    def adopt(self, rig: Fields) -> None:
        if (before := self.read("tip")) and before != rig["tip"]:
            self.touched = {}
        self.write("tip", rig["tip"])
        self.write("axis", rig["axis"])
        self.registration = rig["registration"]
        self.revision += 1

    def register(self, rig: Fields) -> None:
        """Adopt a rig whose registration is new."""
        self.adopt(rig)
        self.registered_on = view.case.anatomy.digest if (view := self.view) else None


def _frame(settings: Settings) -> tuple[Any, ...]:
    """What the poses are relative to."""
    reference = None if settings.patient_fixed else settings.reference
    return reference, settings.of_images and (settings.camera, settings.tools)


def _is_another_device(before: Settings, after: Settings) -> bool:
    """Without a reference, a registration holds only for the tracker or camera that made it."""
    moved = before.address and before.address != after.address
    return after.patient_fixed and bool(moved or before.camera_number != after.camera_number)
