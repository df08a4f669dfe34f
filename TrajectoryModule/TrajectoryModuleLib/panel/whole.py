"""The panel: its sections, and the work that it starts when the case changes."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from typing import Any

import numpy as np
import qt
from slicer.i18n import tr as _

import slicer
from surgical_planning.errors import Cancelled, InputError
from SurgicalPlanningLib import packages
from SurgicalPlanningLib.scene.document import users_nodes
from SurgicalPlanningLib.scene.nodes import Node, Observers, add_node, in_scene
from SurgicalPlanningLib.widgets.placing import PointPicker, is_placing
from SurgicalPlanningLib.widgets.runner import Runner
from SurgicalPlanningLib.widgets.scrolling import scroll_to, scrolled_column
from SurgicalPlanningLib.widgets.text import Tone
from SurgicalPlanningLib.widgets.viewing import centre_slices, frame
from SurgicalPlanningLib.worker.failures import ChangedError
from SurgicalPlanningLib.worker.operation import Steps, ask
from SurgicalPlanningLib.worker.shared import shared_worker
from TrajectoryModuleLib import work
from TrajectoryModuleLib.case import Case, State
from TrajectoryModuleLib.drawing.anatomy import give_the_slices_a_background
from TrajectoryModuleLib.logic import TrajectoryLogic
from TrajectoryModuleLib.panel.actions import Actions
from TrajectoryModuleLib.panel.anatomy import AnatomySection
from TrajectoryModuleLib.panel.candidates import CandidatesSection
from TrajectoryModuleLib.panel.case_row import CaseRow
from TrajectoryModuleLib.panel.check import CheckSection
from TrajectoryModuleLib.panel.ends import EndsSection
from TrajectoryModuleLib.panel.instrument import InstrumentSection, SearchSection
from TrajectoryModuleLib.panel.path import PathSection
from TrajectoryModuleLib.panel.section import Section
from TrajectoryModuleLib.panel.structures import StructuresSection


class Panel:
    """`message` is about the last thing that the user did, and lasts until the case changes."""

    logic: TrajectoryLogic

    def __init__(self, layout: Any) -> None:
        self.message: tuple[str, Tone] | None = None
        self.runner, self.picker = Runner(self._ended), PointPicker()
        self._open = self._following = self._had_ends = False
        self._seen: Hashable = None
        self._prepared: Hashable = None
        self._in_sight: Section | None = None
        self.case_row, self.anatomy = CaseRow(self), AnatomySection(self)
        self.structures, self.instrument = StructuresSection(self), InstrumentSection(self)
        self.ends, self.candidates = EndsSection(self), CandidatesSection(self)
        self.path, self.check = PathSection(self), CheckSection(self)
        self.search, self.actions = SearchSection(self), Actions(self)
        self._sections = [each for each in vars(self).values() if isinstance(each, Section)]
        self._lay_out(layout)
        self._soon = qt.QTimer(self.scroll)
        self._soon.setSingleShot(True)
        self._soon.connect("timeout()", self._update)
        self._scene, self._imports = Observers(lambda _: self._changed()), Observers(self._imported)

    @property
    def settled(self) -> bool:
        """Whether the panel shows the case as it is, and has no work in hand."""
        return not self.runner.busy and not self._soon.isActive()

    def enter(self) -> None:
        self._keep_a_case()
        self._open, scene = True, slicer.mrmlScene
        interaction = slicer.app.applicationLogic().GetInteractionNode()
        events = scene.EndCloseEvent, scene.NodeAddedEvent, interaction.InteractionModeChangedEvent
        self._scene.watch([scene, interaction], events)
        self._imports.watch([scene], [scene.EndImportEvent])
        segmentations = users_nodes("Segmentation")
        if len(segmentations) == 1 and not self.logic.case.references("anatomy"):
            # One that was hidden may be an earlier patient's.
            self.logic.set_anatomy(*(node for node in segmentations if node.GetDisplayVisibility()))
        if shared_worker().process_id is None and not packages.missing():
            self.run(ask("warm_up"), _("Starting the planner"))
        self._update()

    def leave(self) -> None:
        self._open = False
        self.picker.abandon()

    def close(self) -> None:
        self.leave()
        self.runner.stop()
        self._scene.stop()
        self._imports.stop()
        self._let_go()

    def show_case(self, node: Node | None) -> None:
        logic = TrajectoryLogic(node)
        self.runner.stop()
        self._let_go()
        self.logic, self._prepared, self._had_ends = logic, None, logic.case.base is not None
        logic.view.listeners.append(self._changed)
        self._changed()

    def run(
        self,
        steps: Steps[Any],
        doing: str,
        then: Callable[[Any], Any] | None = None,
        extras: Sequence[str] = (),
    ) -> None:
        self.message = None
        self.runner.start(steps, doing, then, extras=extras)
        self._changed()

    def plan(self) -> None:
        self.run(work.plan(self.logic.view), _("Planning"), self._planned)

    def tell(self, text: str, tone: Tone = Tone.GOOD) -> None:
        self.message, self._seen = (text, tone), self._fingerprint()
        self._changed()

    def complain(self, text: str) -> None:
        self.tell(text, Tone.BAD)

    def scroll_to(self, section: Section) -> None:
        self._in_sight = section
        self._changed()

    def _lay_out(self, layout: Any) -> None:
        self.scroll = scrolled_column(section.widget for section in self._sections[:-1])
        layout.addWidget(self.scroll, 1)
        layout.addWidget(self.actions.widget)

    def _let_go(self) -> None:
        if hasattr(self, "logic") and self._changed in self.logic.view.listeners:
            self.logic.view.listeners.remove(self._changed)

    def _keep_a_case(self) -> None:
        if hasattr(self, "logic") and in_scene(self.logic.case.node):
            return
        try:
            self.show_case(None)
        except InputError as error:
            self.show_case(add_node("ScriptedModule", "Plan"))
            self.complain(str(error))

    def _imported(self, _: Any) -> None:
        """A case that came with a scene takes the place of an empty one."""
        node = self.logic.case.node
        others = [each for each in Case.nodes() if each is not node]
        if others and in_scene(node) and not self.logic.case.references("anatomy"):
            qt.QTimer.singleShot(0, lambda: slicer.mrmlScene.RemoveNode(node))
        self._changed()

    def _changed(self) -> None:
        if not in_scene(self.logic.case.node):
            self.runner.stop()
        if not self._soon.isActive():
            self._soon.start(0)

    def _fingerprint(self) -> Hashable:
        return self.logic.case.anatomy.stamp, self.logic.case.inputs()

    def _update(self) -> None:
        if not self._open or slicer.mrmlScene.IsBatchProcessing():
            return
        self._keep_a_case()
        with self.logic.case.standing_still():
            self._fill()
        self._start_what_is_due()
        self._frame_new_ends()
        if section := self._in_sight:
            self._in_sight = None
            scroll_to(self.scroll, section.widget)

    def _fill(self) -> None:
        if (now := self._fingerprint()) != self._seen:
            self.message, self._seen = None, now
        dragging = self.logic.view.dragged is not None
        for section in (
            (self.ends, self.actions) if dragging and self._following else self._sections
        ):
            with section.filling():
                section.fill()

    def _start_what_is_due(self) -> None:
        case, now, dragging = self.logic.case, self._seen, self.logic.view.dragged is not None
        if dragging and not self._following:
            self.run(work.drag(self.logic.view), _("Following the handle"), self._planned)
        self._following = dragging
        idle = not (dragging or self.runner.busy or is_placing()) and case.references("anatomy")
        if idle and case.state("verdict") is not State.CURRENT and now != self._prepared:
            self._prepared = now  # so that a failure or a Cancel is not tried again and again
            self.runner.start(self._prepare(), _("Preparing"))

    def _prepare(self) -> Steps[None]:
        if not self.logic.case.reference("blank_scan"):
            give_the_slices_a_background(self.logic.case)
            yield None
        yield from work.prepare(self.logic.view)

    def _frame_new_ends(self) -> None:
        ends = [handle.points for handle in self.logic.case.handles.values()]
        if (have := all(map(len, ends))) and not self._had_ends:
            frame(np.vstack(ends))
            centre_slices(ends[1][0])
        self._had_ends = have

    def _planned(self, _: Any) -> None:
        case = self.logic.case
        if case.state("result") is not State.CURRENT:
            return
        if diagnosis := case.read("result")["diagnosis"]:
            centre_slices(diagnosis["position"])
        else:
            self.scroll_to(self.candidates)

    def _ended(self, error: Exception | None) -> None:
        if isinstance(error, Cancelled):
            self.tell(_("Cancelled."), Tone.CAUTION)
        elif isinstance(error, ChangedError):
            self._prepared = None
        elif error:
            self._prepared = self._fingerprint()
            self.complain(str(error) or type(error).__name__)
        elif self.logic.case.state("verdict") is State.CURRENT:
            self._prepared = None
        self._changed()
