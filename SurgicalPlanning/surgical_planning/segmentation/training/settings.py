"""What the user chooses about a new model."""

from __future__ import annotations

from typing import Annotated

from pydantic import Field

from surgical_planning.schema import Positive, Strict

Steps = Annotated[int, Field(ge=0, le=10_000_000)]


class TrainingSettings(Strict):
    """`structures` are all that the labels name, and `spacing` suits their size, unless given.

    Each of `rare` also gets three binary networks. Those in `shapeless`, such as a whole bone with
    its air cells, get no shape model. `steps` are for each planar network, and `volume_steps` for
    the 3D one: by default a quarter more, and 0 trains none. `variety` scales the random warps.
    The model searches each of `vessels` for filling defects.
    """

    name: str = ""
    body_part: str = ""
    structures: tuple[str, ...] = ()
    rare: tuple[str, ...] = ()
    shapeless: tuple[str, ...] = ("bone",)
    vessels: tuple[str, ...] = ()
    spacing: tuple[Positive, Positive, Positive] | None = None
    mirror: bool = False
    steps: Annotated[Steps, Field(ge=1)] = 2400
    volume_steps: Steps | None = None
    learning_rate: Annotated[float, Field(gt=0, le=0.1)] = 0.01
    variety: Annotated[float, Field(ge=0.1, le=3)] = 1.0
    seed: Annotated[int, Field(ge=0)] = 0

    @property
    def steps_in_3d(self) -> int:
        return self.steps * 5 // 4 if self.volume_steps is None else self.volume_steps
