"""Points in the columns of a table."""

from __future__ import annotations

import re
from pathlib import Path
from typing import NamedTuple

import numpy as np

from surgical_planning.anatomy.spaces import MILLIMETRES, millimetres
from surgical_planning.anatomy.tables import Row, bare_rows, headed_table, heading
from surgical_planning.arrays import Floats
from surgical_planning.errors import InputError

_HEADINGS = (
    ("RAS", ("ras x", "ras y", "ras z")),
    ("LPS", ("lps x", "lps y", "lps z")),
    ("RAS", ("r", "a", "s")),
    ("LPS", ("l", "p", "s")),
    ("RAS", ("right", "anterior", "superior")),
    ("LPS", ("left", "posterior", "superior")),
    (None, ("x", "y", "z")),
)
_FILLERS = {"position", "pos", "coordinate", "coord"}
_SUMMARIES = {"total", "subtotal", "grand total", "sum", "mean", "average"}
_DOT_DECIMAL = re.compile(r"[-+]?(([1-9]\d{0,2}(,\d{3})+|\d+)(\.\d*)?|\.\d+)([eE][-+]?\d+)?")
_SWAP_MARKS = str.maketrans(",.", ".,")
_BODY_REACH = 3000.0  # mm; no scanner puts a patient further from its origin


class _Columns(NamedTuple):
    space: str | None
    axes: list[int]
    units: list[str]
    defined: int | None  # Slicer's tables mark with 0 the points that were never placed


def table_points(path: Path, text: str) -> tuple[Floats, str | None]:
    """Points in millimetres, and the space that the headings name, if they do."""
    table = headed_table(path, text, lambda headings: _columns(path, headings))
    if table is None:
        rows = bare_rows(path, text, lambda cells: len(cells) == 3 and all(map(_is_number, cells)))
        if not rows:
            raise InputError(
                f"{path}: no points found. Give a header with the columns r,a,s or l,p,s, or "
                "nothing but three numbers on each line."
            )
        return coordinates(path, rows, [0, 1, 2]), None
    space, axes, units, defined = table.columns
    rows = [row for row in table.rows if defined is None or row.cell(defined) != "0"]
    if rows and all(heading(rows[0].cell(axis)) in MILLIMETRES for axis in axes):
        units, rows = [heading(rows[0].cell(axis)) for axis in axes], rows[1:]
    for row in rows:
        check_is_no_summary(path, row)
    return coordinates(path, rows, axes) * [millimetres(path, unit) for unit in units], space


def check_is_no_summary(path: Path, row: Row) -> None:
    if summary := _SUMMARIES.intersection(map(heading, row.cells)):
        raise InputError(f"{path}: line {row.line} is a {min(summary)}, not a point. Delete it.")


def coordinates(path: Path, rows: list[Row], axes: list[int]) -> Floats:
    """The numbers in three columns, with one decimal mark throughout: a point or a comma."""
    cells = [(row.line, _tidy(row.cell(axis))) for row in rows for axis in axes]
    for line, cell in cells:
        if not _is_number(cell):
            raise InputError(f"{path}: line {line}: a coordinate must be a number, not '{cell}'.")
    texts = [cell for _, cell in cells]
    with_comma = next(((line, cell) for line, cell in cells if "," in cell), None)
    spellings = [texts, [text.translate(_SWAP_MARKS) for text in texts]] if with_comma else [texts]
    readings = [
        np.array([float(text.replace(",", "")) for text in spelling]).reshape(-1, 3)
        for spelling in spellings
        if all(map(_DOT_DECIMAL.fullmatch, spelling))
    ]
    if len(readings) > 1:
        readings = [points for points in readings if np.abs(points).max() < _BODY_REACH]
    if len(readings) != 1:
        line, cell = with_comma or next(c for c in cells if not _DOT_DECIMAL.fullmatch(c[1]))
        raise InputError(
            f"{path}: line {line}: it is unclear which mark is the decimal one in '{cell}'. "
            "Write all numbers with a decimal point and no thousands separator."
        )
    return readings[0]


def _tidy(cell: str) -> str:
    """Without typeset minus signs, and without spaces or apostrophes between thousands."""
    return re.sub(r"(?<=\d)[\s'’](?=\d{3}\b)", "", cell).replace("−", "-")


def _is_number(cell: str) -> bool:
    return any(_DOT_DECIMAL.fullmatch(_tidy(text)) for text in (cell, cell.translate(_SWAP_MARKS)))


def _columns(path: Path, headings: list[str]) -> _Columns | None:
    words = [set(text.replace(" in ", " ").split()) - _FILLERS for text in headings]
    keys = [" ".join(sorted(group - MILLIMETRES.keys())) for group in words]
    for space, wanted in _HEADINGS:
        if not set(wanted) <= set(keys):
            continue
        if twice := [key for key in wanted if keys.count(key) > 1]:
            raise InputError(f"{path}: two columns are headed '{twice[0]}'.")
        axes = [keys.index(key) for key in wanted]
        units = [" ".join(sorted(words[axis] & MILLIMETRES.keys())) for axis in axes]
        units = [unit or max(units) or "mm" for unit in units]
        return _Columns(space, axes, units, keys.index("defined") if "defined" in keys else None)
    return None
