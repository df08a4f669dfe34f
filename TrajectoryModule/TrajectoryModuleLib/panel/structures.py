"""Each structure's role and margin."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

import qt
from slicer.i18n import tr as _

import slicer
from SurgicalPlanningLib.scene.describing import is_segmentation
from SurgicalPlanningLib.widgets.check_list import fill_check_list, ticked
from SurgicalPlanningLib.widgets.tables import Cell, Table
from SurgicalPlanningLib.widgets.text import Tone, spoken
from TrajectoryModuleLib import composing
from TrajectoryModuleLib.composing import Fields
from TrajectoryModuleLib.drawing.anatomy import blank_scan, see_through
from TrajectoryModuleLib.panel.section import Section

if TYPE_CHECKING:
    from TrajectoryModuleLib.panel.whole import Panel

NAME, ROLE, USE, MARGIN = range(4)


class StructuresSection(Section):
    """Menus stand in for combo boxes, which the wheel would change as the table scrolls."""

    def __init__(self, panel: Panel) -> None:
        super().__init__("Structures", panel)
        ui = self.ui
        headings = [_("Structure"), _("Role"), _("Path"), _("Margin (mm)")]
        self.table = Table(ui.table, headings, stretch=NAME, most_rows=6)
        ui.table.horizontalHeader().setSectionResizeMode(ROLE, qt.QHeaderView.Stretch)
        ui.table.setSelectionMode(qt.QAbstractItemView.NoSelection)
        self.menu = qt.QMenu(ui.table)
        self._rows: list[Fields] = []
        self._shown: object = None
        self._uses = {"avoid": _("avoid"), "inside": _("stay inside"), "ignore": _("no obstacle")}
        self._unknown = _("unknown")
        self.on(ui.table, "cellClicked(int,int)", self._offer)
        self.on(ui.table, "cellChanged(int,int)", self._take_margin)
        self.on(ui.missing, "itemChanged(QListWidgetItem*)", lambda _: self._take_waivers())
        self.on_click(ui.edit, self._edit_labels)
        self.on_click(ui.fade, lambda: see_through(self.case))
        self.on_click(ui.reset, self._reset)

    def fill(self) -> None:
        base, settings, ui = self.case.base, self.case.settings, self.ui
        self.widget.setVisible(base is not None)
        ui.edit.setEnabled(any(map(is_segmentation, self.case.references("anatomy"))))
        if not base or (base, settings) == self._shown:
            return
        self._shown = base, settings
        unknown = {
            r["name"]
            for r in base["rows"]
            if base["roles"] and not r["roles"] and r["use"] == "avoid"
        }
        ordered = sorted(base["rows"], key=lambda row: _rank(row, unknown, base["roles"]))
        self._rows = composing.rows(base | {"rows": ordered}, settings)
        self.table.fill([self._cells(row, row["name"] in unknown) for row in self._rows])
        ui.table.setColumnHidden(ROLE, not base["roles"])
        ui.missingBox.setVisible(bool(base["missing"]))
        fill_check_list(
            ui.missing, [(spoken(role), role) for role in base["missing"]], settings.waive
        )
        ui.reset.setEnabled(bool(settings.uses or settings.margins))

    def _cells(self, row: Fields, unknown: bool) -> list[Cell]:
        settings, name = self.case.settings, row["name"]
        if row["empty"] and row["use"] == "ignore":
            return [Cell(spoken(name)), Cell(""), Cell(_("is empty"), Tone.CAUTION), Cell("")]
        role = spoken(", ".join(row["roles"])) or self._unknown
        own = [
            Tone.CAUTION if name in chosen else Tone.PLAIN
            for chosen in (settings.roles, settings.uses, settings.margins)
        ]
        return [
            Cell(spoken(name)),
            Cell(f"▾ {role}", Tone.BAD if unknown else own[0]),
            Cell(f"▾ {self._uses[row['use']]}", own[1]),
            Cell("")
            if row["use"] == "ignore"
            else Cell(float(row["margin"]), own[2], editable=True),
        ]

    def _offer(self, row: int, column: int) -> None:
        table, name, base = self.ui.table, self._rows[row]["name"], self.case.base
        if not base or (self._rows[row]["empty"] and self._rows[row]["use"] == "ignore"):
            return
        if column == MARGIN and self._rows[row]["use"] != "ignore":
            table.editItem(table.item(row, column))
        if column not in (ROLE, USE):
            return
        self.menu.clear()
        if column == ROLE:
            for role in (None, *base["roles"]):
                action = self.menu.addAction(spoken(role) if role else _("by its name"))
                self.on(action, "triggered()", partial(self.logic.assign_role, name, role))
        else:
            for use, text in self._uses.items():
                choose = partial(self.logic.configure, uses={name: use})
                self.on(self.menu.addAction(text), "triggered()", choose)
        corner = table.visualItemRect(table.item(row, column)).bottomLeft()
        self.menu.popup(table.viewport().mapToGlobal(corner))

    def _take_margin(self, row: int, column: int) -> None:
        self.table.forget()
        self._shown = None
        margin = self.ui.table.item(row, column).data(qt.Qt.DisplayRole)
        self.logic.configure(margins={self._rows[row]["name"]: float(margin)})

    def _take_waivers(self) -> None:
        self.logic.configure(waive=ticked(self.ui.missing))

    def _reset(self) -> None:
        settings = self.case.settings
        self.logic.configure(
            uses=dict.fromkeys(settings.uses), margins=dict.fromkeys(settings.margins)
        )

    def _edit_labels(self) -> None:
        node = next(filter(is_segmentation, self.case.references("anatomy")))
        slicer.util.selectModule("SegmentEditor")
        editor = slicer.util.getModuleWidget("SegmentEditor").editor
        editor.setSegmentationNode(node)
        if not editor.sourceVolumeNode():  # without one, every tool is disabled
            editor.setSourceVolumeNode(blank_scan(self.case))


def _rank(row: Fields, unknown: set[str], roles: list[str]) -> tuple[bool, bool, int]:
    """The unknown first, then whatever bears on the path, in the procedure's own order."""
    place = min(map(roles.index, row["roles"]), default=len(roles))
    return row["name"] not in unknown, row["use"] == "ignore", place
