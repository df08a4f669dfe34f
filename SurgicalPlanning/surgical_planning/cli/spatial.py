"""`surgplan calibrate-camera` and `surgplan locate`."""

from __future__ import annotations

import csv
import re
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import surgical_planning as sp
from surgical_planning.cli.terminal import progress_bar, say
from surgical_planning.errors import InputError
from surgical_planning.files import atomic, is_among
from surgical_planning.shipped import require

if TYPE_CHECKING:
    from surgical_planning.navigation.video import Optics
    from surgical_planning.toolpose.detection import Frame

VIDEO_PACKAGES = ("av", "cv2")
DETECTOR_PACKAGES = (*VIDEO_PACKAGES, "torch", "safetensors")
Video = Annotated[Path, typer.Argument(help="A video, or a folder of images.")]
Tools = Annotated[Path | None, typer.Option(help="The tools' shapes, if not the model's own.")]
_COLUMNS = "frame,instrument,determined,x,y,z,dx,dy,dz,uncertainty,uncertainty_deg,residual,reason"


def check_output(out: Path, suffix: str, *inputs: str | Path | None) -> None:
    if out.suffix.lower() != suffix:
        raise InputError(f"{out}: this file's name must end in {suffix}.")
    if is_among(out, filter(None, inputs)):
        raise InputError(f"{out}: this file is an input. Choose another name.")


def optics_of(model: str | None, camera: Path | None, tools: Path | None) -> Optics | None:
    if not (model or camera or tools):
        return None
    if not (model and camera):
        raise InputError("A pose from video needs both --model and --camera.")
    require("track", *DETECTOR_PACKAGES)
    return sp.Optics(model, camera, tools)


def _frames_with_progress(video: Path) -> Iterator[Frame]:
    from surgical_planning.navigation.feeds import counted_frames

    with progress_bar() as progress:
        yield from counted_frames(video, progress)


def calibrate_camera(
    video: Video,
    corners: Annotated[str, typer.Option(help="The board's inner corners, such as 9x6.")],
    out: Annotated[Path, typer.Option(help="The camera file to write.")],
) -> None:
    """Calibrate a camera from its views of a checkerboard."""
    if not (counts := re.fullmatch(r"\s*(\d+)\s*[xX×,]\s*(\d+)\s*", corners)):
        raise InputError(f"Write the corners as two counts, such as 9x6, not '{corners}'.")
    check_output(out, ".json", video)
    require("track", *VIDEO_PACKAGES)
    camera = sp.calibrate_camera(_frames_with_progress(video), (int(counts[1]), int(counts[2])))
    sp.write_camera(camera, out)
    say(
        f"Focal length {camera.focal[0]:.1f} px, to {camera.focal_error:.2%}. The corners fit to "
        f"{camera.residual:.2f} px. Wrote {out}"
    )


def locate(
    video: Video,
    model: Annotated[str, typer.Option(help="A shipped model's name, or a model's folder.")],
    camera: Annotated[Path, typer.Option(help="From calibrate-camera.")],
    out: Annotated[Path, typer.Option(help="The CSV file to write.")],
    tools: Tools = None,
) -> None:
    """Write each instrument's tip and direction in the camera's frame, with their uncertainty."""
    from surgical_planning.navigation.rig import COVERAGE

    check_output(out, ".csv", video, camera, tools)
    optics, determined = optics_of(model, camera, tools), []
    assert optics
    with atomic(out) as draft, draft.open("w", encoding="utf-8-sig", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(_COLUMNS.split(","))
        for number, frame in enumerate(_frames_with_progress(video)):
            for name, pose in optics.poses(frame).items():
                cells = [""] * 9
                if (matrix := pose.matrix) is not None:
                    claims = COVERAGE * pose.error, COVERAGE * pose.error_deg, pose.residual
                    cells = [f"{v:.4f}" for v in (*matrix[:3, 3], *matrix[:3, 2], *claims)]
                determined.append(matrix is not None)
                writer.writerow([number, name, int(determined[-1]), *cells, pose.reason])
    say(f"{sum(determined)} of {len(determined)} poses are determined. Wrote {out}")
