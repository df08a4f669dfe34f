"""`surgplan calibrate`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import surgical_planning as sp
from surgical_planning.cli.segment import Device
from surgical_planning.cli.terminal import progress_bar, say, show_table

if TYPE_CHECKING:
    from surgical_planning.segmentation.description import Description, Organ


def calibrate(
    cases: Annotated[
        Path,
        typer.Argument(help="A folder or a CSV of labelled scans that the model has not seen."),
    ],
    model: Annotated[str, typer.Option(metavar="NAME_OR_DIR", help="The model to calibrate.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="A new folder for its calibrated copy.")],
    names: Annotated[
        Path | None, typer.Option(help="A table of names, for label maps without any.")
    ] = None,
    device: Device = "auto",
) -> None:
    """Measure how far true structures reach past a model's, so that plans allow for it."""
    from surgical_planning.segmentation.training.cases import read_cases

    with progress_bar(lines_every=30) as progress:
        found = sp.calibrate(read_cases(cases, names), model, out, device=device, progress=progress)
    show_reaches(found)
    say(f"Wrote the model to {out}")


def show_reaches(description: Description) -> None:
    headings = ["structure", "cases", "confidence", "outward (mm)", "inward", "beyond its envelope"]
    show_table(headings, map(_row, description.structures))


def _row(organ: Organ) -> list[str]:
    from surgical_planning.anatomy.model import confidence_from

    if not (reach := organ.reach):
        return [organ.name, "0", "uncalibrated", "-", "-", "-"]
    figures = reach.outward, reach.inward, reach.beyond_envelope
    backed = f"{int(100 * confidence_from(reach.people))}%"
    return [
        organ.name,
        str(reach.people),
        backed,
        *("-" if f is None else f"{f:g}" for f in figures),
    ]
