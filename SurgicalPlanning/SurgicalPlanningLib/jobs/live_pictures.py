"""A source of images in the worker, with the detector and the camera if there are any."""

from __future__ import annotations

from surgical_planning.arrays import Array
from surgical_planning.navigation.feeds import Feed
from surgical_planning.navigation.samples import Sample
from surgical_planning.navigation.video import Optics, as_sample
from surgical_planning.toolpose.detection import Detection, Frame
from surgical_planning.toolpose.overlay import overlaid
from surgical_planning.toolpose.smoothing import TemporalFilter


class Pictures:
    """Without a `source`, frames are brought. `frame` and `detections` are the latest."""

    def __init__(
        self, source: str | None, model: str, camera: str, tools: str, smooth: bool, loop: bool
    ) -> None:
        self._optics = Optics(model, camera, tools or None) if model and camera else None
        self._detector = self._optics and self._optics.detector
        if model and not self._optics:
            from surgical_planning.toolpose.detector import Detector

            self._detector = Detector(model)
        self._steadied = TemporalFilter() if smooth else tuple
        self.frame: Frame | None = None
        self.detections: tuple[Detection, ...] = ()
        self._feed = None if source is None else Feed(source, loop=loop)

    @property
    def finished(self) -> bool:
        return bool(self._feed and self._feed.finished)

    def pause(self, paused: bool) -> None:
        if self._feed:
            self._feed.paused = paused

    def close(self) -> None:
        if self._feed:
            self._feed.close()

    def newest(
        self, brought: tuple[Array, float] | None, wait: float
    ) -> tuple[Frame, float, Sample | None] | None:
        """The image to show, its time, and the poses in it."""
        self.pause(False)
        if self._feed and (picture := self._feed.newest(wait)):
            brought = picture.frame, picture.time
        if not brought:
            return None
        frame, time = brought
        self.frame = frame
        if not self._detector:
            return frame, time, None
        self.detections = self._detector(frame)
        image = overlaid(frame, self._steadied(self.detections), self._detector.instruments)
        # A pose takes the joints as detected: its uncertainty does not allow for a filter's lag.
        poses = self._optics and self._optics.poses(frame, self.detections)
        return image, time, as_sample(poses, time) if poses else None
