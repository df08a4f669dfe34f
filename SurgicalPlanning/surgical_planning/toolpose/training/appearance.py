"""Other light, other tissue and other cameras. None of it moves a joint."""

from __future__ import annotations

import cv2
import numpy as np
from numpy.random import Generator

from surgical_planning.toolpose.detection import Frame

_GREY = np.full((3, 3), 1 / 3)
_AROUND_GREY = np.array([[0, -1, 1], [1, 0, -1], [-1, 1, 0]]) / 3**0.5


def recoloured(image: Frame, rng: Generator) -> Frame:
    """Hue and saturation leave steel grey; the white balance does not."""
    hue = rng.uniform(-np.pi, np.pi) if rng.random() < 0.4 else rng.normal(0, 0.25)
    turned = np.cos(hue) * (np.eye(3) - _GREY) + np.sin(hue) * _AROUND_GREY
    gains = np.exp(rng.normal(0, 0.1, (3, 1)) + rng.normal(0, 0.25))
    image = cv2.transform(image, gains * (_GREY + rng.uniform(0.3, 1.5) * turned))
    curve = 255 * np.linspace(0, 1, 256) ** np.exp(rng.normal(0, 0.25))
    return cv2.LUT(image, curve.astype(np.uint8))


def textured(image: Frame, tissue: Frame, rng: Generator) -> Frame:
    """With the fine detail of other tissue added."""
    strength = rng.uniform(0.2, 0.8)
    detail = cv2.subtract(tissue, cv2.blur(tissue, (15, 15)), dtype=cv2.CV_16S)
    return cv2.addWeighted(image, 1, detail, strength, 0, dtype=cv2.CV_8U)


def shaded(image: Frame, rng: Generator) -> Frame:
    """With streaks like vessels and shadows, and with glints."""
    size = np.array(image.shape[1::-1])
    light = np.full(image.shape[:2], 100, np.uint8)
    for _ in range(rng.integers(1, 5)):
        steps = rng.normal(0, 12, 2) + rng.normal(0, rng.uniform(0, 6), (8, 2))
        path = (rng.uniform(0, size) + steps.cumsum(0)).astype(np.int32)
        shade, width = int(rng.integers(60, 125)), int(rng.choice([1, 1, 2, 4, 8]))
        cv2.polylines(light, [path], False, shade, width, cv2.LINE_AA)
    for spot in rng.normal(rng.uniform(0.2, 0.8) * size, 20, (rng.integers(12), 2)).astype(int):
        cv2.circle(light, spot.tolist(), int(rng.integers(3)), int(rng.integers(130, 255)), -1)
    light = cv2.GaussianBlur(light, (0, 0), rng.uniform(0.5, 1.8))
    return cv2.multiply(image, cv2.cvtColor(light, cv2.COLOR_GRAY2RGB), scale=0.01)


def refilmed(image: Frame, rng: Generator) -> Frame:
    """With other contrast, focus, motion blur, noise and compression."""
    if rng.random() < 0.5:
        # Steel may be darker or brighter than the tissue, so the detail is sometimes inverted.
        gain = -rng.uniform(0.6, 1) if rng.random() < 0.1 else rng.uniform(0.5, 1.7)
        image = cv2.addWeighted(image, gain, cv2.blur(image, (21, 21)), 1 - gain, 0)
    if (blur := rng.random()) < 0.2:
        image = cv2.GaussianBlur(image, (0, 0), rng.uniform(0.4, 1.5))
    elif blur < 0.3:
        x, y = rng.integers(-2, 3, 2).tolist()
        streak = cv2.line(np.zeros((5, 5), np.float32), (2 - x, 2 - y), (2 + x, 2 + y), 1)
        image = cv2.filter2D(image, -1, streak / streak.sum())
    if rng.random() < 0.3:
        spread = rng.uniform(0, 0.08)
        noise = rng.integers(0, 256, image.shape, np.uint8)
        image = cv2.addWeighted(image, 1, noise, spread, -127.5 * spread)
    if rng.random() < 0.1:
        quality = [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(50, 95))]
        image = cv2.imdecode(cv2.imencode(".jpg", image, quality)[1], cv2.IMREAD_COLOR)
    return image
