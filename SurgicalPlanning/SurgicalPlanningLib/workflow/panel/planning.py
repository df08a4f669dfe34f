"""The last three stages, which hold the Trajectory Planner's own sections."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

import qt
from slicer.i18n import tr as _

import slicer
from SurgicalPlanningLib.widgets.text import Tone, say
from SurgicalPlanningLib.workflow import states, work
from SurgicalPlanningLib.workflow.panel.part import Part
from SurgicalPlanningLib.workflow.states import Standing
from TrajectoryModuleLib.case import State
from TrajectoryModuleLib.composing import ENDS
from TrajectoryModuleLib.panel.end_row import EndRow

if TYPE_CHECKING:
    from SurgicalPlanningLib.workflow.panel.whole import Panel


class PlanStage(Part):
    def __init__(self, panel: Panel) -> None:
        super().__init__("PlanStage", panel)
        for section in (
            panel.anatomy,
            panel.structures,
            panel.ends,
            panel.instrument,
            panel.search,
        ):
            section.widget.text = section.widget.text.lstrip("0123456789. ")  # stages have numbers
            self.ui.sections.layout().addWidget(section.widget)
        self.on_click(self.ui.planner, self._open_the_planner)

    def fill(self) -> None:
        self.panel.anatomy.ui.phantom.hide()

    def words(self, standing: Standing) -> tuple[str, Tone] | None:
        case, procedure = self.flow.planner.case, self.flow.procedure
        if standing is Standing.DONE:
            return _("certified paths: {}").format(len(case.paths)), Tone.GOOD
        if standing is Standing.FAILED and states.is_planned(self.flow):
            return _("no path"), Tone.BAD
        if standing is Standing.STALE and case.state("result") is State.CURRENT:
            return _("press Plan to bring the case up to date"), Tone.CAUTION
        if standing is Standing.UNDECIDED and not procedure:
            return _("choose a procedure"), Tone.CAUTION
        if standing in (Standing.WAITING, Standing.READY) and procedure:
            text = _("ready: {}") if standing is Standing.READY else _("waiting: {}")
            return text.format(Path(procedure).stem), Tone.PLAIN
        return None

    def _open_the_planner(self) -> None:
        node = self.flow.planner.case.node
        slicer.util.selectModule("TrajectoryModule")
        slicer.util.getModuleWidget("TrajectoryModule").panel.show_case(node)


class ReviewStage(Part):
    def __init__(self, panel: Panel) -> None:
        super().__init__("ReviewStage", panel)
        self.ends = {which: EndRow(panel, which) for which in ENDS}
        for section in (*self.ends.values(), panel.path, panel.candidates):
            self.ui.sections.layout().addWidget(section.widget)

    def fill(self) -> None:
        planned = bool(self.flow.planner.case.paths)
        hint = _("Fly along the path, and confirm each end. The report says if you have not.")
        say(self.ui.hint, hint if planned else _("There is no path to review yet."))
        for row in self.ends.values():
            row.widget.setVisible(planned)
            row.fill()

    def words(self, standing: Standing) -> tuple[str, Tone] | None:
        if standing is Standing.UNDECIDED:
            return _("confirm the start and the goal"), Tone.CAUTION
        return None

    def open_report(self) -> None:
        self.panel.show_stage("review")
        self.panel.run_steps(work.report(self.flow), _("Writing the report"), self.open_files)

    def open_files(self, files: list[Any]) -> None:
        """In the desktop's browser or, without a report, its file manager."""
        if not files:
            self.panel.complain(
                _("The pipeline has no 'report' step. Add it, or reset the pipeline.")
            )
            return
        page = next((Path(f) for f in files if Path(f).suffix == ".html"), Path(files[0]).parent)
        opened = open_on_the_desktop(page)
        text = _("Opened {}. 'Save case' keeps it.") if opened else _("Open {} yourself.")
        self.panel.tell(text.format(page), Tone.GOOD if opened else Tone.CAUTION)


class NavigateStage(Part):
    def __init__(self, panel: Panel) -> None:
        super().__init__("NavigateStage", panel)

    def fill(self) -> None:
        unconfirmed = bool(self.flow.planner.case.paths) and not states.is_confirmed(self.flow)
        say(self.ui.caution, _("A proposed end is not confirmed yet.") * unconfirmed, Tone.CAUTION)

    def words(self, _standing: Standing) -> None:
        return None

    def navigate(self) -> None:
        node = self.flow.planner.case.node
        slicer.util.selectModule("ToolPoseModule")
        panel = slicer.util.getModuleWidget("ToolPoseModule").panel
        panel.logic.set_case(node)
        panel.refresh()


def open_on_the_desktop(path: Path) -> bool:
    return qt.QDesktopServices.openUrl(qt.QUrl.fromLocalFile(str(path)))
