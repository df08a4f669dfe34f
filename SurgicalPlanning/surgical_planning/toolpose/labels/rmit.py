"""RMIT's label files: a frame's number, then y before x for four joints, or -1 if unlabelled."""

from __future__ import annotations

import logging
import re
from pathlib import Path

from surgical_planning.anatomy.input_files import read_text
from surgical_planning.anatomy.tables import bare_rows
from surgical_planning.errors import InputError
from surgical_planning.toolpose.labels.values import InstrumentLabel, LabelledFrame
from surgical_planning.toolpose.video import image_files

_JOINTS = ("shaft_start", "shaft_end", "tip_1", "tip_2")


def is_rmit(path: Path) -> bool:
    return bool(_rows(path))


def read_rmit(path: Path, folder: Path) -> list[LabelledFrame]:
    """A row belongs to the image whose name ends in its number."""
    numbered = ((re.search(r"\d+$", file.stem), file) for file in image_files(folder))
    images = {int(number[0]): file for number, file in numbered if number}
    labels, missing = [], 0
    for number, *values in _rows(path):
        points = zip(_JOINTS, values[1::2], values[::2], strict=True)
        if not (joints := {name: (x, y) for name, x, y in points if min(x, y) >= 0}):
            continue
        if int(number) in images:
            label = {"forceps": InstrumentLabel(True, joints)}
            labels.append(LabelledFrame(images[int(number)], 0, label, folder.name))
        else:
            missing += 1
    if missing and not labels:
        raise InputError(f"{path}: no image in {folder} has the number of one of its rows.")
    if missing:
        logging.warning("%s: %d rows have no image in %s, and are left out.", path, missing, folder)
    return labels


def _rows(path: Path) -> list[list[float]]:
    def fits(cells: list[str]) -> bool:
        return len(cells) == 9 and all(re.fullmatch(r"-?\d{1,9}(\.\d*)?", cell) for cell in cells)

    return [list(map(float, row.cells)) for row in bare_rows(path, read_text(path), fits)]
