"""The live source that the worker holds. Slicer asks for one step at a time, so nothing queues.

Times cross the pipe as the time of day, which is the one clock that any two Pythons share.
"""

from __future__ import annotations

import time
from collections import deque
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from surgical_planning.errors import InputError
from surgical_planning.navigation.recording import Recorder, read_recording
from surgical_planning.navigation.samples import Marker, Sample, judged
from surgical_planning.navigation.sources import Live, Playback
from surgical_planning.navigation.streams import tracker_at

if TYPE_CHECKING:
    from SurgicalPlanningLib.jobs.live_guidance import Guide
    from SurgicalPlanningLib.jobs.live_pictures import Pictures
    from SurgicalPlanningLib.worker.server import Caller

Fields = dict[str, Any]
WAIT = 0.02  # seconds for something new; other jobs have their turn after that
REMEMBERED = 4000  # samples, from which a calibration takes the latest


@dataclass
class Watch:
    tracker: Live | None = None
    pictures: Pictures | None = None
    guide: Guide | None = None
    recorder: Recorder | None = None
    history: deque[Sample] = field(default_factory=lambda: deque(maxlen=REMEMBERED))

    def close(self) -> None:
        for each in (self.tracker, self.pictures, self.recorder):
            if each:
                each.close()
        self.recorder = self.guide = None


_watch: Watch | None = None


def watch() -> Watch:
    if _watch is None:
        raise InputError("The source is not open, or the worker was started again. Press Start.")
    return _watch


def _ours(time_of_day: float) -> float:
    return time.monotonic() - max(time.time() - time_of_day, 0)


def _theirs(moment: float) -> float:
    return time.time() - (time.monotonic() - moment)


def open_source(caller: Caller, kind: str, name: str, pictures: Fields | None) -> None:
    """Of the kinds "volume" and "transform", Slicer brings the data with each step."""
    global _watch
    close_source(caller)
    _watch = None
    if pictures is not None:
        caller.progress(0, "Loading the detector")
        from SurgicalPlanningLib.jobs.live_pictures import Pictures

        _watch = Watch(pictures=Pictures(None if kind == "volume" else name, **pictures))
    elif kind == "recording":
        _watch = Watch(Playback(read_recording(name)))
    else:
        _watch = Watch(tracker_at(name) if kind == "tracker" else None)


def close_source(_: Caller) -> None:
    if _watch:
        _watch.close()


def record(_: Caller, path: str | None) -> None:
    """From now on into this file or, with None, no longer."""
    before, watch().recorder = watch().recorder, Recorder(path) if path else None
    if before:
        before.close()


def live_step(_: Caller, given: Fields | None) -> Fields:
    """The newest image and guidance, where there are any."""
    now, sample = watch(), None
    answer: Fields = {}
    if now.pictures:
        brought = (given["frame"], _ours(given["time"])) if given else None
        if seen := now.pictures.newest(brought, WAIT):
            answer["image"], taken, sample = seen
            answer["taken"] = _theirs(taken)
    elif now.tracker:
        sample = now.tracker.newest(WAIT)
    elif given:
        sample = Sample(0, {name: _marker(**each) for name, each in given.items()})
    if sample:
        now.history.append(sample := sample._replace(time=time.monotonic()))
        if now.recorder:
            now.recorder.add(sample)
        answer["markers"] = {name: marker.fault for name, marker in sample.markers.items()}
        answer["fault"] = sample.fault
        if now.guide:
            answer["guidance"] = shown = now.guide.update(sample)
            shown["expires"] = _theirs(shown["expires"])
    source = now.pictures or now.tracker
    return answer | {"finished": bool(source and source.finished)}


def _marker(matrix: Any, time: float, status: str | None, fault: str) -> Marker:
    return Marker(None, _ours(time), fault) if fault else judged(matrix, _ours(time), status)
