"""The whole job of the panel, on MRML nodes. Calls block, raise, and open no dialog."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from surgical_planning.errors import InputError
from SurgicalPlanningLib.scene.nodes import Node, add_node
from SurgicalPlanningLib.worker.operation import Steps, run
from SurgicalPlanningLib.worker.shared import shared_worker
from TrajectoryModuleLib import editing, work
from TrajectoryModuleLib.case import Case, State
from TrajectoryModuleLib.composing import ENDS, Fields
from TrajectoryModuleLib.drawing.flight import fly_to
from TrajectoryModuleLib.handle import Handle
from TrajectoryModuleLib.view import View

Result = TypeVar("Result")


class Outcome(NamedTuple):
    """`trajectories` and `diagnosis` are as in a plan file. `tube` is the chosen one's model."""

    status: str
    trajectories: list[Fields]
    diagnosis: Fields | None
    tube: Node | None


class TrajectoryLogic:
    """Works on a parameter node: the one given, or else the scene's first, or else a new one.

    >>> logic = TrajectoryLogic()
    >>> logic.set_anatomy(segmentation_node)
    >>> logic.configure(procedure="cochlea")
    >>> logic.plan().trajectories[0]["clearance"]["facial_nerve"]
    >>> logic.export("case-12")
    """

    def __init__(self, node: Node | None = None) -> None:
        node = node or next(iter(Case.nodes()), None) or add_node("ScriptedModule", "Plan")
        self.view = View.of(node)
        self.case = self.view.case

    def set_anatomy(self, *nodes: Node) -> None:
        """At most one segmentation, and any number of models."""
        with self.view.changing():
            editing.set_anatomy(self.case, nodes)

    def configure(self, **changes: Any) -> None:
        """Change fields of `Settings`. Another `procedure` starts the case afresh."""
        with self.view.changing():
            editing.configure(self.case, changes)

    def assign_role(self, structure: str, role: str | None) -> None:
        """Say what a structure is, and remember that for its name."""
        with self.view.changing():
            editing.assign_role(self.case, structure, role)

    def propose(self) -> tuple[Node, Node]:
        """Place the start and the goal, and return their markups. `plan` does this too."""
        self._run(work.posed(self.view))
        return self.case.handles["start"].node, self.case.handles["goal"].node

    def set_end(
        self, which: str, position: Sequence[float], direction: Sequence[float] | None = None
    ) -> Node:
        """Put the "start" or the "goal" at an RAS position, with the direction of travel there."""
        handle = self._handle(which)
        with self.view.changing():
            handle.place({"position": position, "direction": direction}, self.case.knob_distance())
        return handle.node

    def reset_end(self, which: str) -> None:
        """Go back to the proposal."""
        with self.view.changing():
            self.case.discard(self._handle(which).which)
            self.case.write("verdict", None)
            if which == "start":
                self.set_entry_region(None)

    def confirm(self, which: str) -> None:
        """Accept an end. That lapses if the end or the anatomy changes."""
        self.case.write(f"{which}_confirmed", self.case.end_digest(self._handle(which).which))

    def set_entry_region(self, curve: Node | None, anchor: Node | None = None) -> None:
        """Start within a closed curve on a surface, heading for the first point of `anchor`."""
        if curve and not curve.IsA("vtkMRMLMarkupsClosedCurveNode"):
            raise InputError("An entry region is a closed curve.")
        with self.view.changing():
            self.case.discard("start")
            self.case.write("verdict", None)
            self._use_markup("entry_region", curve)
            self._use_markup("entry_anchor", anchor)

    def set_openings(self, points: Node | None) -> None:
        """Join the lumina at each point of a point list, as at a valve."""
        with self.view.changing():
            self._use_markup("openings", points)

    def plan(self) -> Outcome:
        self._run(work.plan(self.view))
        return self.outcome()

    def outcome(self) -> Outcome:
        """Of the last planning, whether or not that is still current."""
        plan = self.case.read("result")["plan"]
        tube = self.case.reference("tube") if plan["trajectories"] else None
        return Outcome(plan["status"], plan["trajectories"], plan.get("diagnosis"), tube)

    def choose(self, number: int) -> None:
        """Show another trajectory, counting from 0."""
        self.view.choose(number)

    def fly_to(self, along: float) -> None:
        """Put the slice views across and along the chosen path, so many millimetres into it."""
        fly_to(self.case, along)

    def check(self, curve: Node) -> Fields:
        """Certify a line or a curve. It is valid if the result's "faults" are none."""
        return self._run(work.check(self.view, curve))

    def is_current(self) -> bool:
        """Whether there is a plan, and it is the answer to the scene as that is now."""
        if self.case.state("result") is State.UNVERIFIED:
            self._run(self.case.anatomy.identified())
            self.view.refresh()
        return self.case.state("result") is State.CURRENT

    def export(self, folder: work.File) -> list[Path]:
        """Write the files of `surgplan plan`. A plan that is out of date is refused."""
        return self._run(work.export(self.view, folder))

    def load_problem(self, path: work.File) -> list[Node]:
        """Make a problem file this case, and return the nodes of its anatomy."""
        self._run(work.load_problem(self.view, path))
        return self.case.references("anatomy")

    def save_problem(self, path: work.File) -> None:
        """Write a problem file, with the anatomy in a new folder beside it."""
        self._run(work.save_problem(self.view, path))

    def _handle(self, which: str) -> Handle:
        if which not in ENDS:
            raise InputError(f"An end is 'start' or 'goal', not {which!r}.")
        return self.case.handles[which]

    def _use_markup(self, role: str, node: Node | None) -> None:
        if node and not node.IsA("vtkMRMLMarkupsNode"):
            raise InputError(f"'{node.GetName()}' is not a markup.")
        if node is not self.case.reference(role):
            self.case.discard(role)
            self.case.refer(role, [node] if node else [])

    @staticmethod
    def _run(steps: Steps[Result]) -> Result:
        return run(shared_worker(), steps)
