"""The tab in which the pipeline is seen and changed."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import qt
from slicer.i18n import tr as _

import slicer
from SegmentationModuleLib.marks import set_box
from surgical_planning.errors import InputError
from SurgicalPlanningLib.scene.nodes import Observers
from SurgicalPlanningLib.widgets.text import Tone, say
from SurgicalPlanningLib.workflow import editing, engine, graph, showing, states
from SurgicalPlanningLib.workflow.panel.canvas import Canvas, Handlers, Point
from SurgicalPlanningLib.workflow.panel.part import Part, in_words
from SurgicalPlanningLib.workflow.panel.step_form import StepForm
from SurgicalPlanningLib.workflow.states import Standing

if TYPE_CHECKING:
    from SurgicalPlanningLib.workflow.panel.whole import Panel


class PipelineTab(Part):
    def __init__(self, panel: Panel) -> None:
        super().__init__("Pipeline", panel)
        ui, self.selected = self.ui, "plan"
        self.form: StepForm | None = None
        handlers: Any = self.select, self._show, self._move, self._link
        self.canvas, self.menu = Canvas(Handlers(*map(self.careful, handlers))), qt.QMenu(ui.add)
        self._box = Observers(self._take_the_box)
        ui.canvas.layout().addWidget(self.canvas)
        ui.add.setMenu(self.menu)
        self.menu.setToolTipsVisible(True)
        self._offered: graph.Fields = {}
        self.on_click(ui.remove, lambda: panel.workflow.remove_step(self.selected))
        self.on_click(ui.output, self._show_or_hide)
        self.on_click(ui.reset, self._reset)
        self.on_click(
            ui.browse, lambda: self._use(panel.ask_for_a_file(_("Own steps"), "*.py") or None)
        )
        self.on(ui.ownSteps, "editingFinished()", lambda: self._use(ui.ownSteps.text.strip()))

    def fill(self) -> None:
        ui, flow, kinds = self.ui, self.flow, self.panel.workflow.known_kinds()
        steps = flow.steps
        self.selected = self.selected if self.selected in steps else next(iter(steps))
        labels = {}
        for name, standing in states.of_steps(flow).items():
            labels[name] = (
                (_("not used"), Tone.PLAIN) if standing is Standing.WAITING else in_words(standing)
            )
        self.canvas.show_steps(steps, labels, self.selected)
        for button in (ui.add, ui.remove):
            button.setEnabled(bool(kinds))
        ui.output.text = _("Hide output") if self._is_shown() else _("Show output")
        if not ui.ownSteps.hasFocus():
            ui.ownSteps.text = engine.own_steps()
        self._offer(kinds)
        self._fill_the_form(steps, kinds)
        self._draw_the_box(steps[self.selected])

    def leave(self) -> None:
        self._box.stop()
        self.flow.discard("box")
        showing.hide(self.flow)

    def select(self, name: str) -> None:
        self.selected = name
        self.panel.refresh()

    def add(self, kind: str) -> None:
        self.selected = self.panel.workflow.add_step(kind, self.selected)
        if kind == "crop" and (
            whole := next(filter(None, [self.flow.scan, *self.flow.anatomy]), None)
        ):
            self._take_the_box(whole)

    def _offer(self, kinds: graph.Fields) -> None:
        if kinds != self._offered:
            self._offered = kinds
            self.menu.clear()
            for name, kind in kinds.items():
                action = self.menu.addAction(name)
                action.setToolTip(kind["help"])
                self.on(action, "triggered()", partial(self.add, name))

    def _fill_the_form(self, steps: graph.Graph, kinds: graph.Fields) -> None:
        name, ui = self.selected, self.ui
        kind = kinds.get(called := steps[name]["kind"])
        ui.step.title = name if name == called else f"{name} ({called})"
        say(ui.help, kind["help"] if kind else _("This kind of step is not known yet."))
        if self.form and (self.form.name, self.form.kind) != (name, kind):
            self.form.widget.hide()
            self.form.widget.deleteLater()
            self.form = None
        if kind and not self.form:
            self.form = StepForm(self, name, kind)
            ui.fields.layout().addWidget(self.form.widget)
        if self.form:
            self.form.fill(steps, kinds)

    def _draw_the_box(self, step: graph.Fields) -> None:
        """A crop's box can be dragged in the views while its step is selected."""
        try:
            corners = np.array(step["parameters"]["box"], float).reshape(2, 3)
        except (KeyError, TypeError, ValueError):
            self._box.stop()
            self.flow.discard("box")
            return
        roi = self.flow.own("box", "MarkupsROI", _("Crop"))
        roi.GetDisplayNode().SetFillOpacity(0)
        set_box(roi, corners)
        self._box.watch([roi], [slicer.vtkMRMLMarkupsNode.PointEndInteractionEvent])

    def _take_the_box(self, node: Any) -> None:
        node.GetRASBounds(bounds := [0.0] * 6)
        box = np.reshape(bounds, (3, 2)).T.round(1).tolist()
        self.panel.workflow.set_parameters(self.selected, box=box)

    def _move(self, name: str, at: Point) -> None:
        self.flow.steps = self.flow.steps | {name: self.flow.steps[name] | {"at": list(at)}}

    def _link(self, source: str, name: str) -> None:
        steps, kinds = self.flow.steps, self.panel.workflow.known_kinds()
        keys = kinds.get(steps[name]["kind"], {}).get("takes", ())
        if not (fits := [key for key in keys if source in graph.fitting(steps, kinds, name, key)]):
            text = _("'{source}' cannot feed '{name}': it gives something else, or depends on it.")
            raise InputError(text.format(source=source, name=name))
        self.selected = name
        self.panel.workflow.link(name, **{fits[0]: source})

    def _is_shown(self) -> bool:
        return bool(self.flow.read("shown", {}).get("step") == self.selected)

    def _show_or_hide(self) -> None:
        showing.hide(self.flow) if self._is_shown() else self._show(self.selected)

    def _show(self, name: str) -> None:
        def shown(output: showing.Shown) -> None:
            if output.files:
                self.panel.stages["review"].open_files(output.files)
                return
            figures = ", ".join(f"{key} = {figure}" for key, figure in output.figures.items())
            self.panel.tell(
                figures or _("The views show the output of '{}'.").format(name), Tone.PLAIN
            )

        self.panel.run_steps(
            showing.show(self.flow, name), _("Running {}").format(name), shown, name
        )

    def _reset(self) -> None:
        if slicer.util.confirmOkCancelDisplay(
            _("Remove your changes to the pipeline and the plan?")
        ):
            editing.reset_steps(self.flow)

    def _use(self, path: str | None) -> None:
        if path is not None and path != engine.own_steps():
            self.panel.workflow.use_own_steps(path)
            self.panel.learn_kinds()
