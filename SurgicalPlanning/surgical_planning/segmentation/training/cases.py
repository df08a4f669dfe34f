"""Finding the labelled scans in a folder, a table, or a data set laid out for nnU-Net."""

from __future__ import annotations

import os
import re
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from surgical_planning.anatomy.input_files import read_text, suffix_among
from surgical_planning.anatomy.tables import headed_table
from surgical_planning.anatomy.volumes.formats import VOLUME_SUFFIXES
from surgical_planning.errors import InputError
from surgical_planning.schema import read_json

MAX_CASES = 20_000
_SCAN = {"scan", "scans", "ct", "image", "images", "img", "volume", "dicom", "imagestr"}
_LABELS = {"label", "labels", "seg", "segmentation", "segmentations", "mask", "masks", "labelstr"}
_PERSON = ("person", "patient", "subject", "case", "id")
_SPLITS = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("val", "valid", "validation"), "validation"),
    **dict.fromkeys(("test", "testing", "imagests", "labelsts"), "test"),
}


@dataclass(frozen=True)
class Case:
    """`split` is 'train', 'validation', 'test' or None. A `person` is kept within one split.

    `names` is a table of label names, or the names by value, for a label map that has none.
    """

    scan: Path
    labels: Path
    person: str
    split: str | None = None
    names: Any = None


def read_cases(source: str | os.PathLike[str], names: Path | None = None) -> list[Case]:
    path = Path(source)
    if not path.is_dir():
        cases = _listed(path, names)
    elif (path / "cases.csv").is_file():
        cases = _listed(path / "cases.csv", names)
    else:
        cases = _paired(path, names or _nnunet_names(path / "dataset.json"))
    if not cases:
        raise InputError(
            f"{path}: no cases. Name each pair like 'anna_ct.nrrd' and 'anna.seg.nrrd', or list "
            "them in a CSV with the columns 'scan' and 'labels'."
        )
    if len(cases) > MAX_CASES:
        raise InputError(f"{path}: {len(cases):,} cases are above the limit of {MAX_CASES:,}.")
    return cases


def _listed(path: Path, names: Path | None) -> list[Case]:
    def columns_of(headings: list[str]) -> list[int | None] | None:
        def first(*known: str) -> int | None:
            bare = [re.sub(r" ?(file|path|name|id)$", "", text) or text for text in headings]
            return next((bare.index(word) for word in known if word in bare), None)

        found = [
            first(*sorted(_SCAN)),
            first(*sorted(_LABELS)),
            first(*_PERSON),
            first("split", "set"),
        ]
        return None if None in found[:2] else found

    if (table := headed_table(path, read_text(path), columns_of)) is None:
        raise InputError(f"{path}: no header with the columns 'scan' and 'labels'.")
    cases = []
    for row in table.rows:
        scan, labels, person, split = ("" if n is None else row.cell(n) for n in table.columns)
        if split and split.lower() not in _SPLITS:
            raise InputError(
                f"{path}: line {row.line}: '{split}' is not train, validation or test."
            )
        files = [path.parent / cell.replace("\\", "/") for cell in (scan, labels)]
        for role, cell, file in zip(("scan", "labels"), (scan, labels), files, strict=True):
            if not cell or not file.exists():
                raise InputError(f"{path}: line {row.line}: no {role} at '{cell}'.")
        cases.append(
            Case(files[0], files[1], person.lower() or labels, _SPLITS.get(split.lower()), names)
        )
    return cases


def _paired(folder: Path, names: Any) -> list[Case]:
    """Two paths are one case if they differ only in words such as 'ct' and 'labels'."""
    found: dict[tuple[str, ...], tuple[list[Path], list[Path]]] = defaultdict(lambda: ([], []))
    dicom = {path.parent for path in folder.rglob("*.[dD][cC][mM]")}
    for path in sorted(dicom | {p for p in folder.rglob("*") if suffix_among(p, VOLUME_SUFFIXES)}):
        inner = path.relative_to(folder)
        if any(part.startswith(".") for part in inner.parts):
            continue
        stem = re.sub(r"\.(nii(\.gz)?|nrrd|nhdr|mh[ad])$", "", inner.as_posix().lower())
        words = re.findall(r"[^\W_]+", stem)
        if "imagestr" in words and words[-1] == "0000":  # nnU-Net's first channel
            words.pop()
        key = tuple(word for word in words if word not in _SCAN | _LABELS)
        found[key][bool(_LABELS.intersection(words))].append(path)
    cases = []
    for key, (scans, labels) in found.items():
        split = next((_SPLITS[word] for word in key if word in _SPLITS), None)
        if len(scans) == len(labels) == 1:
            cases.append(Case(scans[0], labels[0], "_".join(key), split, names))
        elif split != "test":
            raise InputError(
                f"{', '.join(map(str, scans + labels))}: a case is one scan and one label map, but "
                f"this has {len(scans)} and {len(labels)}. Rename them to match, or list the cases "
                "in a CSV with the columns 'scan' and 'labels'."
            )
    return cases


def _nnunet_names(path: Path) -> dict[str, str] | None:
    if not path.is_file():
        return None
    fields = read_json(path)
    labels = fields.get("labels") if isinstance(fields, dict) else None
    if not isinstance(labels, dict) or not all(isinstance(v, (int, str)) for v in labels.values()):
        raise InputError(f"{path}: 'labels' must give each name one value; regions are not read.")
    # nnU-Net 1 wrote the value first, and nnU-Net 2 writes the name first.
    pairs = ((k, v) if k.isdigit() else (v, k) for k, v in labels.items())
    return {str(value): str(name) for value, name in pairs if str(value) != "0"}
