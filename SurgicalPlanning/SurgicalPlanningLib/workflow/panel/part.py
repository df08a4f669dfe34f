"""What the guided panel's own sections have in common."""

from __future__ import annotations

from typing import TYPE_CHECKING

from slicer.i18n import tr as _

from SurgicalPlanningLib.widgets.form import Form
from SurgicalPlanningLib.widgets.text import Tone
from SurgicalPlanningLib.worker.process import MODULE_FOLDER
from SurgicalPlanningLib.workflow.flow import Flow
from SurgicalPlanningLib.workflow.states import Standing

if TYPE_CHECKING:
    from SurgicalPlanningLib.workflow.panel.whole import Panel


class Part(Form):
    def __init__(self, form: str, panel: Panel) -> None:
        super().__init__(MODULE_FOLDER / "Resources" / "UI" / f"{form}.ui", panel.complain)
        self.panel = panel

    @property
    def flow(self) -> Flow:
        return self.panel.flow


def in_words(standing: Standing) -> tuple[str, Tone]:
    return {
        Standing.WAITING: (_("waiting"), Tone.PLAIN),
        Standing.UNDECIDED: (_("needs you"), Tone.CAUTION),
        Standing.READY: (_("ready"), Tone.PLAIN),
        Standing.STALE: (_("out of date"), Tone.CAUTION),
        Standing.FAILED: (_("failed"), Tone.BAD),
        Standing.DONE: (_("done"), Tone.GOOD),
    }[standing]
