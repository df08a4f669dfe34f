"""The long work of each stage, as steps that a script blocks on and the panel drives."""

from __future__ import annotations

from pathlib import Path

import slicer
from SegmentationModuleLib import models
from SegmentationModuleLib.case import Case as Segmenting
from SegmentationModuleLib.work import BONE_WINDOW, FAINT, add_scan
from surgical_planning.errors import InputError
from SurgicalPlanningLib.scene.anatomy_link import AnatomyLink
from SurgicalPlanningLib.scene.anatomy_nodes import add_anatomy
from SurgicalPlanningLib.scene.describing import is_segmentation
from SurgicalPlanningLib.scene.nodes import Node
from SurgicalPlanningLib.worker.failures import ChangedError
from SurgicalPlanningLib.worker.operation import Steps, ask
from SurgicalPlanningLib.workflow import editing, engine, graph, planner_link, states
from SurgicalPlanningLib.workflow.flow import Flow
from SurgicalPlanningLib.workflow.graph import Fields
from TrajectoryModuleLib.drawing.anatomy import see_through
from TrajectoryModuleLib.work import File, absolute, input_files


class SeveralSeriesError(InputError):
    """`series` describes each of those at `path`, by the key that chooses it."""

    def __init__(self, path: str, series: dict[str, str]) -> None:
        listed = "\n".join(series.values())
        super().__init__(f"{path} holds {len(series)} series. Choose one:\n{listed}")
        self.path, self.series = path, series


def open_scan(flow: Flow, path: File, series: str | int | None = None) -> Steps[Node]:
    """If it cannot be read, the present case stays as it is."""
    parameters = {"path": absolute(path)} | ({} if series is None else {"series": series})
    node, loaded = yield from _read_scan(parameters)
    editing.set_scan(flow, node)
    flow.steps = graph.changed(flow.steps, flow.needed("scan"), "parameters", parameters)
    _note_the_scan(flow, loaded)
    return node


def scan(flow: Flow) -> Steps[None]:
    """Show the file that the pipeline names, which may be another patient's."""
    if flow.scan_is_due():
        node, loaded = yield from _read_scan(flow.steps[flow.needed("scan")]["parameters"])
        if flow.scan or flow.anatomy:
            procedure, steps = flow.planner.case.settings.procedure, flow.steps
            editing.start_over(flow)
            flow.steps = steps
            flow.planner.configure(procedure=procedure)
        editing.attach_scan(flow, node)
        _note_the_scan(flow, loaded)


def structures(flow: Flow) -> Steps[list[Node]]:
    """Corrected labels are never made again: from then on they are an input of the case."""
    yield from scan(flow)
    editing.take_what_is_there(flow)
    case = flow.planner.case
    if flow.anatomy and flow.anatomy != flow.references("labels"):
        yield from case.anatomy.identified()
        if states.has_own_labels(flow):
            editing.link_labels(flow, flow.anatomy)
    if flow.takes_scene_labels(name := flow.needed("structures")):
        if not flow.references("labels"):
            raise InputError("The labels are no longer in the scene. Choose some under Structures.")
        _plan_on(flow, flow.references("labels"), [])
        return flow.anatomy
    before, made = case.anatomy.stamp, flow.read("made") if flow.references("made") else {}
    answer = yield from engine.run(
        flow, name, unless=made.get("fingerprint") if flow.anatomy else None
    )
    if case.anatomy.stamp != before:
        raise ChangedError("The labels changed while others were being made. Try again.")
    if answer["output"]:
        made = yield from _place(flow, answer)
    flow.write("made", made | {key: answer[key] for key in ("recipe", "fingerprint")})
    return flow.anatomy


def plan(flow: Flow) -> Steps[None]:
    yield from structures(flow)
    yield from planner_link.take_in(flow)
    case = flow.planner.case
    before = case.anatomy.stamp, case.inputs()
    answer = yield from engine.run(flow, flow.needed("plan"))
    if (case.anatomy.stamp, case.inputs()) != before:
        raise ChangedError("The case changed while it was being planned. Plan again.")
    yield from planner_link.hand_over(flow, answer)
    see_through(case)


def report(flow: Flow, out: str | None = None) -> Steps[list[Path]]:
    """Run the rest of the pipeline on the plan that is shown, and give the report's files."""
    case = flow.planner.case
    if flow.anatomy:
        yield from case.anatomy.loaded()  # a script can change voxels without telling anyone
    if not states.is_planned(flow):
        yield from plan(flow)
    name = flow.marks.report
    answer = yield from engine.run(
        flow,
        name,
        also=flow.in_use(),
        changes={name: {"confirmed": states.is_confirmed(flow)}} if name else None,
        in_the_scene={flow.needed("plan"): case.read("result")["fingerprint"]},
        **({"out": out} if out else {}),
    )
    return list(map(Path, answer["output"]["files"])) if name else []


def run_all(flow: Flow) -> Steps[list[Path]]:
    yield from plan(flow)
    return (yield from report(flow))


def open_case(flow: Flow, path: File) -> Steps[None]:
    """Nothing runs yet."""
    steps = yield from ask("read_case", path=absolute(path), own_steps=engine.own_steps())
    editing.start_over(flow)
    flow.steps = steps
    flow.write("scanned", True)  # so that no volume in the scene is taken for its scan
    planner_link.give_search_settings(flow)


def save_case(flow: Flow, path: File) -> Steps[list[Path]]:
    """Once there are structures, the plan and its report are brought up to date and saved too."""
    if flow.anatomy and not states.is_planned(flow):
        yield from plan(flow)
    if not flow.anatomy and (procedure := flow.planner.case.settings.procedure):
        poser = flow.needed("poser")
        flow.steps = graph.changed(flow.steps, poser, "parameters", {"procedure": procedure})
    out = yield from ask(
        "write_case",
        steps=(yield from engine.resolved(flow, flow.in_use())),
        own_steps=engine.own_steps(),
        path=absolute(path),
        passing=str(engine.folder()),
        keep=input_files(flow.planner.case),
    )
    return (yield from report(flow, out)) if flow.anatomy else []


def _read_scan(parameters: Fields) -> Steps[tuple[Node, Fields]]:
    steps = {"scan": graph.step("scan", **parameters)}
    answer = yield from ask("run_steps", **engine.request(steps, "scan"))
    if "series" in answer:
        raise SeveralSeriesError(parameters["path"], answer["series"])
    node = add_scan(answer["output"]["scan"], Path(parameters["path"]).name.partition(".")[0])
    if answer["output"]["simulated"]:
        Segmenting.of(node).write("model", models.PHANTOM_MODEL)
        node.GetDisplayNode().SetWindowLevel(*BONE_WINDOW)
    return node, {"parameters": parameters} | {k: answer[k] for k in ("fingerprint", "notes")}


def _note_the_scan(flow: Flow, loaded: Fields) -> None:
    flow.write("loaded", loaded | {"volume": flow.scan_digest()})
    flow.write(
        "done", flow.read("done", {}) | {(name := flow.needed("scan")): flow.recipes()[name]}
    )


def _place(flow: Flow, answer: Fields) -> Steps[Fields]:
    name = slicer.mrmlScene.GetUniqueNameByString("Structures")
    nodes = yield from add_anatomy(answer["output"]["anatomy"], name, FAINT)
    try:
        digest = yield from AnatomyLink(nodes).identified()
    except BaseException:
        _remove(nodes)
        raise
    unedited = flow.references("made")
    if answer["findings"] and is_segmentation(nodes[0]):
        notes = [note for note in answer["notes"] if not note.startswith("Segmenting, ")]
        told = {"findings": answer["findings"], "notes": notes, "model": flow.model}
        Segmenting.of(flow.scan).keep(nodes[0], None, told)
    if flow.scan and is_segmentation(nodes[0]):  # the Segment Editor takes its volume from this
        role = nodes[0].GetReferenceImageGeometryReferenceRole()
        nodes[0].SetNodeReferenceID(role, flow.scan.GetID())
    _plan_on(flow, nodes, made=nodes)
    _remove(unedited)
    return {"anatomy": digest}


def _plan_on(flow: Flow, nodes: list[Node], made: list[Node]) -> None:
    """It is the same patient, so the planner keeps its settings."""
    if nodes != flow.anatomy:
        for node in (*flow.anatomy, *nodes):
            node.SetDisplayVisibility(node in nodes)
        if planner_link.is_handed_over(flow):
            planner_link.let_go(flow)
        flow.planner.case.refer("anatomy", nodes)
    flow.refer("made", made)


def _remove(nodes: list[Node]) -> None:
    for node in nodes:
        slicer.mrmlScene.RemoveNode(node)
