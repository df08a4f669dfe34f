"""NRRD files."""

from __future__ import annotations

import re
from functools import partial
from pathlib import Path

import numpy as np

from surgical_planning.anatomy.input_files import damaged
from surgical_planning.anatomy.spaces import millimetres
from surgical_planning.anatomy.volumes.checksum import NOT_AS_PROMISED, verified_stream
from surgical_planning.anatomy.volumes.itk import read_with_itk
from surgical_planning.anatomy.volumes.volume import Volume
from surgical_planning.arrays import Floats
from surgical_planning.errors import InputError

# The signs that turn each space into RAS.
PATIENT_SPACES = {
    **dict.fromkeys(("right-anterior-superior", "ras"), (1, 1, 1)),
    **dict.fromkeys(("left-anterior-superior", "las"), (-1, 1, 1)),
    **dict.fromkeys(("left-posterior-superior", "lps"), (-1, -1, 1)),
}
_BYTES_A_LETTER = 8  # at most, where voxels are stored as text


def read_nrrd(path: Path) -> Volume:
    fields, header_end = _header(path)
    files = (path, path.parent / fields["datafile"]) if "datafile" in fields else (path,)
    check_holds = partial(_check_holds, files[-1], header_end if len(files) == 1 else 0, fields)
    return read_with_itk(files, "NrrdImageIO", _ijk_to_ras(path, fields), check_holds)


def _ijk_to_ras(path: Path, fields: dict[str, str]) -> Floats:
    """ITK takes any unit as millimetres, and SimpleITK before 2.6 turns LAS the wrong way round."""
    space = fields.get("space", "").lower()
    if space not in PATIENT_SPACES or "spacedirections" not in fields:
        raise InputError(
            f"{path}: the header does not say where the patient's left and right are. It needs "
            "'space directions' and a 'space' such as left-posterior-superior."
        )
    units = set(fields.get("spaceunits", "").replace('"', " ").split()) or {"mm"}
    scale = millimetres(path, " ".join(sorted(units)))
    vectors = re.findall(r"\((.*?)\)", fields["spacedirections"])
    if len(vectors) != 3:
        raise InputError(f"{path}: the image has {len(vectors)} dimensions; it must have 3.")
    vectors.append(fields.get("spaceorigin", "(0,0,0)").strip("()"))
    columns = np.array([vector.split(",") for vector in vectors], float).reshape(4, 3)
    return np.vstack([(columns * scale * PATIENT_SPACES[space]).T + 0.0, (0, 0, 0, 1)])


def _check_holds(data: Path, start: int, fields: dict[str, str], expected: int) -> None:
    """ITK allocates all that the header promises before it looks at the voxels."""
    encoding, skipped = fields.get("encoding", "").lower(), int(fields.get("byteskip", 0))
    stored = data.stat().st_size - start
    if encoding not in ("gz", "gzip"):
        if stored * (1 if encoding == "raw" else _BYTES_A_LETTER) < expected:
            raise damaged(data, NOT_AS_PROMISED)
    elif skipped < 0 or int(fields.get("lineskip", 0)):
        raise InputError(f"{data}: its compressed voxels cannot be verified. Save it again.")
    else:
        verified_stream(data, start, skipped + expected)


def _header(path: Path) -> tuple[dict[str, str], int]:
    """The fields, without the spaces in their names, and the byte at which the header ends."""
    fields: dict[str, str] = {}
    with path.open("rb") as stream:
        if not stream.readline(16).startswith(b"NRRD"):
            raise damaged(path, "it does not begin as a NRRD file does")
        while (line := stream.readline()).strip():
            key, _, value = line.decode(errors="surrogateescape").partition(": ")
            fields[key.lower().replace(" ", "")] = value.strip()
        if not line and "datafile" not in fields:
            raise damaged(path, "it ends within its header")
        return fields, stream.tell()
