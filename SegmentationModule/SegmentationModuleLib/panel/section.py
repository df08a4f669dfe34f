"""What the sections of the panel have in common."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import slicer
from SegmentationModuleLib.case import Case
from SurgicalPlanningLib.scene.nodes import Node
from SurgicalPlanningLib.widgets.form import Form, choice_of, fill_choices
from SurgicalPlanningLib.widgets.placing import start_placing

if TYPE_CHECKING:
    from SegmentationModuleLib.panel.whole import Panel

_FORMS = Path(__file__).parents[2] / "Resources" / "UI"


class Section(Form):
    def __init__(self, form: str, panel: Panel) -> None:
        self.panel = panel
        super().__init__(_FORMS / f"{form}.ui", panel.complain)

    @property
    def case(self) -> Case:
        return self.panel.logic.case

    def fill(self) -> None:
        raise NotImplementedError


def fill_nodes(box: Any, nodes: Iterable[Node], current: Node | None, none: str) -> None:
    choices = [(none, None), *((node.GetName(), node.GetID()) for node in nodes)]
    fill_choices(box, choices, current and current.GetID())
    box.setCurrentIndex(max(box.currentIndex, 0))


def chosen_node(box: Any) -> Node | None:
    return slicer.mrmlScene.GetNodeByID(choice_of(box) or "")


def keep_placing(node: Node) -> None:
    """Until a right click, or until the markup is full."""
    node.SetDisplayVisibility(True)
    start_placing(node)
    if node.IsA("vtkMRMLMarkupsFiducialNode") and not node.GetRequiredNumberOfControlPoints():
        slicer.app.applicationLogic().GetInteractionNode().SetPlaceModePersistence(True)
