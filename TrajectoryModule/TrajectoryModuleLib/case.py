"""One case in the scene: what was asked, what was found, and whether the two still agree.

Each stored answer carries the digests of what it was computed from. Nothing has to remember to
invalidate it: it is current only while those digests are the scene's.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from enum import Enum
from typing import Any, TypeVar

import numpy as np

from surgical_planning.arrays import Floats
from surgical_planning.errors import InputError
from SurgicalPlanningLib.digest import digest
from SurgicalPlanningLib.scene.anatomy_link import AnatomyLink
from SurgicalPlanningLib.scene.describing import other_names
from SurgicalPlanningLib.scene.document import Document
from SurgicalPlanningLib.scene.markups import control_points, curve_points
from SurgicalPlanningLib.scene.nodes import Node
from TrajectoryModuleLib import composing
from TrajectoryModuleLib.composing import ENDS, Fields
from TrajectoryModuleLib.drawing.models import drawn_nodes
from TrajectoryModuleLib.handle import Handle
from TrajectoryModuleLib.settings import Settings

Value = TypeVar("Value")

MAX_CORNERS = 64
MARKUPS = (*ENDS, "entry_region", "entry_anchor", "openings", "checked_curve")


class State(Enum):
    NONE = "none"
    CURRENT = "current"
    STALE = "stale"
    UNVERIFIED = "unverified"  # the anatomy was loaded or touched, and has not been compared yet


class Source(Enum):
    NONE = "not placed"
    PROPOSED = "proposed"
    FILE = "from the file"
    REGION = "your region"
    OWN = "placed by you"
    CONFIRMED = "confirmed"


class Case(Document):
    MODULE, VERSION = "TrajectoryModule", 1

    def __init__(self, node: Node) -> None:
        super().__init__(node)
        self.handles = {which: Handle(self, which) for which in ENDS}
        self._still: dict[str, Any] | None = None

    @contextmanager
    def standing_still(self) -> Iterator[None]:
        """For a block that changes no input, in which the costly summaries are made only once."""
        before, self._still = self._still, {}
        try:
            yield
        finally:
            self._still = before

    @property
    def settings(self) -> Settings:
        return self._once("settings", lambda: Settings().changed(self.read("settings", {})))

    @settings.setter
    def settings(self, settings: Settings) -> None:
        self.write("settings", vars(settings))

    @property
    def anatomy(self) -> AnatomyLink:
        return self._once("anatomy", lambda: AnatomyLink(self.references("anatomy")))

    @property
    def base(self) -> Fields | None:
        """The latest proposal, which may be that of earlier choices."""
        return self.read("base")

    def choices(self) -> Fields:
        """All that a proposal depends on, besides the anatomy."""
        settings, (start, goal) = self.settings, (self.handles[e].own_points for e in ENDS)
        region = self._region() if start is None else None
        anchor = control_points(self.reference("entry_anchor"))
        return {
            "procedure": settings.procedure,
            "given": self.read("given"),
            "side": settings.side,
            "roles": settings.roles,
            "waive": list(settings.waive),
            "radius": settings.instrument.get("radius"),
            "checked": settings.checked,
            "registration": settings.registration or 0.0,
            "tracking": settings.tracking or 0.0,
            "other_names": {
                name: others
                for node in self.references("anatomy")
                for name, others in other_names(node).items()
            },
            "entry": region if start is None else start[:1],
            "entry_anchor": anchor[0] if region is not None and len(anchor) else None,
            "target": settings.target if goal is None else goal[:1],
        }

    def inputs(self) -> str:
        """The digest of all that a plan depends on, besides the anatomy."""
        own = [handle.own_points for handle in self.handles.values()]
        return self._once(
            "inputs", lambda: digest(self.choices(), vars(self.settings), own, self.openings())
        )

    def state(self, key: str) -> State:
        """Of the stored "result", "checked" or "verdict"."""
        if not (answer := self.read(key)):
            return State.NONE
        if answer["inputs"] != self.inputs() or not self.references("anatomy"):
            return State.STALE
        if key != "verdict" and any(node.GetTransformNodeID() for node in drawn_nodes(self)):
            return State.STALE  # it is shown somewhere else than where it was certified
        if key == "checked" and answer["curve"] != digest(self.checked_points()):
            return State.STALE
        if (anatomy := self.anatomy.digest) is None:
            return State.UNVERIFIED
        return State.CURRENT if anatomy == answer["anatomy"] else State.STALE

    def holds(self, asked: Fields) -> bool:
        """Whether these digests of an anatomy and of inputs are still the scene's."""
        return (self.anatomy.digest, self.inputs()) == (asked["anatomy"], asked["inputs"])

    def openings(self) -> Floats:
        return control_points(self.reference("openings"))

    def checked_points(self) -> Floats:
        node = self.reference("checked_curve")
        return curve_points(node) if len(control_points(node)) > 1 else np.empty((0, 3))

    def end(self, which: str) -> Fields:
        own = self.handles[which].own_pose
        return composing.end(self.base or {"fields": {which: {}}}, self.settings, which, own)

    def problem(self) -> Fields:
        if not self.base:
            raise InputError("Choose a segmentation or models first.")
        ends = {which: self.end(which) for which in ENDS}
        return composing.problem(self.base, self.settings, ends, self.openings())

    def with_cautions(self, problem: Fields) -> Fields:
        """A problem to be written, which says so if an end has not been confirmed."""
        proposed = [which for which in ENDS if self.source(which) is Source.PROPOSED]
        if not proposed or not self.base:
            return problem
        subject = "The entry and the goal were" if proposed[1:] else f"The {proposed[0]} was"
        return problem | {"notes": [self.base["unconfirmed"].format(subject), *problem["notes"]]}

    def source(self, which: str) -> Source:
        if not self.end(which)["poses"]:
            return Source.NONE
        if self.read(f"{which}_confirmed") == self.end_digest(which):
            return Source.CONFIRMED
        if self.handles[which].own_points is not None:
            return Source.OWN
        if which == "start" and self._region() is not None:
            return Source.REGION
        return Source.PROPOSED if self.base and self.base["unconfirmed"] else Source.FILE

    def end_digest(self, which: str) -> str:
        """A confirmation holds for these poses on this anatomy."""
        poses = self.end(which)["poses"]
        numbers = [np.array([*pose["position"], *(pose.get("direction") or ())]) for pose in poses]
        return digest(self.anatomy.digest or (self.base and self.base["anatomy"]), numbers)

    def knob_distance(self) -> float:
        poses = [self.end(which)["poses"] for which in ENDS]
        apart = math.dist(*(each[0]["position"] for each in poses)) if all(poses) else 50
        return min(max(apart / 5, 5.0), 30.0)

    @property
    def paths(self) -> list[Fields]:
        return self.read("result", {"paths": []})["paths"]

    @property
    def chosen(self) -> int:
        return min(self.read("chosen", 0), max(len(self.paths) - 1, 0))

    @property
    def chosen_path(self) -> Fields | None:
        return self.paths[self.chosen] if self.paths else None

    def _once(self, key: str, make: Callable[[], Value]) -> Value:
        if self._still is None:
            return make()
        if key not in self._still:
            self._still[key] = make()
        return self._still[key]

    def _region(self) -> Any:
        node = self.reference("entry_region")
        if len(control_points(node)) < 3:
            return None
        outline = curve_points(node)
        return outline[:: math.ceil(len(outline) / MAX_CORNERS)]
