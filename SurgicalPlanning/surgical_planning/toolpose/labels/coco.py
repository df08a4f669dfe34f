"""COCO keypoints. Each category is an instrument, and occurs at most once in an image."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from surgical_planning.errors import InputError
from surgical_planning.toolpose.labels.table import column_name
from surgical_planning.toolpose.labels.values import InstrumentLabel, LabelledFrame

_UNLABELLED, _HIDDEN, _VISIBLE = 0, 1, 2


def read_coco(path: Path, content: dict[str, Any], media: Path) -> list[LabelledFrame]:
    """An image without any annotation may have been passed over, so it is unlabelled, unless
    it lists the absent categories in `neg_category_ids`, as LVIS does."""
    kinds = {each["id"]: each for each in content["categories"] if each.get("keypoints")}
    if not kinds:
        raise InputError(f"{path}: no category has 'keypoints'. Export it as COCO keypoints.")
    names = {key: column_name(kind["name"]) for key, kind in kinds.items()}
    images = {image["id"]: image for image in content["images"]}
    if len(images) < len(content["images"]):
        raise InputError(f"{path}: two images have the same id.")
    for given in (names.values(), *(map(column_name, k["keypoints"]) for k in kinds.values())):
        if "" in (listed := list(given)) or len(set(listed)) < len(listed):
            raise InputError(f"{path}: one of these names is empty or repeated: {listed}.")
    found: dict[Any, dict[Any, InstrumentLabel]] = {key: {} for key in images}
    for annotation in content["annotations"]:
        image, kind = annotation["image_id"], annotation["category_id"]
        if kind not in kinds:
            continue
        if kind in found[image]:
            raise InputError(
                f"{path}: {images[image]['file_name']} has two of '{names[kind]}'. Give each "
                f"its own category, such as left_{names[kind]} and right_{names[kind]}."
            )
        found[image][kind] = _label(path, annotation, kinds[kind]["keypoints"])
    labels = []
    for key, image in images.items():
        absent = [kind for kind in kinds if found[key] or kind in image.get("neg_category_ids", ())]
        marks = dict.fromkeys(absent, InstrumentLabel(False)) | found[key]
        source = media / image["file_name"].replace("\\", "/")
        labels.append(LabelledFrame(source, 0, {names[k]: mark for k, mark in marks.items()}))
    return labels


def _label(path: Path, annotation: dict[str, Any], names: list[str]) -> InstrumentLabel:
    values = annotation.get("keypoints") or [0] * 3 * len(names)
    complete = len(values) == 3 * len(names) and all(type(v) in (int, float) for v in values)
    if not complete or set(values[2::3]) - {_UNLABELLED, _HIDDEN, _VISIBLE}:
        raise InputError(
            f"{path}: annotation {annotation.get('id')} needs x, y and 0, 1 or 2 for each of "
            f"its category's {len(names)} keypoints."
        )
    joints = {
        column_name(name): (float(x), float(y)) if state == _VISIBLE else None
        for name, x, y, state in zip(names, values[::3], values[1::3], values[2::3], strict=True)
        if state != _UNLABELLED
    }
    return InstrumentLabel(True, joints)
