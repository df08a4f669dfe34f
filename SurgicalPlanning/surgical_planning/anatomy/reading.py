"""Reading an anatomy from any of its forms."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from surgical_planning.anatomy.model import Anatomy
from surgical_planning.anatomy.segments import segment_structures
from surgical_planning.errors import InputError


def read_anatomy(source: Any, *, relative_to: Path | None = None) -> Anatomy:
    from surgical_planning.anatomy.volumes.nrrd import read_nrrd

    path = (relative_to or Path()) / source
    path = path.parent.resolve() / path.name
    try:
        volume = read_nrrd(path)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    return Anatomy.of(segment_structures(volume), volume.grid, path, volume.files)
