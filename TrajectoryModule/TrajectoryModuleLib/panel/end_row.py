"""The state of the start or of the goal."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from slicer.i18n import tr as _

from SurgicalPlanningLib.widgets.text import Tone, say
from SurgicalPlanningLib.widgets.viewing import centre_slices
from TrajectoryModuleLib.case import Source
from TrajectoryModuleLib.panel.section import Section

if TYPE_CHECKING:
    from TrajectoryModuleLib.panel.whole import Panel


class EndRow(Section):
    def __init__(self, panel: Panel, which: str) -> None:
        super().__init__("End", panel)
        self.which, self._name = which, {"start": _("Start"), "goal": _("Goal")}[which]
        for button in (self.ui.confirm, self.ui.look, self.ui.place, self.ui.reset):
            button.setFixedWidth(button.fontMetrics().width(button.text) + 18)
        self.on_click(self.ui.confirm, lambda: self.logic.confirm(which))
        self.on_click(self.ui.look, lambda: centre_slices(self.case.handles[which].points[0]))
        self.on_click(self.ui.place, lambda: panel.picker.pick(self._name, self._move_to))
        self.on_click(self.ui.reset, lambda: self.logic.reset_end(which))

    def fill(self) -> None:
        source, fault = self.case.source(self.which), self.logic.view.faults.get(self.which)
        words, tone = {
            Source.NONE: (_("not placed"), Tone.CAUTION),
            Source.PROPOSED: (_("proposed"), Tone.CAUTION),
            Source.FILE: (_("from the file"), Tone.PLAIN),
            Source.REGION: (_("in your region"), Tone.PLAIN),
            Source.OWN: (_("placed by you"), Tone.PLAIN),
            Source.CONFIRMED: (_("confirmed"), Tone.GOOD),
        }[source]
        if (count := len(self.case.end(self.which)["poses"])) > 1:
            words += _(" ({count} places)").format(count=count)
        say(self.ui.status, f"{self._name}: {fault or words}", Tone.BAD if fault else tone)
        self.ui.confirm.setEnabled(not fault and source not in (Source.NONE, Source.CONFIRMED))
        self.ui.look.setEnabled(len(self.case.handles[self.which].points) > 0)
        self.ui.reset.setEnabled(self.case.handles[self.which].own_points is not None)

    def _move_to(self, position: Any) -> None:
        pose = self.case.handles[self.which].pose
        self.logic.set_end(self.which, position, pose["direction"] if pose else None)
