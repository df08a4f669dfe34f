"""Results on disk: one zip file each, of JSON and plain arrays, named after what made it."""

from __future__ import annotations

import json
import zipfile
import zlib
from pathlib import Path

import numpy as np

from surgical_planning.files import atomic
from surgical_planning.pipeline.coding import Coded

FORMAT, VERSION = "surgical-planning/result", 1
_HEAD, _TREE = "head.json", "tree.json"


def _head(key: str, digest: str) -> dict[str, object]:
    return {"format": FORMAT, "version": VERSION, "key": key, "digest": digest}


def store(folder: Path, key: str, coded: Coded, digest: str) -> None:
    with (
        atomic(folder / f"{key}.zip") as draft,
        zipfile.ZipFile(draft, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
    ):
        archive.writestr(_HEAD, json.dumps(_head(key, digest)))
        archive.writestr(_TREE, coded.text)
        for number, array in enumerate(coded.arrays):
            with archive.open(f"{number}.npy", "w", force_zip64=True) as stream:
                np.save(stream, array, allow_pickle=False)


def fetch(folder: Path, key: str) -> tuple[Coded, str] | None:
    """A result and its digest. One that is not exactly what was stored counts as absent."""
    try:
        with zipfile.ZipFile(folder / f"{key}.zip") as archive:
            head, count = json.loads(archive.read(_HEAD)), len(archive.namelist()) - 2
            streams = (archive.open(f"{number}.npy") for number in range(count))
            arrays = [np.lib.format.read_array(each, allow_pickle=False) for each in streams]
            coded = Coded(archive.read(_TREE).decode(), arrays)
    except (OSError, KeyError, ValueError, EOFError, RuntimeError, zipfile.BadZipFile, zlib.error):
        return None
    digest = coded.digest()
    return (coded, digest) if head == _head(key, digest) else None
