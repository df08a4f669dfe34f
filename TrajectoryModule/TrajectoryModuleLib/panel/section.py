"""What the sections of the panel have in common."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from SurgicalPlanningLib.widgets.form import Form
from TrajectoryModuleLib.case import Case
from TrajectoryModuleLib.logic import TrajectoryLogic

if TYPE_CHECKING:
    from TrajectoryModuleLib.panel.whole import Panel

FORMS = Path(__file__).parents[2] / "Resources" / "UI"


class Section(Form):
    def __init__(self, form: str, panel: Panel) -> None:
        super().__init__(FORMS / f"{form}.ui", panel.complain)
        self.panel = panel

    @property
    def logic(self) -> TrajectoryLogic:
        return self.panel.logic

    @property
    def case(self) -> Case:
        return self.logic.case

    def fill(self) -> None:
        """Show the case as it now is."""
        raise NotImplementedError
