"""NRRD files."""

from __future__ import annotations

from functools import partial
from pathlib import Path

from surgical_planning.anatomy.input_files import damaged
from surgical_planning.anatomy.spaces import millimetres
from surgical_planning.anatomy.volumes.checksum import NOT_AS_PROMISED, verified_stream
from surgical_planning.anatomy.volumes.itk import read_with_itk
from surgical_planning.anatomy.volumes.volume import Volume
from surgical_planning.errors import InputError

PATIENT_SPACES = {
    *("left-posterior-superior", "right-anterior-superior", "left-anterior-superior"),
    *("lps", "ras", "las"),
}
_BYTES_A_LETTER = 8  # at most, where voxels are stored as text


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
    files: tuple[Path, ...]
    if "datafile" in fields:
        files, start = (path, path.parent / fields["datafile"]), 0
    else:
        files, start = (path,), header_end
    return read_with_itk(
        files, "NrrdImageIO", scale, partial(_check_holds, files[-1], start, fields)
    )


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
