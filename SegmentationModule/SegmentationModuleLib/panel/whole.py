"""The panel: its sections, and the one piece of work that it has in hand."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

import qt
from slicer.i18n import tr as _
from vtk import vtkCommand

import slicer
from SegmentationModuleLib.logic import SegmentationLogic
from SegmentationModuleLib.panel.guided import GuidedSection
from SegmentationModuleLib.panel.model import ModelSection
from SegmentationModuleLib.panel.results import ResultsSection
from SegmentationModuleLib.panel.scan import ScanSection, scans
from SegmentationModuleLib.panel.training import TrainingSection
from surgical_planning.errors import Cancelled, InputError
from SurgicalPlanningLib.scene.nodes import Node, Observers, in_scene
from SurgicalPlanningLib.widgets.runner import Runner
from SurgicalPlanningLib.widgets.scrolling import scroll_to, scrolled_column
from SurgicalPlanningLib.widgets.text import Tone, say
from SurgicalPlanningLib.widgets.viewing import frame_node
from SurgicalPlanningLib.worker.operation import Steps


class Panel:
    def __init__(self, layout: Any) -> None:
        self.logic, self.runner = SegmentationLogic(), Runner(self._ended)
        self.scan, self.model = ScanSection(self), ModelSection(self)
        self.guided, self.results = GuidedSection(self), ResultsSection(self)
        self.training = TrainingSection(self)
        self._sections = [self.scan, self.model, self.guided, self.results, self.training]
        self.scroll = scrolled_column(section.widget for section in self._sections)
        self.status = qt.QLabel()
        self.status.setWordWrap(True)
        layout.addWidget(self.scroll, 1)
        layout.addWidget(self.status)
        layout.addWidget(self.runner.widget)
        self.tell("")
        self._open = self._chose_none = False
        self._soon = qt.QTimer(self.scroll)
        self._soon.setSingleShot(True)
        self._soon.connect("timeout()", self._update)
        self._scene, self._nodes = (Observers(lambda _: self.changed()) for _each in range(2))

    @property
    def settled(self) -> bool:
        return not self.runner.busy and not self._soon.isActive()

    def enter(self) -> None:
        self._open, scene = True, slicer.mrmlScene
        events = scene.NodeAddedEvent, scene.NodeRemovedEvent, scene.EndBatchProcessEvent
        self._scene.watch([scene], events)
        self._update()

    def leave(self) -> None:
        self._open = False
        self._nodes.stop()

    def close(self) -> None:
        self.leave()
        self._scene.stop()
        self.runner.stop()
        self.training.runner.stop()

    def show_scan(self, scan: Node | None) -> None:
        self.runner.stop()
        self.tell("")
        self._chose_none = scan is None
        self.logic.set_scan(scan)
        self.changed()

    def run(
        self, steps: Steps[Any], doing: str, then: Callable[[Any], Any], extras: Sequence[str] = ()
    ) -> None:
        self.tell("")
        self.runner.start(steps, doing, then, extras=extras)

    def segment(self, steps: Steps[Node], doing: str, extras: Sequence[str] = ()) -> None:
        self.run(steps, doing, self._segmented, extras)

    def tell(self, text: str, tone: Tone = Tone.GOOD) -> None:
        say(self.status, text, tone)

    def complain(self, text: str) -> None:
        self.tell(text, Tone.BAD)

    def changed(self) -> None:
        if not in_scene(self.logic.case.node):
            self.runner.stop()
        if not self._soon.isActive():
            self._soon.start(0)

    def _update(self) -> None:
        if not self._open or slicer.mrmlScene.IsBatchProcessing():
            return
        try:
            self._keep_a_case()
            for section in self._sections:
                with section.filling():
                    section.fill()
        except InputError as error:
            self.complain(str(error))
        markup = slicer.vtkMRMLMarkupsNode
        events = (
            vtkCommand.ModifiedEvent,
            markup.PointPositionDefinedEvent,
            markup.PointRemovedEvent,
        )
        self._nodes.watch([self.logic.case.node, *self.logic.case.markups()], events)

    def _keep_a_case(self) -> None:
        """The scene's only scan is taken unasked."""
        case, only = self.logic.case, next(iter(scans())) if len(scans()) == 1 else None
        gone = not in_scene(case.node) or (case.read("scanned") and not case.scan)
        if gone or (only and not case.scan and not self._chose_none):
            self.tell("")
            self._chose_none = False
            self.logic.set_scan(only)

    def _segmented(self, node: Node) -> None:
        counts = Counter(row["status"] for row in self.logic.case.rows())
        text = _("{found} found, {doubtful} doubtful, {missing} missing. Check each in the slices.")
        flagged = counts["doubtful"] or counts["missing"]
        self.tell(text.format_map(counts), Tone.CAUTION if flagged else Tone.GOOD)
        if self._open:
            self._update()
            frame_node(node)
            scroll_to(self.scroll, self.results.widget)

    def _ended(self, error: Exception | None) -> None:
        if isinstance(error, Cancelled):
            self.tell(_("Cancelled."), Tone.CAUTION)
        elif error:
            self.complain(str(error) or type(error).__name__)
        self.changed()
