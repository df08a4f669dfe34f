"""The user's choices, and the changes that they entail."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from SegmentationModuleLib import models
from SegmentationModuleLib.case import Case as Segmenting
from SegmentationModuleLib.case import is_scan
from SurgicalPlanningLib.scene.describing import structure_names
from SurgicalPlanningLib.scene.document import users_nodes
from SurgicalPlanningLib.scene.nodes import Node
from SurgicalPlanningLib.workflow import engine, graph, planner_link
from SurgicalPlanningLib.workflow.flow import USUAL_MODEL, Flow
from SurgicalPlanningLib.workflow.graph import Graph

_PROCEDURES = {"bony_labyrinth": "cochlea", "cochlea": "cochlea", "aorta": "aorta"}
_OF_A_PATIENT = ("steps", "loaded", "made", "done", "failed", "suggested", "scanned")


def start_over(flow: Flow) -> None:
    """Nothing that was made or decided for one patient is carried over to another."""
    drop_structures(flow)
    planner_link.let_go(flow)
    for key in _OF_A_PATIENT:
        flow.write(key, None)
    for role in ("scan", "labels"):
        flow.refer(role, [])
    engine.forget()


def set_scan(flow: Flow, scan: Node) -> None:
    """A pipeline that was built before there was any scan is kept."""
    model = Segmenting.of(scan).read("model")
    if scan is flow.scan:
        return
    if flow.read("scanned") or flow.anatomy:
        start_over(flow)
    attach_scan(flow, scan)
    if name := flow.marks.scan:
        flow.steps = graph.changed(flow.steps, name, "parameters", {"path": None, "series": None})
    if model:
        use_model(flow, model)
    _give_the_report_the_scan(flow)
    suggest_a_procedure(flow)


def attach_scan(flow: Flow, scan: Node) -> None:
    flow.refer("scan", [scan])
    flow.write("scanned", True)


def take_what_is_there(flow: Flow) -> None:
    """The scene's only scan, and what CT Segmentation made of it, are taken unasked."""
    scans = list(filter(is_scan, users_nodes("ScalarVolume")))
    if len(scans) == 1 and not flow.read("scanned") and not flow.scan_is_due():
        (attach_scan if flow.anatomy else set_scan)(flow, scans[0])
        _give_the_report_the_scan(flow)
    result = flow.scan and Segmenting.of(flow.scan).result
    is_new = result and result.GetDisplayVisibility() and result not in flow.anatomy
    if is_new and flow.anatomy == flow.references("made"):
        use_labels(flow, [result])
    if flow.anatomy and flow.anatomy not in (flow.references("made"), flow.references("labels")):
        link_labels(flow, flow.anatomy)
        suggest_a_procedure(flow)


def use_model(flow: Flow, model: models.ModelSource) -> None:
    source, steps, poser = models.summary(model).source, flow.steps, flow.needed("poser")
    if source != flow.model or flow.takes_scene_labels(flow.marks.structures):
        drop_structures(flow)
    if not (shapes := graph.first(steps, ["pasm"], flow.marks.structures)):
        if not (scan := flow.marks.scan):
            steps = steps | {(scan := graph.free_name(steps, "scan")): graph.step("scan")}
        networks, shapes = (graph.free_name(steps, kind) for kind in ("networks", "pasm"))
        steps = steps | {networks: graph.step("networks", {"scan": scan})}
        steps = steps | {shapes: graph.step("pasm", {"scan": scan, "chances": networks})}
    for name in graph.upstream(steps, [shapes]):
        if steps[name]["kind"] in graph.SEGMENTING:
            steps = graph.changed(steps, name, "parameters", {"model": source})
    for name in filter(flow.takes_scene_labels, flow.steps):
        steps = graph.without(steps, name, shapes)
    if shapes not in graph.upstream(steps, [poser]):
        steps = graph.changed(steps, poser, "inputs", {"anatomy": shapes})
    flow.steps = steps
    flow.refer("labels", [])
    suggest_a_procedure(flow)


def use_labels(flow: Flow, nodes: Sequence[Node]) -> None:
    """Plan on a segmentation or models as they are."""
    before = flow.anatomy
    flow.planner.set_anatomy(*nodes)
    _show(before, False)
    _show(nodes, True)
    link_labels(flow, nodes)
    suggest_a_procedure(flow)


def link_labels(flow: Flow, nodes: Sequence[Node]) -> None:
    """Corrected structures have been through the steps before the proposal, and now skip them."""
    steps, poser = flow.steps, flow.needed("poser")
    if not (name := next(filter(flow.takes_scene_labels, steps), None)):
        steps = steps | {(name := graph.free_name(steps, "labels")): graph.step("labels")}
    if set(nodes) & set(flow.references("made")) or name not in graph.upstream(steps, [poser]):
        flow.steps = graph.changed(steps, poser, "inputs", {"anatomy": name})
    flow.refer("labels", nodes)
    flow.refer("made", [])
    _give_the_report_the_scan(flow)


def drop_structures(flow: Flow) -> None:
    """They stay in the scene, hidden, since they may have been corrected."""
    _show(flow.anatomy, False)
    flow.planner.set_anatomy()
    flow.refer("made", [])


def set_steps(flow: Flow, steps: Graph) -> None:
    """A change to a step that the planner's controls stand for outranks them."""
    before, marks = flow.steps, flow.marks
    flow.steps = steps
    for name in filter(None, (marks.poser, flow.read("adjusted_by"))):
        if steps.get(name, {}).get("parameters") != before.get(name, {}).get("parameters"):
            planner_link.let_go(flow)
    search = flow.marks.search
    if search and steps[search]["parameters"] != before.get(search, {}).get("parameters"):
        planner_link.give_search_settings(flow)


def reset_steps(flow: Flow) -> None:
    """The usual pipeline, on the same scan or labels and for the same procedure."""
    steps, procedure = graph.usual(flow.model or USUAL_MODEL), flow.procedure
    if scan := flow.marks.scan:
        steps["scan"]["parameters"] = flow.steps[scan]["parameters"]
    flow.steps = steps
    if labels := flow.references("labels"):
        link_labels(flow, labels)
    planner_link.let_go(flow)
    flow.planner.configure(procedure=procedure)


def suggest_a_procedure(flow: Flow) -> None:
    """By the structures that there are or will be, unless the user has decided."""
    case, poser = flow.planner.case, flow.marks.poser
    if flow.procedure not in (None, flow.read("suggested")) or not poser:
        return
    if flow.steps[poser]["kind"] != "propose" or planner_link.is_set_up_by_hand(case):
        return
    names = [name for node in flow.anatomy for name in structure_names(node)]
    names = names or (models.summary(flow.model).structures if flow.model else [])
    procedure = next((_PROCEDURES[name] for name in _PROCEDURES if name in names), None)
    if procedure != flow.procedure:
        flow.steps = flow.steps | {poser: flow.steps[poser] | {"parameters": {}}}
        flow.planner.configure(procedure=procedure)
    flow.write("suggested", procedure)


def _give_the_report_the_scan(flow: Flow) -> None:
    """For its slices. Labels can be planned on without one."""
    marks = flow.marks
    if marks.report and flow.steps[marks.report]["inputs"].get("scan") in (None, marks.scan):
        scan = marks.scan if flow.scan or flow.scan_is_due() else None
        flow.steps = graph.changed(flow.steps, marks.report, "inputs", {"scan": scan})


def _show(nodes: Iterable[Node], visible: bool) -> None:
    for node in nodes:
        node.SetDisplayVisibility(visible)
