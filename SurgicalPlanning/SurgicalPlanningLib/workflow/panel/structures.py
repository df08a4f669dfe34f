"""The second stage: where the structures come from, and how they came out."""

from __future__ import annotations

from pathlib import Path
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any, cast

from slicer.i18n import tr as _

import slicer
from SegmentationModuleLib import models
from SegmentationModuleLib.logic import SegmentationLogic
from SegmentationModuleLib.panel.model import described
from SegmentationModuleLib.panel.results import ResultsSection
from SurgicalPlanningLib.scene.describing import structure_names
from SurgicalPlanningLib.scene.document import users_nodes
from SurgicalPlanningLib.scene.nodes import Node
from SurgicalPlanningLib.widgets.form import choice_of, fill_choices
from SurgicalPlanningLib.widgets.text import Tone, say
from SurgicalPlanningLib.widgets.viewing import frame_node
from SurgicalPlanningLib.workflow import editing, states, work
from SurgicalPlanningLib.workflow.panel.part import Part
from SurgicalPlanningLib.workflow.states import Standing

if TYPE_CHECKING:
    from SurgicalPlanningLib.workflow.panel.whole import Panel


class StructuresStage(Part):
    def __init__(self, panel: Panel) -> None:
        super().__init__("StructuresStage", panel)
        ui = self.ui
        self._host = cast(Any, SimpleNamespace(complain=panel.complain))
        self.results = ResultsSection(self._host)
        self.results.ui.plan.hide()
        ui.results.layout().addWidget(self.results.widget)
        self._rows: list[dict[str, Any]] = []
        self.on(ui.source, "activated(int)", lambda _: self._use(choice_of(ui.source)))
        self.on_click(ui.segmenter, self._open_the_segmenter)

    def fill(self) -> None:
        ui, flow = self.ui, self.flow
        own = flow.anatomy if states.has_own_labels(flow) else []
        known = dict.fromkeys(filter(None, [*models.known_models(), flow.model]))
        choices = [(_("The model {}").format(Path(model).name), model) for model in known]
        others = [n for n in users_nodes("Segmentation") if n not in flow.references("made")]
        for node in dict.fromkeys([*own[:1], *others]):
            choices.append((_("The labels '{}'").format(node.GetName()), node.GetID()))
        fill_choices(ui.source, choices, own[0].GetID() if own else flow.model)
        if own:
            say(ui.about, _("These labels are planned on as they are, and saved with the case."))
        else:
            described(flow.model, ui.about)
        self._host.logic = SegmentationLogic(flow.scan)
        self._rows = (
            self._host.logic.case.rows() if self._host.logic.case.result in flow.anatomy else []
        )
        ui.results.setVisible(bool(self._rows))
        with self.results.filling():
            self.results.fill()

    def words(self, standing: Standing) -> tuple[str, Tone] | None:
        if standing is Standing.READY and self.flow.model:
            return _("ready, with {}").format(Path(self.flow.model).name), Tone.PLAIN
        if standing is not Standing.DONE:
            return None
        if flagged := sum(row["status"] in ("doubtful", "missing") for row in self._rows):
            return _("{} of {} need a look").format(flagged, len(self._rows)), Tone.CAUTION
        names = {name for node in self.flow.anatomy for name in structure_names(node)}
        text = _("your labels") if states.has_own_labels(self.flow) else _("{} found")
        return text.format(len(self._rows or names)), Tone.GOOD

    def segment(self) -> None:
        def done(nodes: list[Node]) -> None:
            frame_node(nodes[0])
            self.panel.tell(_("Check each structure in the slices. Then plan."), Tone.PLAIN)

        self.panel.show_stage("structures")
        self.panel.run_steps(work.structures(self.flow), _("Segmenting"), done)

    def _use(self, source: str | None) -> None:
        self.panel.runner.stop()
        if node := slicer.mrmlScene.GetNodeByID(source or ""):
            editing.use_labels(self.flow, [node])
        elif source:
            editing.use_model(self.flow, source)

    def _open_the_segmenter(self) -> None:
        scan = self.flow.scan
        slicer.util.selectModule("SegmentationModule")
        slicer.util.getModuleWidget("SegmentationModule").panel.show_scan(scan)
