"""Showing any step's output, in nodes that are no part of the case."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

import slicer
from SegmentationModuleLib.work import FAINT, add_scan
from SurgicalPlanningLib.scene.anatomy_nodes import add_anatomy
from SurgicalPlanningLib.scene.markups import set_points, style
from SurgicalPlanningLib.scene.nodes import Node, add_node
from SurgicalPlanningLib.scene.surfaces import polylines
from SurgicalPlanningLib.worker.operation import Steps
from SurgicalPlanningLib.workflow import engine, graph, planner_link, work
from SurgicalPlanningLib.workflow.flow import Flow
from SurgicalPlanningLib.workflow.graph import Fields
from TrajectoryModuleLib.composing import ENDS

MAGENTA = (1.0, 0.2, 0.9)


class Shown(NamedTuple):
    """A step gives `nodes`, or `files`, or `figures`."""

    nodes: list[Node]
    files: list[str]
    figures: dict[str, str]


def show(flow: Flow, name: str) -> Steps[Shown]:
    """It runs what the step needs. Structures of its own take the place of the case's meanwhile."""
    yield from work.scan(flow)
    if name == flow.marks.report:
        return Shown([], list(map(str, (yield from work.report(flow)))), {})
    poser = flow.marks.poser
    if poser in graph.upstream(flow.steps, [name]):
        yield from work.structures(flow)
        yield from planner_link.take_in(flow)
    output, title = (yield from engine.run(flow, name))["output"], f"Output of {name}"
    hide(flow)
    nodes = []
    if "anatomy" in output:
        nodes = yield from add_anatomy(output["anatomy"], title, FAINT)
        flow.refer("covered", [node for node in flow.anatomy if node.GetDisplayVisibility()])
    elif "scan" in output:
        nodes = [add_scan(output["scan"], title)]
        if usual := flow.scan and flow.scan.GetDisplayNode():
            nodes[0].GetDisplayNode().SetWindowLevel(usual.GetWindow(), usual.GetLevel())
    elif "given" in output:
        nodes = [_ends(output["given"]["fields"], title)]
    if "plan" in output:
        nodes.append(_paths(output["plan"], title))
    for number, node in enumerate(nodes):
        flow.take_over(f"shown_{number}", node)
    for node in flow.references("covered"):
        node.SetDisplayVisibility(False)
    flow.write("shown", {"step": name, "nodes": len(nodes)} if nodes else None)
    return Shown(nodes, output.get("files", []), output.get("figures", {}))


def hide(flow: Flow) -> None:
    for number in range(flow.read("shown", {}).get("nodes", 0)):
        flow.discard(f"shown_{number}")
    for node in flow.references("covered"):
        node.SetDisplayVisibility(node in flow.anatomy)
    flow.refer("covered", [])
    flow.write("shown", None)


def _ends(problem: Fields, title: str) -> Node:
    node = add_node("MarkupsFiducial", title)
    poses = [(end, n, pose) for end in ENDS for n, pose in enumerate(problem[end]["poses"])]
    labels = ["" if number else end for end, number, _ in poses]
    set_points(node, [pose["position"] for *_, pose in poses], labels)
    style(node, MAGENTA, size=1.5)
    node.SetLocked(True)
    return node


def _paths(plan: Fields, title: str) -> Node:
    node = add_node("Model", slicer.mrmlScene.GetUniqueNameByString(title))
    node.SetAndObservePolyData(polylines([np.array(t["points"]) for t in plan["trajectories"]]))
    display = node.GetDisplayNode()
    display.SetColor(MAGENTA)
    display.SetLineWidth(4)
    display.SetVisibility2D(True)
    return node
