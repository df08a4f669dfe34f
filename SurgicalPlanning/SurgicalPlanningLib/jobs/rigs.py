"""Calibrating from the live source. A rig is its file's fields, and `in_video` for a camera's."""

from __future__ import annotations

import time
from pathlib import Path
from typing import TYPE_CHECKING, Any

import surgical_planning as sp
from surgical_planning.arrays import Floats
from surgical_planning.errors import InputError
from surgical_planning.navigation.calibration import registered_elsewhere, seen_in_video
from surgical_planning.navigation.rig import Rig
from surgical_planning.navigation.samples import Sample
from surgical_planning.schema import read_json, validated
from SurgicalPlanningLib.jobs.live import watch

if TYPE_CHECKING:
    from SurgicalPlanningLib.worker.server import Caller

Fields = dict[str, Any]


def rig_from(fields: Fields) -> Rig:
    rig = validated(Rig, {key: value for key, value in fields.items() if key != "in_video"})
    return seen_in_video(rig) if fields["in_video"] else rig


def _latest(seconds: float) -> list[Sample]:
    since = time.monotonic() - seconds
    return [sample for sample in watch().history if sample.time >= since]


def calibrate_tool(_: Caller, rig: Fields, step: str, seconds: float) -> Fields:
    calibrate = {"tip": sp.calibrate_tip, "axis": sp.calibrate_axis}[step]
    return calibrate(rig_from(rig), _latest(seconds)).model_dump(mode="json")


def touch_landmark(_: Caller, rig: Fields, seconds: float) -> list[Any]:
    if len(rests := sp.touches(rig_from(rig), _latest(seconds))) != 1:
        raise InputError("The tip did not rest in one place. Hold it on the landmark, and repeat.")
    return list(rests[0])


def register_landmarks(_: Caller, rig: Fields, landmarks: Floats, touched: list[Any]) -> Fields:
    touches = [sp.Touch(*each) for each in touched]
    return sp.register(rig_from(rig), landmarks, touches).model_dump(mode="json")


def take_as_calibrated(_: Caller, rig: Fields, error: float, error_deg: float) -> Fields:
    tip = {"position": (0, 0, 0), "error": 0.0}
    made = rig_from(rig).replace(tip=tip, axis={"direction": (0, 0, 1), "error_deg": error_deg})
    return registered_elsewhere(made, error).model_dump(mode="json")


def read_rig(_: Caller, path: str) -> Fields:
    return sp.read_rig(path).model_dump(mode="json")


def write_rig(_: Caller, rig: Fields, path: str) -> None:
    _refuse_another_kind(Path(path), "rig")
    sp.write_rig(rig_from(rig), path)


def calibrate_camera(caller: Caller, video: str, corners: list[int], path: str) -> Fields:
    from surgical_planning.navigation.feeds import counted_frames

    _refuse_another_kind(Path(path), "camera")
    camera = sp.calibrate_camera(counted_frames(video, caller.progress), tuple(corners))
    sp.write_camera(camera, path)
    return camera.model_dump(mode="json")


def _refuse_another_kind(path: Path, kind: str) -> None:
    if path.suffix.lower() != ".json":
        raise InputError(f"{path}: the name of a {kind} file ends in .json.")
    found = read_json(path) if path.exists() else {"format": f"surgical-planning/{kind}"}
    if not isinstance(found, dict) or found.get("format") != f"surgical-planning/{kind}":
        raise InputError(f"{path}: this file exists, and is no {kind} file. Choose another name.")
