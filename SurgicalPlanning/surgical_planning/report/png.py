"""Small pictures as addresses. Loading an image library takes longer than the whole report."""

from __future__ import annotations

import base64
import struct
import zlib

import numpy as np

from surgical_planning.arrays import Array


def png_address(indices: Array, palette: Array) -> str:
    """`indices` [row, column] choose among at most 256 rows of red, green, blue and opacity."""
    palette, rows = palette.astype(np.uint8), np.pad(indices.astype(np.uint8), ((0, 0), (1, 0)))
    chunks = (
        b"IHDR" + struct.pack(">2I5B", *indices.shape[::-1], 8, 3, 0, 0, 0),
        b"PLTE" + palette[:, :3].tobytes(),
        b"tRNS" + palette[:, 3].tobytes(),
        b"IDAT" + zlib.compress(rows.tobytes(), 4),
        b"IEND",
    )
    body = b"".join(
        struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk))
        for chunk in chunks
    )
    return "data:image/png;base64," + base64.b64encode(b"\x89PNG\r\n\x1a\n" + body).decode()
