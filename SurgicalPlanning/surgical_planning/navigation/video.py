"""A camera as a tracker: each instrument whose pose a frame determines is a marker."""

from __future__ import annotations

import os
import time
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from concurrent.futures import wait as wait_for

from surgical_planning.errors import InputError
from surgical_planning.navigation.feeds import Feed, Picture
from surgical_planning.navigation.samples import Marker, Sample
from surgical_planning.toolpose.detection import Detection, Frame
from surgical_planning.toolpose.spatial.camera import Camera, read_camera
from surgical_planning.toolpose.spatial.pose import SpatialPose, estimate_pose
from surgical_planning.toolpose.spatial.tool import read_tools
from surgical_planning.toolpose.video import extent, read_frames

File = str | os.PathLike[str]


class Optics:
    """A detector's model, the camera, and the tools' shapes, by default from the model's folder."""

    def __init__(self, model: File, camera: Camera | File, tools: File | None = None) -> None:
        self.camera = camera if isinstance(camera, Camera) else read_camera(camera)
        self.tools = read_tools(model, tools)
        from surgical_planning.toolpose.detector import Detector  # slow, so after the checks

        self.detector = Detector(model)

    def poses(
        self, frame: Frame, detections: Sequence[Detection] | None = None
    ) -> dict[str, SpatialPose]:
        if (size := frame.shape[1::-1]) != self.camera.size:
            raise InputError(
                "The frames are {}x{}, but the camera was calibrated at {}x{}. Calibrate it at "
                "the size at which it films.".format(*size, *self.camera.size)
            )
        return {
            each.instrument: estimate_pose(each, self.tools[each.instrument], self.camera)
            for each in detections or self.detector(frame)
            if each.instrument in self.tools
        }

    def samples(self, video: File) -> Iterator[Sample]:
        """One for each frame of a file or folder, without waiting."""
        rate = extent(video).rate
        for number, frame in enumerate(read_frames(video)):
            yield as_sample(self.poses(frame), number / rate)


def as_sample(poses: Mapping[str, SpatialPose], time: float) -> Sample:
    markers = {
        name: Marker(None, time, pose.reason)
        if pose.matrix is None
        else Marker(pose.matrix, time, "", pose.error, pose.error_deg, pose.roll_error_deg)
        for name, pose in poses.items()
    }
    return Sample(time, markers)


class VideoTracker:
    """A live source. It detects in a thread, so that a slow frame cannot hold up "no tracking"."""

    def __init__(self, feed: Feed, optics: Optics) -> None:
        self._feed, self._optics, self._thread = feed, optics, ThreadPoolExecutor(1)
        self._pending: Future[Sample] | None = None

    @property
    def finished(self) -> bool:
        return self._feed.finished and not self._pending

    def newest(self, wait: float) -> Sample | None:
        if not self._pending and (picture := self._feed.newest(wait)):
            self._pending = self._thread.submit(self._sample, picture)
        if not self._pending or not wait_for([self._pending], wait).done:
            return None
        done, self._pending = self._pending, None
        return done.result()._replace(time=time.monotonic())

    def close(self) -> None:
        self._feed.close()
        self._thread.shutdown()

    def _sample(self, picture: Picture) -> Sample:
        return as_sample(self._optics.poses(picture.frame), picture.time)
