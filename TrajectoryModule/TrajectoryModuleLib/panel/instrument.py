"""The instrument, and the limits of the search."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING, Any

from slicer.i18n import tr as _

from SurgicalPlanningLib.widgets.form import choice_of, fill_choices, set_number
from TrajectoryModuleLib import composing
from TrajectoryModuleLib.panel.section import Section

if TYPE_CHECKING:
    from TrajectoryModuleLib.panel.whole import Panel


class InstrumentSection(Section):
    def __init__(self, panel: Panel) -> None:
        super().__init__("Instrument", panel)
        for key in ("radius", "max_curvature", "max_length"):
            self.on(getattr(self.ui, key), "valueChanged(double)", partial(self._take, key))
        self.on(
            self.ui.motion,
            "activated(int)",
            lambda _: self._take("motion", choice_of(self.ui.motion)),
        )

    def fill(self) -> None:
        ui, base = self.ui, self.case.base
        self.widget.setVisible(base is not None)
        if not base:
            return
        instrument = composing.instrument(base, self.case.settings)
        for key in ("radius", "max_curvature", "max_length"):
            set_number(getattr(ui, key), instrument.get(key) or 0)
        motions = [
            (_("smooth curve"), "spline"),
            (_("arcs and lines"), "arcs"),
            (_("straight"), "straight"),
        ]
        fill_choices(ui.motion, motions, motion := instrument.get("motion", "spline"))
        ui.max_curvature.setEnabled(motion != "straight")
        curvature = instrument["max_curvature"] * (motion != "straight")
        bend = _("bend radius {mm:.3g} mm").format(mm=1 / curvature) if curvature else _("straight")
        ui.bendRadius.setText(bend)
        title = _("3. Instrument: {diameter:g} mm across, {bend}")
        self.widget.text = title.format(diameter=2 * instrument["radius"], bend=bend)

    def _take(self, key: str, value: Any) -> None:
        self.logic.configure(instrument={key: value})


class SearchSection(Section):
    KEYS = ("time_limit", "max_trajectories", "seed")

    def __init__(self, panel: Panel) -> None:
        super().__init__("Search", panel)
        for key, kind in zip(self.KEYS, ("double", "int", "int"), strict=True):
            self.on(getattr(self.ui, key), f"valueChanged({kind})", partial(self._take, key))

    def fill(self) -> None:
        self.widget.setVisible(self.case.base is not None)
        for key in self.KEYS:
            set_number(getattr(self.ui, key), getattr(self.case.settings, key))

    def _take(self, key: str, value: float) -> None:
        self.logic.configure(**{key: value})
