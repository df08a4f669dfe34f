"""The guided module's whole job, on MRML nodes. Calls block, raise, and open no dialog."""

from __future__ import annotations

from pathlib import Path
from typing import Any, TypeVar

from surgical_planning.errors import InputError
from SurgicalPlanningLib import preferences
from SurgicalPlanningLib.scene.nodes import Node
from SurgicalPlanningLib.set_up import SetUpLogic
from SurgicalPlanningLib.worker.operation import Steps, run
from SurgicalPlanningLib.worker.shared import shared_worker
from SurgicalPlanningLib.workflow import editing, engine, graph, showing, states, work
from SurgicalPlanningLib.workflow.flow import Flow
from TrajectoryModuleLib.logic import Outcome, TrajectoryLogic
from TrajectoryModuleLib.work import File, absolute

Result = TypeVar("Result")


class WorkflowLogic(SetUpLogic):
    """Each stage first runs those before it, as far as they are out of date.

    >>> logic = WorkflowLogic()
    >>> logic.open_scan("chest-dicom")
    >>> logic.run_all()
    >>> logic.save_case("case-12.json")
    """

    def __init__(self) -> None:
        self._kinds: graph.Fields = {}

    @property
    def flow(self) -> Flow:
        return Flow.current()

    @property
    def planner(self) -> TrajectoryLogic:
        """The procedure, margins, instrument and ends that are set here become part of the case."""
        return self.flow.planner

    def open_scan(self, path: File, series: str | int | None = None) -> Node:
        """A file, a DICOM folder or any file of a series. Another scan starts another case."""
        return _run(work.open_scan(self.flow, path, series))

    def set_scan(self, volume: Node) -> None:
        editing.set_scan(self.flow, volume)

    def use_model(self, model: File) -> None:
        editing.use_model(self.flow, model)

    def use_labels(self, *nodes: Node) -> None:
        """Plan on one segmentation and any models, as they are."""
        editing.use_labels(self.flow, nodes)

    def segment(self) -> list[Node]:
        return _run(work.structures(self.flow))

    def plan(self) -> Outcome:
        _run(work.plan(self.flow))
        return self.planner.outcome()

    def run_all(self) -> list[Path]:
        """Returns the report's files, which go with the case unless `save_case` keeps them."""
        return _run(work.run_all(self.flow))

    def stages(self) -> dict[str, str]:
        return {name: each.value for name, each in states.of_stages(self.flow).items()}

    def open_case(self, path: File) -> None:
        _run(work.open_case(self.flow, path))

    def save_case(self, path: File) -> list[Path]:
        """Write NAME.json for `surgplan run`, and the plan and its report into NAME-out."""
        return _run(work.save_case(self.flow, path))

    def steps(self) -> dict[str, str]:
        """How each step of the pipeline stands."""
        return {name: each.value for name, each in states.of_steps(self.flow).items()}

    def add_step(self, kind: str, after: str | None = None, /, **parameters: Any) -> str:
        """Returns its name. A step that gives what it takes is put between `after` and the rest."""
        steps, name = graph.added(self.flow.steps, self.kinds(), kind, after)
        if "model" in self.kinds()[kind]["parameters"]:
            parameters.setdefault("model", self.flow.model)
        editing.set_steps(self.flow, graph.changed(steps, name, "parameters", parameters))
        return name

    def remove_step(self, name: str) -> None:
        steps = self.flow.steps
        if graph.upstream(steps, [name]) == list(steps) == [name]:
            raise InputError("A pipeline keeps at least one step.")
        bypass = graph.bypass_of(steps, self.kinds(), name)
        editing.set_steps(self.flow, graph.without(steps, name, bypass))

    def link(self, name: str, /, **inputs: str | None) -> None:
        """Choose the steps that feed a step's inputs."""
        steps = graph.changed(self.flow.steps, name, "inputs", inputs)
        for key, source in inputs.items():
            if source and source not in graph.fitting(steps, self.kinds(), name, key):
                raise InputError(f"'{source}' does not give what '{name}' takes as its {key}.")
        editing.set_steps(self.flow, steps)

    def set_parameters(self, name: str, /, **parameters: Any) -> None:
        """JSON values. None restores a default."""
        editing.set_steps(self.flow, graph.changed(self.flow.steps, name, "parameters", parameters))

    def show_output(self, name: str) -> showing.Shown:
        return _run(showing.show(self.flow, name))

    def use_own_steps(self, path: File | None) -> None:
        """From now on, the worker runs this Python file of steps before each case."""
        if path and not Path(path).is_file():
            raise InputError(f"{path}: there is no such file. Give a Python file of steps.")
        preferences.write(preferences.OWN_STEPS, absolute(path) if path else "")
        self._kinds = {}

    def kinds(self) -> graph.Fields:
        """Each kind of step, with its help, inputs and parameters."""
        return self._kinds or _run(self.learn_kinds())

    def known_kinds(self) -> graph.Fields:
        """None, until the worker has told of them."""
        return self._kinds

    def learn_kinds(self) -> Steps[graph.Fields]:
        self._kinds = yield from engine.kinds()
        return self._kinds


def _run(steps: Steps[Result]) -> Result:
    return run(shared_worker(), steps)
