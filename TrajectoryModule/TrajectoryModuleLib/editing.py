"""Changes to a case that entail others."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any

from surgical_planning.errors import InputError
from SurgicalPlanningLib import preferences
from SurgicalPlanningLib.scene.describing import is_segmentation, structure_names
from SurgicalPlanningLib.scene.document import is_owned
from SurgicalPlanningLib.scene.nodes import Node, in_scene
from SurgicalPlanningLib.scene.scanned_region import recover_scanned_region
from TrajectoryModuleLib.case import MARKUPS, Case

# Such a name means something else in the next patient.
_NUMBERED = re.compile(r"((segment|label|model|layer|tissue)[\W\d_]*)*[\W\d_]*")


def set_anatomy(case: Case, nodes: Sequence[Node]) -> None:
    """Nothing that was decided for one patient is carried over to another."""
    for node in nodes:
        usable = in_scene(node) and (is_segmentation(node) or node.IsA("vtkMRMLModelNode"))
        if not usable or is_owned(node):
            raise InputError("An anatomy is made of segmentation and model nodes in the scene.")
    if sum(map(is_segmentation, nodes)) > 1:
        raise InputError("Give one segmentation. Copy the other's segments into it.")
    for node in filter(is_segmentation, nodes):
        recover_scanned_region(node)
    before = case.references("anatomy")
    segmentations = {node for node in (*before, *nodes) if is_segmentation(node)}
    case.refer("anatomy", nodes)
    if (before or case.base) and (len(segmentations) > 1 or not set(before) & set(nodes)):
        start_afresh(case, case.settings.procedure)
    _recall_roles(case)


def configure(case: Case, changes: dict[str, Any]) -> None:
    case.settings.changed(changes)  # a bad change is refused before anything is undone
    if changes.get("procedure", case.settings.procedure) != case.settings.procedure:
        start_afresh(case, changes["procedure"])
        _recall_roles(case)
    case.settings = case.settings.changed(changes)


def start_afresh(case: Case, procedure: str | None) -> None:
    case.settings = case.settings.afresh(procedure)
    for key in (
        "given",
        "base",
        "verdict",
        "result",
        "checked",
        "start_confirmed",
        "goal_confirmed",
    ):
        case.write(key, None)
    for role in (*MARKUPS, "blank_scan"):
        case.discard(role)


def assign_role(case: Case, structure: str, role: str | None) -> None:
    """It is remembered for the next anatomy that has a structure of this name."""
    configure(case, {"roles": {structure: role}})
    if (procedure := case.settings.procedure) and not _NUMBERED.fullmatch(structure):
        remembered: dict[str, Any] = preferences.read(preferences.ROLES, {})
        roles = remembered.get(procedure, {}) | {structure: role}
        remembered[procedure] = {name: role for name, role in roles.items() if role}
        preferences.write(preferences.ROLES, remembered)


def _recall_roles(case: Case) -> None:
    remembered: dict[str, Any] = preferences.read(preferences.ROLES, {})
    roles = remembered.get(case.settings.procedure or "", {})
    present = [name for node in case.references("anatomy") for name in structure_names(node)]
    recalled = {name: roles[name] for name in present if name in roles}
    case.settings = case.settings.changed({"roles": recalled | case.settings.roles})
