"""Finding instruments and their joints in one frame."""

from __future__ import annotations

import os

import numpy as np
import torch

from surgical_planning.errors import InputError
from surgical_planning.learning.weights import device_named, read_weights
from surgical_planning.shipped import model_folder
from surgical_planning.toolpose.canvas import (
    network_input,
    on_canvas,
    rescaled,
    scaled,
    working_scale,
)
from surgical_planning.toolpose.detection import Detection, Frame, Joint
from surgical_planning.toolpose.maps import peaks
from surgical_planning.toolpose.model import WEIGHTS_FILE, Skeleton, read_model
from surgical_planning.toolpose.networks import build_network, fold_normalisation

PRESENT = VISIBLE = 0.5


class Detector:
    """A shipped model, by its name, or a model's folder. It keeps nothing between frames.

    >>> (forceps,) = Detector("retinal")(frame)  # doctest: +SKIP
    >>> forceps.present and forceps.joint("tip_1").x  # doctest: +SKIP
    """

    def __init__(self, model: str | os.PathLike[str], *, device: str = "auto") -> None:
        self.folder = model_folder("pose", model)
        self.model = read_model(self.folder)
        self._device = device_named(device)
        self._network = read_weights(build_network(self.model), self.folder / WEIGHTS_FILE)
        fold_normalisation(self._network)
        self._network.to(self._device, memory_format=torch.channels_last)

    @property
    def instruments(self) -> tuple[Skeleton, ...]:
        return self.model.instruments

    @torch.inference_mode()
    def __call__(self, frame: Frame) -> tuple[Detection, ...]:
        """One detection for each of `instruments`, from RGB bytes shaped height x width x 3."""
        frame = np.asarray(frame)
        if frame.dtype != np.uint8 or frame.shape[2:] != (3,) or not frame.size:
            raise InputError(
                f"A frame must be height x width x 3 of uint8, not {frame.shape} of {frame.dtype}."
            )
        image, factors = scaled(frame, working_scale(self.model, frame))
        canvas, corner = on_canvas(self.model, image)
        logits, maps = self._network(network_input([canvas]).to(self._device))
        cells, masses = peaks(maps[0], self._network.sigma)
        points = rescaled(rescaled(cells, self._network.stride) - corner, 1 / factors)
        points = points.clip(-0.5, np.array(frame.shape[1::-1]) - 0.5)
        found = zip(points.tolist(), masses.tolist(), strict=True)
        detections = []
        for skeleton, presence in zip(self.instruments, logits[0].sigmoid().tolist(), strict=True):
            joints = tuple(
                Joint(name, x, y, mass * presence, mass * presence >= VISIBLE)
                for name, ((x, y), mass) in zip(skeleton.joints, found, strict=False)
            )
            detections.append(Detection(skeleton.name, presence, presence >= PRESENT, joints))
        return tuple(detections)
