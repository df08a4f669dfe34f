"""Delimited text as people and spreadsheets save it."""

from __future__ import annotations

import csv
import io
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import filterfalse, islice
from pathlib import Path
from typing import Generic, NamedTuple, TypeVar

from surgical_planning.errors import InputError

Columns = TypeVar("Columns")
SEPARATORS = ("\t", ";", "|", ",", " ")
MAX_LINES = 1_000_000
_HEADER_WITHIN = 1000  # rows


class Row(NamedTuple):
    line: int
    cells: list[str]

    def cell(self, column: int) -> str:
        return self.cells[column] if column < len(self.cells) else ""


@dataclass(frozen=True)
class Table(Generic[Columns]):
    columns: Columns
    rows: list[Row]


def check_lines(path: Path, text: str) -> None:
    if text.count("\n") > MAX_LINES:
        raise InputError(f"{path}: the table is above the limit of {MAX_LINES:,} lines.")


def split_rows(path: Path, text: str, separator: str) -> Iterator[Row]:
    """The rows that are not empty, without the empty cells at their ends."""
    check_lines(path, text)
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    try:
        for record in reader:
            cells = [cell.strip() for cell in record]
            while cells and not cells[-1]:
                cells.pop()
            if cells:
                yield Row(reader.line_num, cells)
    except csv.Error as error:
        raise InputError(f"{path}: line {reader.line_num}: {error}") from None


def headed_table(
    path: Path, text: str, columns_of: Callable[[list[str]], Columns | None]
) -> Table[Columns] | None:
    """The rows below the first in which `columns_of` finds the headings that it needs."""
    for separator in SEPARATORS:
        rows = split_rows(path, text, separator)
        for header in islice(rows, _HEADER_WITHIN):
            headings = [heading(cell) for cell in header.cells]
            if (columns := columns_of(headings)) is None:
                continue
            if separator == " " and header.cells[0] == "#":  # as numpy.savetxt writes it
                columns = columns_of(headings[1:]) or columns
            body = [row for row in rows if row.cells != header.cells and not _is_comment(row)]
            _check_widths(path, header, body)
            return Table(columns, body)
    return None


def bare_rows(path: Path, text: str, fits: Callable[[list[str]], bool]) -> list[Row]:
    """The rows of a table without a header, if some separator makes all of them fit."""
    for separator in SEPARATORS:
        rows = []
        for row in filterfalse(_is_comment, split_rows(path, text, separator)):
            if not fits(row.cells):
                break
            rows.append(row)
        else:
            return rows
    return []


def heading(cell: str) -> str:
    """Lower-case words with single spaces: `X_RAS (mm)` becomes `x ras mm`."""
    return " ".join(re.findall(r"[^\W_]+", re.sub("[µμ]", "u", cell.lower())))


def _is_comment(row: Row) -> bool:
    """Rows that begin `#1,`, `# 1,` or `#N/A,` are data, and may not be dropped."""
    first = row.cells[0]
    return first.startswith("#") and (len(row.cells) == 1 or not re.match(r"#\s*\d+$|#\w", first))


def _check_widths(path: Path, header: Row, body: list[Row]) -> None:
    for row in body:
        if len(row.cells) > len(header.cells):
            raise InputError(
                f"{path}: line {row.line} has {len(row.cells)} cells, but the header has "
                f"{len(header.cells)}. Put a cell that holds the separator in quotes."
            )
