"""A training set of corrected cases, and a model from it. Training outlasts a change of scene."""

from __future__ import annotations

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import qt
from slicer.i18n import tr as _

from SegmentationModuleLib import work
from SegmentationModuleLib.case import Fields
from SegmentationModuleLib.panel.section import Section, chosen_node, fill_nodes
from surgical_planning.errors import Cancelled
from surgical_planning.shipped import MODEL_FILE
from SurgicalPlanningLib import preferences
from SurgicalPlanningLib.scene.document import users_nodes
from SurgicalPlanningLib.widgets.runner import Runner
from SurgicalPlanningLib.widgets.text import Tone, say

if TYPE_CHECKING:
    from SegmentationModuleLib.panel.whole import Panel

_LAST_RUN = "SegmentationTraining"  # so that it can be resumed after a restart
_FIELDS = {"cases": "text", "out": "text", "steps": "value", "mirror": "checked"}


class TrainingSection(Section):
    def __init__(self, panel: Panel) -> None:
        super().__init__("Training", panel)
        ui, self.runner = self.ui, Runner(self._ended, work.training_worker())
        ui.progress.layout().addWidget(self.runner.widget)
        say(ui.status, "")
        for name, value in preferences.read(_LAST_RUN, dict[str, Any]()).items():
            if name in _FIELDS:
                setattr(getattr(ui, name), _FIELDS[name], value)
        self.on_click(ui.browseCases, partial(self._browse, ui.cases))
        self.on_click(ui.browseOut, partial(self._browse, ui.out))
        self.on(ui.out, "textChanged(QString)", lambda _: panel.changed())
        self.on_click(ui.add, self._add)
        self.on_click(ui.train, self._train)

    def fill(self) -> None:
        ui, out = self.ui, Path(self.ui.out.text)
        others = [node for node in users_nodes("Segmentation") if node is not self.case.result]
        fill_nodes(ui.labels, others, chosen_node(ui.labels), _("The result"))
        ui.add.setEnabled(bool(self.case.scan))
        begun = ui.out.text and (out / "checkpoints").is_dir() and not (out / MODEL_FILE).exists()
        ui.train.setText(_("Resume training") if begun else _("Train"))
        ui.train.setEnabled(not self.runner.busy)
        ui.inherit.setEnabled(bool(self.case.read("model")))

    def _browse(self, field: Any) -> None:
        if folder := qt.QFileDialog.getExistingDirectory(self.widget, _("Folder"), field.text):
            field.setText(folder)

    def _remember(self) -> None:
        fields = {name: getattr(getattr(self.ui, name), key) for name, key in _FIELDS.items()}
        preferences.write(_LAST_RUN, fields)

    def _add(self) -> None:
        def added(answer: Fields) -> None:
            text = _("Added {file}. Cases in the set: {count}.")
            self.panel.tell(text.format(file=Path(answer["files"][1]).name, count=answer["cases"]))

        self._remember()
        labels = chosen_node(self.ui.labels) or self.case.result
        steps = work.add_training_case(self.case, labels, self.ui.cases.text, None)
        self.panel.run(steps, _("Writing the case"), added)

    def _train(self) -> None:
        ui = self.ui
        self._remember()
        say(ui.status, "")
        earlier = self.case.read("model") if ui.inherit.checked else None
        settings = {"steps": ui.steps.value, "mirror": ui.mirror.checked}
        steps = work.train(ui.cases.text, ui.out.text, earlier, settings)
        self.runner.start(steps, _("Training"), self._trained, extras=["segment", "remesh"])
        self.panel.changed()

    def _trained(self, folder: Path) -> None:
        text = _("The model '{name}' is trained, and in the list above. Read its card.")
        say(self.ui.status, text.format(name=folder.name), Tone.GOOD)

    def _ended(self, error: Exception | None) -> None:
        if isinstance(error, Cancelled):
            text = _("Stopped. With the same cases and settings, it goes on where it was.")
            say(self.ui.status, text, Tone.CAUTION)
        elif error:
            say(self.ui.status, str(error), Tone.BAD)
        self.panel.changed()
