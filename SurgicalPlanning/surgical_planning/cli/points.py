"""Points that are typed after an option, or held in a file."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import surgical_planning as sp
from surgical_planning.errors import InputError

if TYPE_CHECKING:
    from surgical_planning.arrays import Floats

Space = Annotated[
    str | None,
    typer.Option(
        help="RAS or LPS, for all the points given. Without it, typed numbers are RAS, and a file "
        "must say."
    ),
]
_POINT_FILES = (".json", ".fcsv", ".csv", ".tsv", ".txt")


def is_a_name(text: str) -> bool:
    """Of a segment, and neither numbers nor a file."""
    path = Path(text)
    is_a_file = path.suffix.lower() in _POINT_FILES or bool(path.suffix and path.is_file())
    return _typed(text) is None and not is_a_file


def given_points(text: str, space: str | None) -> Floats:
    """In RAS, of shape (n, 3)."""
    import numpy as np

    from surgical_planning.anatomy.spaces import agreed_space, to_ras

    if (numbers := _typed(text)) is None:
        return sp.read_points(text, space)
    if not numbers or len(numbers) % 3:
        raise InputError(f"'{text}' is {len(numbers)} numbers, but each point is three.")
    return to_ras(text, np.reshape(numbers, (-1, 3)), agreed_space(text, None, space) or "RAS")


def _typed(text: str) -> list[float] | None:
    try:
        return [float(part) for part in text.replace(",", " ").split()]
    except ValueError:
        return None
