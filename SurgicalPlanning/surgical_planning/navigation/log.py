"""A run's guidance as a table, written row by row."""

from __future__ import annotations

import csv
import math
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from surgical_planning.files import atomic
from surgical_planning.navigation.guidance import Guidance

_FIGURES = ("uncertainty", "deviation", "angle_deg", "depth_to_go")


@contextmanager
def guidance_log(path: Path, structures: Sequence[str]) -> Iterator[Callable[[Guidance], None]]:
    """Users' text never begins a cell, so a spreadsheet cannot take it for a formula."""
    headings = ["time", "status", *"ras", *_FIGURES, *(f"clearance_{n}" for n in structures)]
    with atomic(path) as draft, draft.open("w", encoding="utf-8-sig", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow([*map(_one_cell, headings), "message"])

        def add(guidance: Guidance) -> None:
            cells = [""] * (len(headings) - 2)
            if reading := guidance.reading:
                gaps = (math.floor(min(reading.clearance[n], 1e6) * 1e3) / 1e3 for n in structures)
                figures = *reading.position, *(getattr(reading, name) for name in _FIGURES), *gaps
                cells = [f"{figure:.3f}" for figure in figures]
            message = _one_cell(guidance.message)
            writer.writerow([f"{guidance.time:.3f}", guidance.status, *cells, message])

        yield add


def _one_cell(text: str) -> str:
    return re.sub(r"[;|\s]", lambda mark: " " if mark[0].isspace() else ",", text)
