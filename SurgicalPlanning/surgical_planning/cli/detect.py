"""`surgplan detect`."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

from surgical_planning.cli.terminal import progress_bar, say
from surgical_planning.shipped import require

Model = Annotated[str, typer.Option(help="retinal, robotic, or a model's folder.")]
Device = Annotated[str, typer.Option(help="auto, cpu, cuda or mps.")]


def require_tracking() -> None:
    require("track", "av", "cv2", "safetensors", "torch")


def detect(
    source: Annotated[Path, typer.Argument(help="A video, an image or a folder of images.")],
    model: Model,
    out: Annotated[Path, typer.Option(help="The CSV file to write.", dir_okay=False)],
    overlay: Annotated[
        Path | None, typer.Option(help="A video to write, such as seen.mp4.", dir_okay=False)
    ] = None,
    smooth: Annotated[bool, typer.Option(help="Damp the joints' jitter over time.")] = False,
    device: Device = "auto",
) -> None:
    """Find instruments and their joints in every frame."""
    require_tracking()
    from surgical_planning.toolpose import detecting
    from surgical_planning.toolpose.detector import Detector

    detector = Detector(model, device=device)
    with progress_bar() as progress:
        seen = detecting.detect(
            source, detector, out, overlay=overlay, smooth=smooth, progress=progress
        )
    for instrument, count in seen.present.items():
        say(f"{instrument}: in {count} of {seen.frames} frames")
    say(f"Wrote {out}" + (f" and {overlay}" if overlay else ""))
