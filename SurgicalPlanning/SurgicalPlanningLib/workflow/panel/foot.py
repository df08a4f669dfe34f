"""The foot of the guided panel, always in sight: how things stand, Run all, and the case."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import qt
from slicer.i18n import tr as _

from SurgicalPlanningLib.widgets.text import Tone, say
from SurgicalPlanningLib.workflow import states, work
from SurgicalPlanningLib.workflow.panel.part import Part
from TrajectoryModuleLib.case import State

if TYPE_CHECKING:
    from SurgicalPlanningLib.workflow.panel.whole import Panel


class Foot(Part):
    def __init__(self, panel: Panel) -> None:
        super().__init__("Foot", panel)
        ui, actions = self.ui, panel.actions
        ui.status.layout().addWidget(actions.widget)
        actions.ui.plan.hide()
        actions.ui.export.hide()
        ui.runAll.setStyleSheet("font-weight: bold; padding: 6px")
        self.on_click(ui.runAll, panel.run_all)
        self.on_click(ui.open, self._ask_to_open)
        self.on_click(ui.save, self._ask_to_save)

    def fill(self) -> None:
        """The planner's own words stand, unless they would mislead here."""
        flow, status = self.flow, self.panel.actions.ui.status
        case = flow.planner.case
        if self.panel.message or self.panel.logic.view.preview:
            return
        if case.state("result") is State.CURRENT and not states.is_planned(flow):
            say(
                status,
                _("The pipeline did not give the plan that is shown. Press Plan."),
                Tone.CAUTION,
            )
        elif not flow.anatomy or (
            flow.procedure and not (case.settings.procedure or case.read("given"))
        ):
            say(status, _("Research software, not a medical device."))

    def open(self, path: str) -> None:
        def opened(_nothing: None) -> None:
            self.panel.show_stage("scan")
            self.panel.tell(_("Opened {}. Press Run all.").format(Path(path).name), Tone.PLAIN)

        self.panel.run(work.open_case(self.flow, path), _("Reading the case"), opened)

    def save(self, path: str) -> None:
        def saved(files: list[Path]) -> None:
            text = _("Saved {}, which 'surgplan run' repeats.").format(path)
            report = files and _("The plan and its report are in {}.").format(files[0].parent)
            self.panel.tell(f"{text} {report or ''}".strip())

        self.panel.run_steps(work.save_case(self.flow, path), _("Saving the case"), saved)

    def _ask_to_open(self) -> None:
        if self.panel.may_start_over() and (
            path := self.panel.ask_for_a_file(_("Open case"), "*.json")
        ):
            self.open(path)

    def _ask_to_save(self) -> None:
        if path := qt.QFileDialog.getSaveFileName(
            self.widget, _("Save case"), "case.json", "*.json"
        ):
            self.save(path)
