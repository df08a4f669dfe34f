"""NRRD files."""

from __future__ import annotations

from pathlib import Path

from surgical_planning.anatomy.input_files import damaged
from surgical_planning.anatomy.spaces import millimetres
from surgical_planning.anatomy.volumes.checksum import verified_stream
from surgical_planning.anatomy.volumes.itk import read_with_itk
from surgical_planning.anatomy.volumes.volume import Volume
from surgical_planning.errors import InputError

PATIENT_SPACES = {
    *("left-posterior-superior", "right-anterior-superior", "left-anterior-superior"),
    *("lps", "ras", "las"),
}


def read_nrrd(path: Path) -> Volume:
    """ITK takes any space as LPS and any unit as millimetres, so both are looked up here."""
    fields, header_end = _header(path)
    if fields.get("space", "").lower() not in PATIENT_SPACES or "spacedirections" not in fields:
        raise InputError(
            f"{path}: the header does not say where the patient's left and right are. It needs "
            "'space directions' and a 'space' such as left-posterior-superior."
        )
    units = set(fields.get("spaceunits", "").replace('"', " ").split()) or {"mm"}
    scale = millimetres(path, " ".join(sorted(units)))
    detached = (path.parent / fields["datafile"],) if "datafile" in fields else ()
    volume = read_with_itk((path, *detached), "NrrdImageIO", scale)
    gzipped = fields.get("encoding", "").lower() in ("gz", "gzip")
    if gzipped and fields.get("lineskip", "0") == "0":
        verified_stream(volume.files[-1], 0 if detached else header_end)
    return volume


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
