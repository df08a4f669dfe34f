"""MetaImage files. ITK prints a warning at a damaged one and reads on, so they are checked here."""

from __future__ import annotations

import math
from pathlib import Path
from typing import BinaryIO

from surgical_planning.anatomy.input_files import damaged
from surgical_planning.anatomy.volumes.checksum import NOT_AS_PROMISED, verified_stream
from surgical_planning.anatomy.volumes.itk import read_with_itk
from surgical_planning.anatomy.volumes.volume import Volume, check_size
from surgical_planning.errors import InputError

_BYTES = {
    f"MET_{sign}{name}": size
    for name, size in {"CHAR": 1, "SHORT": 2, "INT": 4, "LONG": 4, "LONG_LONG": 8}.items()
    for sign in ("", "U")
} | {"MET_FLOAT": 4, "MET_DOUBLE": 8}
_AXES_KEYS = {"TransformMatrix", "Rotation", "Orientation"}
_LPS = "RAI"  # MetaImage names the side from which each axis comes


def read_metaimage(path: Path) -> Volume:
    with path.open("rb") as stream:
        fields = _fields(path, stream)
        header_end = stream.tell()
    sizes = [int(size) for size in fields["DimSize"].split()]
    if len(sizes) != 3 or fields["NDims"] != "3":
        raise InputError(f"{path}: the image has the sizes {sizes}; it must have three.")
    sizes.append(int(fields.get("ElementNumberOfChannels", 1)))
    check_size(path, sizes, _BYTES[fields["ElementType"]])
    if not _AXES_KEYS & fields.keys() and fields.get("AnatomicalOrientation", _LPS) != _LPS:
        raise InputError(f"{path}: the header has an AnatomicalOrientation but no TransformMatrix.")
    local = fields["ElementDataFile"].upper() == "LOCAL"
    data = path if local else path.parent / fields["ElementDataFile"]
    start = header_end if local else max(0, int(fields.get("HeaderSize", 0)))
    expected = math.prod(sizes) * _BYTES[fields["ElementType"]]
    if fields.get("CompressedData", "").upper().startswith(("T", "1")):
        compressed = verified_stream(data, start, expected)
        if int(fields.get("CompressedDataSize", 0 if local else compressed)) != compressed:
            raise damaged(path, f"its header needs CompressedDataSize = {compressed}")
    elif data.stat().st_size - start < expected:
        raise damaged(data, NOT_AS_PROMISED)
    return read_with_itk((path,) if local else (path, data), "MetaImageIO")


def _fields(path: Path, stream: BinaryIO) -> dict[str, str]:
    fields: dict[str, str] = {}
    while "ElementDataFile" not in fields and (line := stream.readline()):
        key, _, value = line.decode(errors="surrogateescape").partition("=")
        fields[key.strip()] = value.strip()
    for key in ("NDims", "DimSize", "ElementType", "ElementDataFile"):
        if not fields.get(key):
            raise damaged(path, f"its header has no {key}")
    if not fields.get("BinaryData", "True").upper().startswith(("T", "1")):
        raise InputError(f"{path}: the voxels are stored as text. Save them as binary.")
    if fields["ElementType"] not in _BYTES:
        raise damaged(path, f"its ElementType is {fields['ElementType']}")
    return fields
