"""Running steps in the worker, which reads whatever comes from the scene out of a passing folder.

A saved case gets copies of those very files, so that the command repeats it to the last bit.
"""

from __future__ import annotations

import re
import tempfile
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Any

from surgical_planning.errors import InputError
from SurgicalPlanningLib import preferences
from SurgicalPlanningLib.scene.anatomy_link import AnatomyLink
from SurgicalPlanningLib.worker.operation import Request, Steps, ask
from SurgicalPlanningLib.workflow import graph
from SurgicalPlanningLib.workflow.flow import Flow, scan_fields
from SurgicalPlanningLib.workflow.graph import Fields, Graph

_written: dict[str, Fields] = {}


@cache
def _passing() -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory(prefix="surgical-planning-", ignore_cleanup_errors=True)


def folder() -> Path:
    return Path(_passing().name)


def forget() -> None:
    """Remove all that was kept of a patient."""
    _passing().cleanup()
    _passing.cache_clear()
    _written.clear()


def own_steps() -> str:
    """The user's file of steps. Neither a scene nor a case has a say in it."""
    return preferences.read(preferences.OWN_STEPS, "")


def kinds() -> Steps[Fields]:
    return (yield from ask("step_kinds", own_steps=own_steps()))


def resolved(flow: Flow, names: Iterable[str]) -> Steps[Graph]:
    """These steps and those that feed them, with files in place of the scene's nodes."""
    whole, steps = flow.steps, {}
    for name in graph.upstream(whole, names):
        steps[name] = whole[name]
        if flow.takes_scene_scan(name):
            steps[name] = whole[name] | {"parameters": (yield from _scan_file(flow))}
        elif flow.takes_scene_labels(name):
            steps[name] = whole[name] | {"parameters": (yield from _label_files(flow))}
    return steps


def request(steps: Graph, show: str | None, **options: Any) -> Fields:
    usual: Fields = {"unless": None, "in_the_scene": {}, "out": str(folder() / "out")}
    fixed = {"steps": steps, "show": show, "own_steps": own_steps(), "cache": str(folder())}
    return usual | fixed | {"threads": preferences.read(preferences.THREADS, 1)} | options


def run(
    flow: Flow,
    show: str | None,
    *,
    also: Iterable[str] = (),
    changes: Fields | None = None,
    in_the_scene: dict[str, str] | None = None,
    **options: Any,
) -> Steps[Fields]:
    """`changes` are parameters by step, for this run alone. The answer has the `recipe` shown."""
    steps = yield from resolved(flow, [*filter(None, [show]), *also])
    for name, parameters in (changes or {}).items():
        steps = graph.changed(steps, name, "parameters", parameters)
    recipes, shown, scan = flow.recipes(), dict(in_the_scene or {}), flow.marks.scan
    if scan in steps and scan and not flow.takes_scene_scan(scan) and not flow.scan_is_due():
        shown[scan] = flow.read("loaded")["fingerprint"]

    def finished(name: str) -> None:
        flow.write("done", flow.read("done", {}) | {name: recipes[name]})

    flow.write("failed", {})
    arguments = request(steps, show, in_the_scene=shown, **options)
    try:
        answer = yield Request("run_steps", arguments, finished)
    except InputError as error:
        if (blamed := re.match(r"Step '(.+?)':", str(error))) and blamed[1] in recipes:
            flow.write("failed", {blamed[1]: recipes[blamed[1]]})
        raise
    return answer | {"recipe": show and recipes[show]}


def _scan_file(flow: Flow) -> Steps[Fields]:
    if not flow.scan:
        raise InputError("Open a scan first, or choose a segmentation under Structures.")
    scan, key = scan_fields(flow.scan), f"scan-{flow.scan_digest()}"
    if key not in _written:
        path = str(folder() / key / "scan.nrrd")
        yield from ask("write_scan_input", scan=scan, path=path)
        _written[key] = {"path": path}
    return _written[key]


def _label_files(flow: Flow) -> Steps[Fields]:
    link = AnatomyLink(flow.references("labels"))
    key = f"labels-{(yield from link.identified())}"
    if key not in _written:
        _written[key] = yield from link.ask("write_labels_input", folder=str(folder() / key))
    return _written[key]
