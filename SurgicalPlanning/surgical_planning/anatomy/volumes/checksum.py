"""Verifying compressed voxels, which ITK takes without looking at their checksum."""

from __future__ import annotations

import zlib
from pathlib import Path
from typing import NamedTuple

from surgical_planning.anatomy.input_files import damaged
from surgical_planning.anatomy.volumes.volume import MAX_BYTES

_ZLIB_OR_GZIP = zlib.MAX_WBITS | 32
_CHUNK = 1024  # which inflates to a megabyte at most


class StreamSizes(NamedTuple):
    compressed: int
    inflated: int


def verified_stream(path: Path, start: int) -> StreamSizes:
    """The sizes of the compressed stream that begins at byte `start`, if it is whole."""
    inflater, inflated = zlib.decompressobj(_ZLIB_OR_GZIP), 0
    with path.open("rb") as stream:
        stream.seek(start)
        try:
            while not inflater.eof and inflated <= MAX_BYTES and (part := stream.read(_CHUNK)):
                inflated += len(inflater.decompress(part))
        except zlib.error as error:
            raise damaged(path, error) from None
        if not inflater.eof:
            raise damaged(path, "its compressed voxels have no end")
        return StreamSizes(stream.tell() - start - len(inflater.unused_data), inflated)
