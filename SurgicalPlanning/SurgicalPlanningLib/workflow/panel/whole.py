"""The guided panel. It is the Trajectory Planner's, with that one's sections laid out in stages."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import qt
from slicer.i18n import tr as _
from vtk import vtkCommand

import slicer
from surgical_planning.errors import InputError
from SurgicalPlanningLib import packages
from SurgicalPlanningLib.scene.nodes import Node, Observers, add_node, in_scene
from SurgicalPlanningLib.set_up import phantom_steps
from SurgicalPlanningLib.widgets.scrolling import scrolled_column
from SurgicalPlanningLib.widgets.set_up_panel import SetUpPanel
from SurgicalPlanningLib.widgets.viewing import centre_slices, frame, frame_node
from SurgicalPlanningLib.worker.operation import Steps
from SurgicalPlanningLib.workflow import editing, engine, graph, states, work
from SurgicalPlanningLib.workflow.flow import Flow
from SurgicalPlanningLib.workflow.logic import WorkflowLogic
from SurgicalPlanningLib.workflow.panel.foot import Foot
from SurgicalPlanningLib.workflow.panel.pipeline import PipelineTab
from SurgicalPlanningLib.workflow.panel.planning import NavigateStage, PlanStage, ReviewStage
from SurgicalPlanningLib.workflow.panel.scan import ScanStage
from SurgicalPlanningLib.workflow.panel.stage_row import StageRow
from SurgicalPlanningLib.workflow.panel.structures import StructuresStage
from SurgicalPlanningLib.workflow.states import Standing
from TrajectoryModuleLib.case import State
from TrajectoryModuleLib.panel.whole import Panel as PlannerPanel

GUIDED, PIPELINE, SET_UP = range(3)
_EXTRAS = {"networks": "segment", "remesh": "remesh"}


class Panel(PlannerPanel):
    flow: Flow

    def __init__(self, layout: Any) -> None:
        self.workflow = WorkflowLogic()
        self._background: Node = None
        self._flow_events = Observers(lambda _: self.refresh())
        super().__init__(layout)

    def refresh(self) -> None:
        self._changed()

    def show_stage(self, name: str) -> None:
        self.rows[name].ui.title.setChecked(True)
        for each, stage in self.stages.items():
            stage.widget.setVisible(each == name)
        self.scroll.verticalScrollBar().setValue(0)

    def run_steps(
        self, steps: Steps[Any], doing: str, then: Callable[[Any], Any], until: str = ""
    ) -> None:
        """With the packages that the case needs, or that one step does."""
        steps_needed = graph.upstream(self.flow.steps, [until]) if until else self.flow.in_use()
        kinds = {self.flow.steps[name]["kind"] for name in steps_needed}
        self.run(steps, doing, then, [_EXTRAS[kind] for kind in kinds & _EXTRAS.keys()])

    def plan(self) -> None:
        self.show_stage("plan")
        self.run_steps(work.plan(self.flow), _("Planning"), self._planned)

    def run_all(self) -> None:
        if self.flow.marks.scan in self.flow.in_use() and not (
            self.flow.scan or self.flow.scan_is_due()
        ):
            self.stages["scan"].ask_for_a_file(then=self.run_all)
        else:
            self.run_steps(work.run_all(self.flow), _("Running"), self._planned)

    def load_phantom(self) -> None:
        """Its true labels, for which there is no scan."""

        def use(node: Node) -> None:
            editing.start_over(self.flow)
            self.flow.write("scanned", True)  # so that no volume in the scene is taken for its scan
            editing.use_labels(self.flow, [node])
            frame_node(node)

        if self.may_start_over():
            self.run(phantom_steps(), _("Generating the phantom"), use)

    def learn_kinds(self) -> None:
        self.run(self.workflow.learn_kinds(), _("Asking for the kinds of step"))

    def may_start_over(self) -> bool:
        question = _("This starts another case. The present plan is dropped, unless it was saved.")
        return not self.logic.case.paths or slicer.util.confirmOkCancelDisplay(question)

    def ask_for_a_file(self, title: str, pattern: str = "") -> str:
        return qt.QFileDialog.getOpenFileName(self.tabs, title, "", pattern)

    def leave(self) -> None:
        super().leave()
        if hasattr(self, "flow") and in_scene(self.flow.node):
            self.pipeline.leave()

    def close(self) -> None:
        super().close()
        self._flow_events.stop()
        self.set_up.runner.stop()

    def _lay_out(self, layout: Any) -> None:
        scan, structures = ScanStage(self), StructuresStage(self)
        plan, review, navigate = PlanStage(self), ReviewStage(self), NavigateStage(self)
        table = [
            (scan, _("1  Scan"), _("Open..."), scan.ask_for_a_file),
            (structures, _("2  Structures"), _("Segment"), structures.segment),
            (plan, _("3  Plan"), _("Plan"), self.plan),
            (review, _("4  Review"), _("Open report"), review.open_report),
            (navigate, _("5  Navigate"), _("Navigate"), navigate.navigate),
        ]
        named: dict[str, Any] = dict(zip(states.STAGES, table, strict=True))
        self.stages: dict[str, Any] = {name: row[0] for name, row in named.items()}
        self.rows = {name: StageRow(self, name, *row[1:]) for name, row in named.items()}
        self.pipeline, self.set_up, self.foot = PipelineTab(self), SetUpPanel(), Foot(self)
        self.scroll = scrolled_column(stage.widget for stage in self.stages.values())
        self.tabs, guided = qt.QTabWidget(), qt.QWidget()
        column, self._titles = qt.QVBoxLayout(guided), qt.QButtonGroup(guided)
        column.setSpacing(3)
        column.setContentsMargins(2, 4, 0, 0)
        for row in self.rows.values():
            self._titles.addButton(row.ui.title)
            column.addWidget(row.widget)
        column.addSpacing(6)
        column.addWidget(self.scroll, 1)
        unused = qt.QWidget(guided)  # without a parent, these sections would become windows
        unused.hide()
        for section in (self.case_row, self.check):
            section.widget.setParent(unused)
        self.tabs.addTab(guided, _("Guided"))
        self.tabs.addTab(scrolled_column([self.pipeline.widget]), _("Pipeline"))
        self.tabs.addTab(scrolled_column([self.set_up.widget]), _("Set-up"))
        self.tabs.connect("currentChanged(int)", self._show_tab)
        # The tabs take what room there is, so that Slicer never scrolls the foot out of sight.
        self.tabs.setSizePolicy(qt.QSizePolicy.Preferred, qt.QSizePolicy.Ignored)
        self.tabs.setMinimumHeight(280)
        layout.addWidget(self.tabs, 1)
        layout.addWidget(self.foot.widget)
        self.show_stage("scan")

    def _show_tab(self, number: int) -> None:
        if number != PIPELINE:
            self.pipeline.leave()
        elif not self.workflow.known_kinds() and not self.runner.busy:
            self.learn_kinds()
        self.refresh()

    def _keep_a_case(self) -> None:
        if not hasattr(self, "flow") or Flow.nodes()[-1:] != [self.flow.node]:
            self._take_the_scenes_flow()
        node = self.flow.planner.case.node
        if not hasattr(self, "logic") or self.logic.case.node is not node:
            self.show_case(node)
        self._flow_events.watch([self.flow.node], [vtkCommand.ModifiedEvent])
        if not self.runner.busy:
            self.foot.careful(editing.take_what_is_there)(self.flow)

    def _take_the_scenes_flow(self) -> None:
        self.runner.stop()
        if hasattr(self, "flow"):
            engine.forget()
        try:
            self.flow = Flow.current()
        except InputError as error:
            self.flow = Flow(add_node("ScriptedModule", "Workflow"))
            qt.QTimer.singleShot(0, partial(self.complain, str(error)))
        self.show_stage("scan")

    def _fill(self) -> None:
        super()._fill()
        if self.logic.view.dragged:
            return
        for part in (*self.stages.values(), self.foot):
            with part.filling():
                part.fill()
        for name, standing in states.of_stages(self.flow).items():
            self.rows[name].show(standing, self.stages[name].words(standing))
        if self.tabs.currentIndex == PIPELINE:
            with self.pipeline.filling():
                self.pipeline.fill()
        elif self.tabs.currentIndex == SET_UP:
            self.set_up.refresh()
        self._show_the_scan()

    def _start_what_is_due(self) -> None:
        super()._start_what_is_due()
        lacking = self.tabs.currentIndex == PIPELINE and not self.workflow.known_kinds()
        if lacking and not (self.runner.busy or self.message or packages.missing()):
            self.learn_kinds()

    def _show_the_scan(self) -> None:
        shown = self.flow.reference("shown_0")
        scan: Node = shown if shown and shown.IsA("vtkMRMLScalarVolumeNode") else self.flow.scan
        if scan is not self._background:  # an earlier patient's must not stay behind new labels
            slicer.util.setSliceViewerLayers(background=scan)
            if scan and not self.flow.anatomy and not shown:
                frame_node(scan)
                slicer.util.resetSliceViews()
        self._background = scan

    def _frame_new_ends(self) -> None:
        """Here the views go to the structures, and then to the path."""

    def _planned(self, _result: Any) -> None:
        case = self.logic.case
        if case.state("result") is not State.CURRENT:
            return
        path = case.chosen_path
        self.show_stage("review" if path else "plan")
        if path:
            frame(np.array(path["points"]))
        else:
            frame_node(self.flow.anatomy[0])
        centre_slices(path["points"][-1] if path else case.read("result")["diagnosis"]["position"])

    def _ended(self, error: Exception | None) -> None:
        super()._ended(error)
        if isinstance(error, InputError):
            stages = states.of_stages(self.flow).items()
            stuck = Standing.FAILED, Standing.UNDECIDED
            if name := next((n for n, each in stages if n != "scan" and each in stuck), None):
                self.show_stage(name)
