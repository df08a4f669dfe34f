"""The EndoVis 2015 pose labels of Du et al. (2018): entry i belongs to frame i of one video."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from surgical_planning.toolpose.labels.values import InstrumentLabel, LabelledFrame

_INSTRUMENTS = {
    "tool1": "right_clasper",
    "tool2": "left_clasper",
    "tool3": "right_scissors",
    "tool4": "left_scissors",
}
_JOINTS = {
    "LeftClasperPoint": "left_tip",
    "RightClasperPoint": "right_tip",
    "HeadPoint": "head",
    "ShaftPoint": "shaft",
    "EndPoint": "end",
}


def read_endovis(entries: list[dict[str, Any]], video: Path) -> list[LabelledFrame]:
    """A joint that is marked twice, or for no instrument, is taken as unlabelled."""
    labels = []
    for frame, entry in enumerate(entries):
        marks = [mark for mark in entry["annotations"] if mark.get("id") is not None]
        if not marks:
            continue
        instruments = dict.fromkeys(_INSTRUMENTS.values(), InstrumentLabel(False))
        for tool in {mark["id"] for mark in marks}:
            joints = {}
            for kind, name in _JOINTS.items():
                same = [mark for mark in marks if (mark["id"], mark["class"]) == (tool, kind)]
                if len(same) == 1:
                    joints[name] = float(same[0]["x"]), float(same[0]["y"])
            instruments[_INSTRUMENTS[tool]] = InstrumentLabel(True, joints)
        labels.append(LabelledFrame(video, frame, instruments, video.stem))
    return labels
