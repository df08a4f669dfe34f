"""A path's certificate, for the chosen path and for a checked curve alike."""

from __future__ import annotations

from typing import Any

from slicer.i18n import tr as _

from SurgicalPlanningLib.widgets.tables import Cell, Table
from SurgicalPlanningLib.widgets.text import Tone
from TrajectoryModuleLib.composing import Fields


class ClearanceTable(Table):
    def __init__(self, widget: Any) -> None:
        headings = [
            _("Structure"),
            _("Clearance\n(mm)"),
            _("Margin\n(mm)"),
            _("Allowance\n(mm)"),
            _("At\n(mm)"),
        ]
        super().__init__(widget, headings, stretch=0, most_rows=4)

    def show(self, path: Fields | None) -> None:
        self.fill([_cells(each) for each in path["narrowest"]] if path else [])


def _cells(narrowest: Fields) -> list[Cell]:
    return [
        Cell(narrowest["name"]),
        Cell(f"{narrowest['clearance']:.2f}", Tone.BAD if narrowest["missed"] else Tone.PLAIN),
        Cell(f"{narrowest['margin']:g}"),
        Cell(f"{narrowest['allowance']:g}"),
        Cell(f"{narrowest['along']:.1f}"),
    ]


def touches(path: Fields) -> list[str]:
    """A sentence for each structure that the instrument goes into."""
    crosses = _("Crosses {name} for {mm:.1f} mm: it is not set as an obstacle.")
    enters = _("Enters {name} by up to {mm:.2f} mm at an end, as allowed.")
    return [
        sentence.format(name=name, mm=mm)
        for sentence, key in ((crosses, "crossed"), (enters, "entered"))
        for name, mm in path[key].items()
    ]
