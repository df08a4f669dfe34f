"""NRRD files."""

from __future__ import annotations

from pathlib import Path

from surgical_planning.anatomy.input_files import damaged
from surgical_planning.anatomy.spaces import millimetres
from surgical_planning.anatomy.volumes.itk import read_with_itk
from surgical_planning.anatomy.volumes.volume import Volume
from surgical_planning.errors import InputError

PATIENT_SPACES = {
    *("left-posterior-superior", "right-anterior-superior", "left-anterior-superior"),
    *("lps", "ras", "las"),
}


def read_nrrd(path: Path) -> Volume:
    """ITK takes any space as LPS and any unit as millimetres, so both are looked up here."""
    fields = _fields(path)
    if fields.get("space", "").lower() not in PATIENT_SPACES or "spacedirections" not in fields:
        raise InputError(
            f"{path}: the header does not say where the patient's left and right are. It needs "
            "'space directions' and a 'space' such as left-posterior-superior."
        )
    units = set(fields.get("spaceunits", "").replace('"', " ").split()) or {"mm"}
    scale = millimetres(path, " ".join(sorted(units)))
    detached = (path.parent / fields["datafile"],) if "datafile" in fields else ()
    return read_with_itk((path, *detached), "NrrdImageIO", scale)


def _fields(path: Path) -> dict[str, str]:
    fields: dict[str, str] = {}
    with path.open(encoding="utf-8", errors="replace") as lines:
        if not lines.readline(16).startswith("NRRD"):
            raise damaged(path, "it does not begin as a NRRD file does")
        for line in lines:
            if line == "\n":
                return fields
            key, _, value = line.partition(": ")
            fields[key.lower().replace(" ", "")] = value.strip()
    if "datafile" not in fields:
        raise damaged(path, "it ends within its header")
    return fields
