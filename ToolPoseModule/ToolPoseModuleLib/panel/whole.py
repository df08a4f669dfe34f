"""The panel. Its timer keeps the stream going, whichever module is open."""

from __future__ import annotations

import time
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import qt
from slicer.i18n import tr as _

import slicer
from surgical_planning.errors import Cancelled, InputError
from SurgicalPlanningLib import packages
from SurgicalPlanningLib.scene.nodes import Observers, add_node, in_scene
from SurgicalPlanningLib.widgets.runner import Runner
from SurgicalPlanningLib.widgets.text import Tone, say
from SurgicalPlanningLib.worker.failures import WorkerError
from SurgicalPlanningLib.worker.operation import Steps
from ToolPoseModuleLib.logic import WAIT, ToolPoseLogic
from ToolPoseModuleLib.panel import viewing
from ToolPoseModuleLib.panel.guidance import GuidanceSection
from ToolPoseModuleLib.panel.labels import LabelsSection
from ToolPoseModuleLib.panel.readout import Readout
from ToolPoseModuleLib.panel.rig import RigSection
from ToolPoseModuleLib.panel.section import Section
from ToolPoseModuleLib.panel.source import SourceSection

TICK_MS, _LAYING_OUT_MS = 2, 100
_BETWEEN_RATES = 1.0  # seconds


class Panel:
    logic: ToolPoseLogic

    def __init__(self, layout: Any) -> None:
        self.readout, self.runner, self.message = Readout(), Runner(self._ended), qt.QLabel()
        self.button, self.rate = qt.QPushButton(), qt.QLabel()
        self.source, self.rig = SourceSection(self), RigSection(self)
        self.guidance, self.labels = GuidanceSection(self), LabelsSection(self)
        self._sections = self.source, self.rig, self.guidance, self.labels
        self._lay_out(layout)
        self._seen: Hashable = None
        self._rated = 0.0
        self._timer, self._soon = qt.QTimer(self.scroll), qt.QTimer(self.scroll)
        self._timer.setInterval(TICK_MS)
        self._timer.connect("timeout()", self._tick)
        self._soon.setSingleShot(True)
        self._soon.connect("timeout()", self._fill)
        self.button.connect("clicked()", self._start_or_stop)
        self._scene, scene = Observers(lambda _: self.refresh()), slicer.mrmlScene
        self._scene.watch([scene], [scene.EndCloseEvent, scene.EndImportEvent])
        self.tell("")
        self._fill()

    @property
    def settled(self) -> bool:
        return not self.runner.busy and not self._soon.isActive()

    def close(self) -> None:
        for each in (self.runner, self._timer, self._soon, self._scene):
            each.stop()
        self.rig.close()
        self.labels.close()
        self.logic.stream.listeners.remove(self._show)
        self.logic.stream.abandon()

    def refresh(self) -> None:
        self._soon.start(0)

    def start(self) -> None:
        self.tell("")
        try:
            settings = self.logic.session.settings
            settings.opening()
            packages.install(*settings.extras, ask=True)
            self.logic.labelling.resume()
            self.logic.stream.start()
        except (InputError, WorkerError) as error:
            self.complain(str(error))
            return
        if settings.of_images:
            viewing.show_the_video_view()

    def run(
        self,
        steps: Steps[Any],
        doing: str,
        then: Callable[[Any], Any] | None = None,
        extras: Sequence[str] = (),
    ) -> None:
        self.tell("")
        self.runner.start(steps, doing, then, extras=extras)

    def tell(self, text: str, tone: Tone = Tone.GOOD) -> None:
        say(self.message, text, tone)
        self.refresh()

    def complain(self, text: str) -> None:
        self.tell(text, Tone.BAD)

    def scroll_to(self, section: Section) -> None:
        """Once the sections have made room for what they now show."""
        bar = self.scroll.verticalScrollBar()
        qt.QTimer.singleShot(_LAYING_OUT_MS, lambda: bar.setValue(section.widget.y))

    def _lay_out(self, layout: Any) -> None:
        self.scroll, inner, row = qt.QScrollArea(), qt.QWidget(), qt.QHBoxLayout()
        column = qt.QVBoxLayout(inner)
        column.setContentsMargins(0, 0, 2, 0)
        for section in self._sections:
            column.addWidget(section.widget)
        column.addStretch(1)
        self.scroll.setWidget(inner)
        self.scroll.setWidgetResizable(True)
        self.scroll.setFrameShape(qt.QFrame.NoFrame)
        self.scroll.setMinimumWidth(inner.fontMetrics().width("x") * 66)
        self.message.setWordWrap(True)
        row.addWidget(self.button, 1)
        row.addWidget(self.rate, 1)
        layout.addWidget(self.readout)
        layout.addLayout(row)
        layout.addWidget(self.message)
        layout.addWidget(self.runner.widget)
        layout.addWidget(self.scroll, 1)

    def _start_or_stop(self) -> None:
        if self.logic.stream.running:
            self.logic.stream.stop()
        else:
            self.start()

    def _tick(self) -> None:
        stream = self.logic.stream
        if not slicer.mrmlScene.IsBatchProcessing():
            stream.tick(WAIT)
        if not stream.busy:
            self._timer.stop()
            self.complain(stream.failure)

    def _show(self) -> None:
        stream, settings = self.logic.stream, self.logic.session.settings
        shown, title = stream.shown, stream.shown.status.upper()
        if stream.busy and not self._timer.isActive():
            self._timer.start()
        if shown.tool is not None and not settings.is_live:
            title += _(" (not live)")
        self.readout.show_guidance(shown, stream.drawing.radius, title, figures=stream.guides)
        viewing.annotate(shown.status, "" if shown.status in ("off", "video only") else title)
        if stream.frames and in_scene(image := stream.drawing.nodes.get("Live image")):
            viewing.keep_in_view(image)
        if settings.slices_follow and shown.tool is not None:
            slicer.modules.markups.logic().JumpSlicesToLocation(*shown.tool[:3, 3], True, 0)
        if time.monotonic() - self._rated > _BETWEEN_RATES or not stream.running:
            self._rated = time.monotonic()
            self.rate.setText(_rate(stream.frames) if stream.running else "")
        state = stream.running, stream.is_open, tuple(stream.markers), stream.session.revision
        if state != self._seen:
            self._seen = state
            self.refresh()

    def _fill(self) -> None:
        if slicer.mrmlScene.IsBatchProcessing():
            return
        try:
            logic = ToolPoseLogic()
        except InputError as error:
            add_node("ScriptedModule", "Tracking").SetAttribute("ModuleName", "ToolPoseModule")
            self.complain(str(error))
            logic = ToolPoseLogic()
        if self._show not in logic.stream.listeners:
            self.runner.stop()
            self.logic = logic
            logic.stream.listeners.append(self._show)
        self.button.setText(_("Stop") if logic.stream.running else _("Start"))
        for section in self._sections:
            with section.filling():
                section.fill()
        self._show()

    def _ended(self, error: Exception | None) -> None:
        if isinstance(error, Cancelled):
            self.tell(_("Cancelled."), Tone.CAUTION)
        elif error:
            self.complain(str(error) or type(error).__name__)
        self.refresh()


def _rate(frames: Sequence[tuple[float, float]]) -> str:
    recent = [frame for frame in frames if time.time() - frame[0] < 2 * _BETWEEN_RATES]
    if len(recent) < 3:
        return ""
    rate, delay = (len(recent) - 1) / (recent[-1][0] - recent[0][0]), max(f[1] for f in recent)
    late = _(", up to {delay:.0f} ms late").format(delay=delay * 1e3) if delay < 60 else ""
    return _("{rate:.0f} frames a second").format(rate=rate) + late
