"""`surgplan train-segmentation`."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

import surgical_planning as sp
from surgical_planning.cli.calibrate import show_reaches
from surgical_planning.cli.segment import Device
from surgical_planning.cli.terminal import progress_bar, say
from surgical_planning.shipped import CARD_FILE, require

Names = list[str] | None


def train_segmentation(
    cases: Annotated[Path, typer.Argument(help="A folder or a CSV of scans and their labels.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="The model's folder.")],
    structure: Annotated[Names, typer.Option(help="Learn this structure. By default, all.")] = None,
    rare: Annotated[Names, typer.Option(help="Give this structure binary networks too.")] = None,
    shapeless: Annotated[
        Names, typer.Option(help="Build no shape model for this structure.  [default: bone]")
    ] = None,
    vessel: Annotated[Names, typer.Option(help="Seek filling defects in this structure.")] = None,
    names: Annotated[
        Path | None, typer.Option(help="A table of names, for label maps without any.")
    ] = None,
    mirror: Annotated[
        bool,
        typer.Option(
            "--mirror", help="Learn from mirror images too: for heads and ears, not for chests."
        ),
    ] = False,
    spacing: Annotated[
        tuple[float, float, float] | None,
        typer.Option(help="The networks' voxel in mm, along R, A and S."),
    ] = None,
    steps: Annotated[
        int | None, typer.Option(help="For each planar network.  [default: 2400]")
    ] = None,
    volume_steps: Annotated[
        int | None, typer.Option(help="For the 3D network; 0 for none.  [default: 5/4 of --steps]")
    ] = None,
    learning_rate: Annotated[float, typer.Option(help="Lower it to refine a model.")] = 0.01,
    variety: Annotated[
        float, typer.Option(help="Scales the random warps: 2 suits a handful of cases.")
    ] = 1.0,
    body_part: Annotated[str, typer.Option(help="For messages, such as 'the left ear'.")] = "",
    start_from: Annotated[
        str | None, typer.Option(metavar="NAME_OR_DIR", help="Begin with this model's networks.")
    ] = None,
    replace: Annotated[
        bool, typer.Option("--replace", help="Replace a finished model in DIR.")
    ] = False,
    folds: Annotated[
        int, typer.Option(help="Calibrate allowances on everyone, by so many more trainings.")
    ] = 0,
    processes: Annotated[int, typer.Option(help="How many GPUs, or processes on the CPU.")] = 1,
    device: Device = "auto",
    seed: int = 0,
) -> None:
    """Train U-Nets and shape models on your own cases. Run it again to go on after a stop."""
    require("segment", "torch", "monai", "pyacvd", "safetensors")
    from surgical_planning.segmentation.description import read_description
    from surgical_planning.segmentation.training.cases import read_cases

    settings = sp.TrainingSettings().replace(
        structures=structure, rare=rare, shapeless=shapeless, vessels=vessel, mirror=mirror,
        spacing=spacing, steps=steps, volume_steps=volume_steps, variety=variety,
        body_part=body_part, seed=seed, learning_rate=learning_rate,
    )  # fmt: skip
    with progress_bar(lines_every=30) as progress:
        sp.train_segmentation(
            read_cases(cases, names), out, settings, start_from=start_from, replace=replace,
            folds=folds, processes=processes, device=device, progress=progress,
        )  # fmt: skip
    say((out / CARD_FILE).read_text(encoding="utf-8"))
    show_reaches(read_description(out)[0])
    say(f"Wrote the model to {out}")
