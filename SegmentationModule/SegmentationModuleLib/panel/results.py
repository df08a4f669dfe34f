"""What came of it, and the ways on: to correct it, or to plan."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

import numpy as np
from slicer.i18n import tr as _

import slicer
from SegmentationModuleLib.case import VIEWS, Fields
from SegmentationModuleLib.panel.section import Section
from SurgicalPlanningLib.scene.describing import structure_names
from SurgicalPlanningLib.scene.nodes import add_node
from SurgicalPlanningLib.widgets.tables import Cell, Table
from SurgicalPlanningLib.widgets.text import Tone, say, spoken
from SurgicalPlanningLib.widgets.viewing import centre_slices

if TYPE_CHECKING:
    from SegmentationModuleLib.panel.whole import Panel

_TONES = {"found": Tone.GOOD, "doubtful": Tone.CAUTION, "missing": Tone.BAD, "edited": Tone.PLAIN}


class ResultsSection(Section):
    def __init__(self, panel: Panel) -> None:
        super().__init__("Results", panel)
        ui, self._rows = self.ui, list[Fields]()
        headings = [_("Structure"), _("mm³"), _("Misfit, mm"), _("Status")]
        self.table = Table(ui.table, headings, stretch=0, most_rows=16)
        for view in VIEWS:
            self.on_click(getattr(ui, view), partial(self._show, view))
        self.on(ui.table, "itemSelectionChanged()", self._go_to_the_row)
        self.on_click(ui.edit, self._edit)
        self.on_click(ui.plan, self._plan)

    def fill(self) -> None:
        ui, case = self.ui, self.case
        rows, self._rows = self._rows, case.rows()
        self.widget.setVisible(bool(self._rows))
        self.table.fill(list(map(_cells, self._rows)))
        if rows != self._rows:
            say(ui.details, "")
        by_reason: dict[str, list[str]] = {}
        for row in filter(lambda row: row["doubts"], self._rows):
            by_reason.setdefault(" ".join(row["doubts"]), []).append(spoken(row["name"]))
        reasons = (f"{', '.join(names)}: {reason}" for reason, names in by_reason.items())
        say(ui.reasons, "\n".join(reasons), Tone.CAUTION)
        say(ui.notes, " ".join(case.read("report", {}).get("notes", ())))
        getattr(ui, case.read("view", VIEWS[0])).setChecked(True)
        ui.views.setVisible(bool(case.reference("raw")))
        ui.plan.setEnabled(hasattr(slicer.modules, "trajectorymodule"))

    def _show(self, view: str) -> None:
        self.case.show(view)

    def _go_to_the_row(self) -> None:
        if (at := self.ui.table.currentRow()) < 0 or not (node := self.case.result):
            return
        row = self._rows[self.table.number_at(at)]
        say(self.ui.details, _details(row))
        segmentation = node.GetSegmentation()
        if segment_id := segmentation.GetSegmentIdBySegmentName(row["name"]):
            centre = node.GetSegmentCenterRAS(segment_id)
            if centre:
                centre_slices(np.array(centre))

    def _edit(self) -> None:
        self.case.show(VIEWS[0])
        slicer.util.selectModule("SegmentEditor")
        editor = slicer.util.getModuleWidget("SegmentEditor").editor
        editor.setSegmentationNode(self.case.result)
        editor.setSourceVolumeNode(self.case.scan)

    def _plan(self) -> None:
        """A case that plans on other anatomy is left as it is."""
        node = self.case.result
        self.case.show(VIEWS[0])
        for markup in self.case.markups():
            markup.SetDisplayVisibility(False)
        slicer.util.selectModule("TrajectoryModule")
        planner = slicer.util.getModuleWidget("TrajectoryModule").panel
        if planner.logic.case.references("anatomy") not in ([], [node]):
            name = slicer.mrmlScene.GetUniqueNameByString("Plan")
            planner.show_case(add_node("ScriptedModule", name))
        planner.logic.set_anatomy(node)
        is_ear = {"bony_labyrinth", "cochlea"} & set(structure_names(node))
        if is_ear and not planner.logic.case.settings.procedure:
            planner.logic.configure(procedure="cochlea")


def _cells(row: Fields) -> list[Cell]:
    volume, misfit, status = row["volume"], row["misfit"], row["status"]
    return [
        Cell(spoken(row["name"])),
        Cell(f"{volume:,.{1 if volume < 100 else 0}f}" if volume else ""),
        Cell("" if misfit is None else f"{misfit:.2f}"),
        Cell(_(status), _TONES[status]),
    ]


def _details(row: Fields) -> str:
    if row["status"] == "edited":
        return _("It was edited, so the fit's figures no longer hold.")
    figures = {
        "raw_volume": _("Raw volume {:,.1f} mm³."),
        "agreement": _("The networks agree to {:.2f}."),
        "in_space": _("Its shape is {:.1f} standard deviations from the mean."),
        "from_space": _("It lies {:.2f} mm from any shape that the model knows."),
    }
    told = [text.format(row[key]) for key, text in figures.items() if row[key] is not None]
    return " ".join([f"{spoken(row['name'])}:", *told, *row["notes"]])
