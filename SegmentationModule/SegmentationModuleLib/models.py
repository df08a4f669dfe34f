"""The models to choose from, read as they are, so that the list is there before the worker is."""

from __future__ import annotations

import json
import os
from pathlib import Path
from typing import NamedTuple

from surgical_planning.errors import InputError
from surgical_planning.shipped import CARD_FILE, MODEL_FILE, model_folder, shipped_models
from SurgicalPlanningLib import preferences

PHANTOM_MODEL = "temporal-bone-phantom"
ModelSource = str | os.PathLike[str]
_OWN_MODELS, _REMEMBERED = "SegmentationModels", 8


class Summary(NamedTuple):
    """`source` is a shipped model's name, or else an absolute path."""

    source: str
    name: str
    body_part: str
    simulated_only: bool
    structures: list[str]
    card: Path


def summary(model: ModelSource) -> Summary:
    folder = model_folder("segmentation", model).absolute()
    shipped = folder in shipped_models("segmentation").values()
    try:
        fields = json.loads((folder / MODEL_FILE).read_bytes())
        return Summary(
            folder.name if shipped else str(folder),
            str(fields["name"]),
            str(fields.get("body_part", "")),
            bool(fields.get("simulated_only")),
            [str(each["name"]) for each in fields["structures"]],
            folder / CARD_FILE,
        )
    except (OSError, ValueError, KeyError, TypeError):
        raise InputError(f"{folder / MODEL_FILE} does not describe a segmentation model.") from None


def known_models() -> list[str]:
    """The shipped ones, and the folders that were used before and are still there."""
    own = map(str, preferences.read(_OWN_MODELS, list[str]()))
    return [*shipped_models("segmentation"), *(p for p in own if Path(p, MODEL_FILE).is_file())]


def remember(source: str) -> None:
    if source not in shipped_models("segmentation"):
        others = [each for each in preferences.read(_OWN_MODELS, list[str]()) if each != source]
        preferences.write(_OWN_MODELS, [source, *others][:_REMEMBERED])
