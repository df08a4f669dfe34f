"""What segmenting and regularising return."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

from surgical_planning.anatomy.fields import Field
from surgical_planning.anatomy.model import Anatomy, Grid, Mesh
from surgical_planning.arrays import Array, Floats
from surgical_planning.schema import Strict

Status = Literal["found", "doubtful", "missing"]


@dataclass(frozen=True, eq=False)
class Vote:
    """`chances` are probabilities in 255ths, [class, k, j, i], with the background first.

    `agreement` is, for each class, the mean Dice of each network's own labels with the vote's.
    """

    chances: Array
    agreement: Floats
    grid: Grid


class Finding(Strict):
    """How one structure came out. `doubts` say why it must be checked; `notes` only inform.

    Volumes are in mm³. `misfit` is the mean distance in mm from the fitted surface to the
    evidence. `in_space` is how unusual the shape is, in standard deviations, and `from_space` how
    far it lies from any that the model knows, in mm. `agreement` is that of the networks, to 1.
    """

    name: str
    volume: float = 0.0
    raw_volume: float = 0.0
    pieces: int = 0
    misfit: float | None = None
    in_space: float | None = None
    from_space: float | None = None
    agreement: float | None = None
    doubts: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()

    @property
    def status(self) -> Status:
        return "missing" if not self.pieces else "doubtful" if self.doubts else "found"


def cautions_of(findings: Iterable[Finding]) -> list[str]:
    return [
        f"Segmenting, {each.name} is {each.status}: {' '.join(each.doubts)}"
        for each in findings
        if each.status != "found"
    ]


@dataclass(frozen=True, eq=False)
class Segmentation:
    """`anatomy` lies on the input's grid, and lacks the structures that are missing.

    `probabilities` are the networks', in 255ths, on the coarser grid that they worked on.
    """

    anatomy: Anatomy
    findings: dict[str, Finding]
    model: str
    notes: tuple[str, ...]
    probabilities: dict[str, Field]
    _raw: Callable[[], Anatomy] = field(repr=False)
    _meshes: Callable[[], dict[str, Mesh]] = field(repr=False)

    @cached_property
    def raw(self) -> Anatomy:
        """What there was before the shape models."""
        return self._raw()

    @cached_property
    def meshes(self) -> dict[str, Mesh]:
        """A closed, smooth surface for each segment, which ends where the scan does."""
        return self._meshes()
