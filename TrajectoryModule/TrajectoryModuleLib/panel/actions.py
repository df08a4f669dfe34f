"""The foot of the panel, which is always in sight: how things stand, Plan and Export."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import qt
from slicer.i18n import tr as _

import slicer
from SurgicalPlanningLib.widgets.text import Tone, say, spoken
from TrajectoryModuleLib import work
from TrajectoryModuleLib.case import Case, Source, State
from TrajectoryModuleLib.composing import ENDS, Fields
from TrajectoryModuleLib.panel.section import Section

if TYPE_CHECKING:
    from TrajectoryModuleLib.panel.whole import Panel


class Actions(Section):
    def __init__(self, panel: Panel) -> None:
        super().__init__("Actions", panel)
        self.ui.progress.layout().addWidget(panel.runner.widget)
        self.on_click(self.ui.plan, panel.plan)
        self.on_click(self.ui.export, self._ask_to_export)

    def fill(self) -> None:
        case = self.case
        self.ui.plan.setEnabled(bool(case.references("anatomy")))
        self.ui.export.setEnabled(
            case.state("result") is State.CURRENT and not self.logic.view.preview
        )
        text, tone = self.panel.message or self._standing()
        if case.state("result") in (State.STALE, State.UNVERIFIED) and not self.logic.view.preview:
            text = f"{_('OUT OF DATE: the scene has changed since this plan.')} {text}"
            tone = Tone.BAD if tone is Tone.BAD else Tone.CAUTION
        say(self.ui.status, text, tone)

    def export(self, folder: str) -> None:
        def done(files: list[Path]) -> None:
            self.panel.tell(
                _("Wrote {count} files to {folder}.").format(count=len(files), folder=folder)
            )

        self.panel.run(work.export(self.logic.view, folder), _("Exporting"), done)

    def _ask_to_export(self) -> None:
        if not (folder := qt.QFileDialog.getExistingDirectory(self.widget, _("Export the plan"))):
            return
        question = _("This folder already holds a plan. Replace it?")
        if not Path(folder, "plan.json").exists() or slicer.util.confirmOkCancelDisplay(question):
            self.export(folder)

    def _standing(self) -> tuple[str, Tone]:
        case, view = self.case, self.logic.view
        state, verdict = case.state("result"), case.read("verdict")
        if not case.references("anatomy"):
            return _("Choose a segmentation or models."), Tone.PLAIN
        if state is State.CURRENT and not view.preview:
            return _outcome(case)
        if view.faults:
            faults = (
                _("The {end} is {fault}.").format(end=e, fault=f) for e, f in view.faults.items()
            )
            return " ".join(faults), Tone.BAD
        if view.preview:
            return _preview(view.preview.path)
        if case.state("verdict") is State.CURRENT and verdict["failure"]:
            return verdict["failure"], Tone.BAD if case.settings.procedure else Tone.CAUTION
        if state is State.UNVERIFIED:
            return _("The anatomy is being compared."), Tone.CAUTION
        return _("Ready to plan.") * (case.state("verdict") is State.CURRENT), Tone.PLAIN


def _room(path: Fields) -> str:
    if not path["narrowest"]:
        return _("has nothing to avoid")
    text = _("passes {name} at {clearance:.2f} mm (margin {margin:g}, allowance {allowance:g} mm)")
    return text.format(**path["narrowest"][0])


def _preview(path: Fields | None) -> tuple[str, Tone]:
    if not path:
        return _("No quick path from here. Let go to search fully."), Tone.CAUTION
    return _("Preview, not yet optimised: it {room}.").format(room=_room(path)), Tone.PLAIN


def _outcome(case: Case) -> tuple[str, Tone]:
    result = case.read("result")
    plan = result["plan"]
    if not (path := case.chosen_path):
        opening = _("No path exists.") if plan["status"] == "blocked" else _("No plan.")
        return f"{opening} {result['diagnosis']['message']}", Tone.BAD
    text = _("Path {number} is certified. At its tightest it {room}.")
    cautions = []
    if any(case.source(which) is Source.PROPOSED for which in ENDS):
        cautions.append(_("A proposed end is not confirmed yet."))
    if case.base and (
        waived := [role for role in case.settings.waive if role in case.base["missing"]]
    ):
        cautions.append(
            _("It may cut what is not labelled: {names}.").format(names=spoken(", ".join(waived)))
        )
    if ignored := [name for name, use in case.settings.uses.items() if use == "ignore"]:
        cautions.append(
            _("You set as no obstacle: {names}.").format(names=spoken(", ".join(ignored)))
        )
    if result["problem"].get("ports"):
        cautions.append(_("The candidates are canals to be used together."))
    if plan["cut_short"]:
        cautions.append(_("The time limit ended the search early."))
    sentences = [text.format(number=case.chosen + 1, room=_room(path)), *cautions]
    return " ".join(sentences), Tone.CAUTION if cautions else Tone.GOOD
