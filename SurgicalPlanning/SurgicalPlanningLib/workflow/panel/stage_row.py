"""A stage's line at the top of the panel: its name, how it stands, and its main button."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from SurgicalPlanningLib.widgets.text import Tone, say
from SurgicalPlanningLib.workflow.panel.part import Part, in_words
from SurgicalPlanningLib.workflow.states import Standing

if TYPE_CHECKING:
    from SurgicalPlanningLib.workflow.panel.whole import Panel


class StageRow(Part):
    def __init__(
        self, panel: Panel, name: str, title: str, verb: str, act: Callable[[], Any]
    ) -> None:
        super().__init__("Stage", panel)
        ui, letter = self.ui, self.widget.fontMetrics().width("x")
        ui.title.text, ui.button.text = title, verb
        ui.title.setFixedWidth(17 * letter)
        ui.button.setFixedWidth(17 * letter)
        ui.state.setMinimumWidth(1)  # a long name is cut off, and does not widen the panel
        self.on_click(ui.title, lambda: panel.show_stage(name))
        self.on_click(ui.button, act)

    def show(self, standing: Standing, words: tuple[str, Tone] | None) -> None:
        say(self.ui.state, *(words or in_words(standing)))
        self.ui.button.setEnabled(standing is not Standing.WAITING)
