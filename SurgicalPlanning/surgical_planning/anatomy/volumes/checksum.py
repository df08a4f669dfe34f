"""Verifying compressed voxels, which ITK takes without looking at their checksum."""

from __future__ import annotations

import os
import zlib
from pathlib import Path

from surgical_planning.anatomy.input_files import damaged

_ZLIB_OR_GZIP = zlib.MAX_WBITS | 32
_CHUNK = 1024  # which inflates to a megabyte at most
NOT_AS_PROMISED = "it does not hold the voxels that the header promises"


def verified_stream(path: Path, start: int, expected: int) -> int:
    """The length of the compressed stream at byte `start`, if it gives `expected` bytes."""
    inflated = 0
    with path.open("rb") as stream:
        stream.seek(start)
        while inflated < expected:  # some compressors write several streams in a row
            inflater = zlib.decompressobj(_ZLIB_OR_GZIP)
            try:
                while not inflater.eof and inflated <= expected and (part := stream.read(_CHUNK)):
                    inflated += len(inflater.decompress(part))
            except zlib.error as error:
                raise damaged(path, error) from None
            if not inflater.eof or inflated > expected:
                raise damaged(path, NOT_AS_PROMISED)
            stream.seek(-len(inflater.unused_data), os.SEEK_CUR)
        return stream.tell() - start
