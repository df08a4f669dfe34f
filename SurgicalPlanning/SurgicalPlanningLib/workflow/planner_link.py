"""The Trajectory Planner's case as the editor and the display of the pipeline's last steps.

What the user sets there is taken into the steps before they run, and their plan is handed back.
"""

from __future__ import annotations

from surgical_planning.errors import InputError
from SurgicalPlanningLib.digest import digest
from SurgicalPlanningLib.worker.failures import ChangedError
from SurgicalPlanningLib.worker.operation import Steps
from SurgicalPlanningLib.workflow import graph
from SurgicalPlanningLib.workflow.flow import Flow
from SurgicalPlanningLib.workflow.graph import Fields, Graph
from TrajectoryModuleLib import editing, work
from TrajectoryModuleLib.case import Case
from TrajectoryModuleLib.settings import Settings

_SEARCH = {key: getattr(Settings(), key) for key in ("seed", "time_limit", "max_trajectories")}


def is_set_up_by_hand(case: Case) -> bool:
    placed = any(handle.own_points is not None for handle in case.handles.values())
    return not case.settings.procedure and bool(placed or case.read("given"))


def is_handed_over(flow: Flow) -> bool:
    """Whether the planner's problem is one that the pipeline made."""
    return flow.read("handed") == digest(flow.planner.case.read("given"))


def let_go(flow: Flow) -> None:
    """Empty the planner's case, so that the steps alone say what the problem is."""
    with flow.planner.view.changing():
        editing.start_afresh(flow.planner.case, None)
    flow.write("adjusted_by", None)


def give_search_settings(flow: Flow) -> None:
    own = flow.steps[name]["parameters"] if (name := flow.marks.search) else {}
    # One of the wrong type stays in its step alone, which refuses it.
    usable = {k: v for k, v in own.items() if k in _SEARCH and type(v) in (int, type(_SEARCH[k]))}
    flow.planner.configure(**_SEARCH | usable)
    flow.write("search", _SEARCH | usable)


def take_in(flow: Flow) -> Steps[None]:
    case, poser, search = flow.planner.case, flow.needed("poser"), flow.needed("search")
    now, before = (
        {key: getattr(case.settings, key) for key in _SEARCH},
        flow.read("search", _SEARCH),
    )
    changes = {key: value for key, value in now.items() if value != before[key]}
    flow.steps = graph.changed(flow.steps, search, "parameters", changes)
    flow.write("search", now)
    procedure = case.settings.procedure
    if not (procedure or is_set_up_by_hand(case)) and flow.steps[poser]["parameters"]:
        return
    problem, _ = yield from work.posed(flow.planner.view)
    base, steps = case.base or {}, flow.steps
    if not procedure and not is_handed_over(flow):
        flow.steps = _posed_by(_without_adjustments(steps), poser, "problem", {"keys": problem})
        return
    changes = yield from case.anatomy.ask("changes", before=base["fields"], after=problem)
    if procedure:
        if procedure != flow.parameter(poser, "procedure"):
            steps = _without_adjustments(steps)
        steps = _posed_by(steps, poser, "propose", {"procedure": procedure} | base["arguments"])
    flow.steps = _adjusted(flow, steps, search, changes)


def hand_over(flow: Flow, answer: Fields) -> Steps[None]:
    """Show the pipeline's plan, once it is certified on the structures as the scene has them."""
    view, case, output = flow.planner.view, flow.planner.case, answer["output"]
    wanted = output["given"]["fields"]
    try:
        problem, asked = yield from work.posed(view)
        differences = yield from case.anatomy.ask(
            "changes", before=problem, after=wanted, decimals=9
        )
    except ChangedError:
        raise
    except InputError:  # the planner's controls pose no problem at all
        differences = wanted
    if differences:
        let_go(flow)
        flow.planner.configure(registration=None, tracking=None)
        case.write("given", output["given"])
        flow.write("handed", digest(output["given"]))
        yield from work.prepare(view)
        problem, asked = case.problem(), {"anatomy": case.anatomy.digest, "inputs": case.inputs()}
    shown = yield from case.anatomy.ask("take_plan", problem=problem, plan=output["plan"])
    if not case.holds(asked):
        raise ChangedError("The case changed while it was being planned. Plan again.")
    earlier = case.read("result", {})
    chosen = case.chosen if earlier.get("fingerprint") == answer["fingerprint"] else 0
    marks = {key: answer[key] for key in ("recipe", "fingerprint")}
    work.keep_result(view, shown | asked | marks | {"problem": problem}, chosen)


def _posed_by(steps: Graph, poser: str, kind: str, parameters: Fields) -> Graph:
    return steps | {poser: steps[poser] | {"kind": kind, "parameters": parameters}}


def _without_adjustments(steps: Graph) -> Graph:
    for name in [name for name, step in steps.items() if step["kind"] == "adjust"]:
        steps = graph.without(steps, name, steps[name]["inputs"].get("problem"))
    return steps


def _adjusted(flow: Flow, steps: Graph, search: str, changes: Fields) -> Graph:
    """With the one step, just before the search, that holds the changes made in the planner."""
    if (name := flow.read("adjusted_by")) in steps:
        if changes:
            return graph.changed(steps, name, "parameters", {"changes": changes})
        steps = graph.without(steps, name, steps[name]["inputs"].get("problem"))
    name, source = graph.free_name(steps, "adjust"), steps[search]["inputs"].get("problem")
    flow.write("adjusted_by", name if changes and source else None)
    if not (changes and source):
        return steps
    return graph.spliced(
        steps, name, graph.step("adjust", {"problem": source}, changes=changes), source
    )
