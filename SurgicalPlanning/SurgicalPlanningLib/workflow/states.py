"""How each stage and each step stands."""

from __future__ import annotations

from enum import Enum

from SurgicalPlanningLib.workflow.flow import Flow
from SurgicalPlanningLib.workflow.graph import upstream
from TrajectoryModuleLib.case import Source, State
from TrajectoryModuleLib.composing import ENDS

STAGES = ("scan", "structures", "plan", "review", "navigate")


class Standing(Enum):
    WAITING = "waiting"  # for an earlier stage
    UNDECIDED = "undecided"  # the user must choose or confirm something
    READY = "ready"
    STALE = "out of date"
    FAILED = "failed"
    DONE = "done"


def of_stages(flow: Flow) -> dict[str, Standing]:
    structures = _structures(flow)
    plan = _plan(flow, structures)
    review = Standing.READY if is_planned(flow) else Standing.WAITING  # a diagnosis has a report
    if plan is Standing.DONE:
        review = Standing.DONE if is_confirmed(flow) else Standing.UNDECIDED
    navigate = Standing.READY if plan is Standing.DONE else Standing.WAITING
    scan = Standing.DONE if flow.scan else Standing.UNDECIDED
    found = (Standing.READY if flow.scan_is_due() else scan, structures, plan, review, navigate)
    return dict(zip(STAGES, found, strict=True))


def of_steps(flow: Flow) -> dict[str, Standing]:
    done, failed, in_use = flow.read("done", {}), flow.read("failed", {}), flow.in_use()
    found = {}
    for name, recipe in flow.recipes().items():
        found[name] = Standing.STALE if name in done else Standing.READY
        if failed.get(name) == recipe:
            found[name] = Standing.FAILED
        elif name not in in_use:
            found[name] = Standing.WAITING
        elif done.get(name) == recipe:
            found[name] = Standing.DONE
    return found


def is_planned(flow: Flow) -> bool:
    """Whether the planner shows what the pipeline, as it now is, gave: a plan or a diagnosis."""
    case, name = flow.planner.case, flow.marks.plan
    current = name is not None and case.state("result") is State.CURRENT
    return current and case.read("result").get("recipe") == flow.recipes()[name or ""]


def is_confirmed(flow: Flow) -> bool:
    return all(flow.planner.case.source(end) is not Source.PROPOSED for end in ENDS)


def has_own_labels(flow: Flow) -> bool:
    """Whether what is planned on was chosen or corrected by the user, rather than made here."""
    made, digest = flow.read("made", {}), flow.planner.case.anatomy.digest
    edited = digest is not None and digest != made.get("anatomy")
    return bool(flow.anatomy) and (flow.anatomy != flow.references("made") or edited)


def _structures(flow: Flow) -> Standing:
    name = flow.marks.structures
    if has_own_labels(flow):
        as_chosen = flow.anatomy == flow.references("labels")
        return Standing.STALE if as_chosen and not flow.takes_scene_labels(name) else Standing.DONE
    if name and flow.anatomy and flow.read("made")["recipe"] == flow.recipes()[name]:
        return Standing.DONE
    if _has_failed(flow, name):
        return Standing.FAILED
    if flow.anatomy:
        return Standing.STALE
    lacks_a_scan = flow.marks.scan in flow.in_use() and not (flow.scan or flow.scan_is_due())
    return Standing.WAITING if lacks_a_scan else Standing.READY


def _plan(flow: Flow, structures: Standing) -> Standing:
    case = flow.planner.case
    if is_planned(flow):
        return Standing.DONE if case.paths else Standing.FAILED
    if structures is Standing.DONE and _has_failed(flow, flow.marks.plan):
        return Standing.FAILED
    if case.state("result") is not State.NONE:
        return Standing.STALE
    if structures is not Standing.DONE:
        return Standing.WAITING
    refused = case.state("verdict") is State.CURRENT and case.read("verdict")["failure"]
    in_the_graph = not case.settings.procedure and flow.procedure
    return Standing.UNDECIDED if refused and not in_the_graph else Standing.READY


def _has_failed(flow: Flow, name: str | None) -> bool:
    recipes, failed = flow.recipes(), flow.read("failed", {})
    return any(
        failed.get(each) == recipes[each] for each in upstream(flow.steps, filter(None, [name]))
    )
