"""Which case is shown, and its problem file."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import qt
from slicer.i18n import tr as _

from SurgicalPlanningLib.scene.nodes import add_node
from TrajectoryModuleLib import work
from TrajectoryModuleLib.case import Case
from TrajectoryModuleLib.drawing.anatomy import give_the_slices_a_background
from TrajectoryModuleLib.panel.section import Section

if TYPE_CHECKING:
    from TrajectoryModuleLib.panel.whole import Panel


class CaseRow(Section):
    def __init__(self, panel: Panel) -> None:
        super().__init__("Case", panel)
        self.ui.cases.addAttribute("vtkMRMLScriptedModuleNode", "ModuleName", Case.MODULE)
        self.on(self.ui.cases, "nodeActivated(vtkMRMLNode*)", panel.show_case)
        self.on(self.ui.cases, "nodeAddedByUser(vtkMRMLNode*)", panel.show_case)
        self.on_click(self.ui.load, self._ask_to_load)
        self.on_click(self.ui.save, self._ask_to_save)

    def fill(self) -> None:
        self.ui.cases.setCurrentNode(self.case.node)
        self.ui.save.setEnabled(self.case.base is not None)

    def load(self, path: str) -> None:
        """Into a new case, unless this one is empty."""
        if self.case.references("anatomy"):
            self.panel.show_case(add_node("ScriptedModule", Path(path).stem))
        steps = work.load_problem(self.logic.view, path)
        self.panel.run(
            steps, _("Reading the problem"), lambda _: give_the_slices_a_background(self.case)
        )

    def save(self, path: str) -> None:
        steps, done = work.save_problem(self.logic.view, path), _("Wrote {path}.").format(path=path)
        self.panel.run(steps, _("Writing the problem"), lambda _: self.panel.tell(done))

    def _ask_to_load(self) -> None:
        if path := qt.QFileDialog.getOpenFileName(self.widget, _("Load problem"), "", "*.json"):
            self.load(path)

    def _ask_to_save(self) -> None:
        if path := qt.QFileDialog.getSaveFileName(
            self.widget, _("Save problem"), "problem.json", "*.json"
        ):
            self.save(path)
