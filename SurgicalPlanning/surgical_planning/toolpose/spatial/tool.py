"""The measured shape of each instrument that is to be located."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Annotated

from pydantic import Field

from surgical_planning.errors import InputError, suggestion
from surgical_planning.schema import Point, Positive, Strict, read_versioned, validated
from surgical_planning.shipped import model_folder
from surgical_planning.toolpose.model import read_model

VERSION, TOOLS_FILE = 1, "tools.json"


class Tool(Strict):
    """Rigid `joints` in millimetres, with the tip at the origin and z the direction of travel.

    `pixel_error` is the detector's, as a root mean square along x or y. A pose whose error may be
    above `max_error` or `max_error_deg` counts as not determined.
    """

    joints: Annotated[dict[str, Point], Field(min_length=3, max_length=64)]
    pixel_error: Positive
    max_error: Positive = 1.5
    max_error_deg: Positive = 3.0


class _Tools(Strict):
    instruments: Annotated[dict[str, Tool], Field(min_length=1)]


def read_tools(
    model: str | os.PathLike[str], path: str | os.PathLike[str] | None = None
) -> dict[str, Tool]:
    """The tools of a detector's model: from `path`, or else from the model's own folder."""
    file = Path(path) if path else model_folder("pose", model) / TOOLS_FILE
    if not path and not file.exists():
        raise InputError(
            f"The model '{model}' has no {TOOLS_FILE}, and a pose needs the instrument's shape. "
            "Measure its joints, and give that file."
        )
    tools = validated(_Tools, read_versioned(file, "tools", VERSION), str(file)).instruments
    known = {each.name: each.joints for each in read_model(model).instruments}
    for name, tool in tools.items():
        if name not in known:
            raise InputError(f"{file}: the model has no '{name}'. {suggestion(name, known)}")
        if unknown := [joint for joint in tool.joints if joint not in known[name]]:
            hint = suggestion(unknown[0], known[name])
            raise InputError(f"{file}: the model's {name} has no joint '{unknown[0]}'. {hint}")
    return tools
