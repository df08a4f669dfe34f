"""Detections drawn over their frame."""

from __future__ import annotations

from collections.abc import Sequence

import cv2

from surgical_planning.toolpose.detection import Detection, Frame, Joint
from surgical_planning.toolpose.model import Skeleton

# Okabe and Ito's colours, which stay apart for colour-blind eyes.
COLOURS = ((86, 180, 233), (240, 228, 66), (0, 158, 115), (230, 159, 0), (204, 121, 167))
_BLACK, _WHITE = (0, 0, 0), (255, 255, 255)
_SHIFT = 4  # binary places of OpenCV's positions


def overlaid(frame: Frame, detections: Sequence[Detection], skeletons: Sequence[Skeleton]) -> Frame:
    """A copy with the visible joints and their links, and a list of what was found."""
    image, unit = frame.copy(), max(min(frame.shape[:2]) / 480, 0.7)
    thickness, radius = round(unit), round(4 * unit * 2**_SHIFT)
    lines: list[tuple[str, tuple[int, int, int]]] = []
    for detection, skeleton in zip(detections, skeletons, strict=True):
        if not detection.present:
            continue
        lines.append((f"{detection.instrument} {detection.presence:.2f}", _WHITE))
        for link in skeleton.links:
            ends = [detection.joint(name) for name in link]
            if all(end.visible for end in ends):
                cv2.line(image, *map(_place, ends), _WHITE, thickness, cv2.LINE_AA, _SHIFT)
        for index, joint in enumerate(detection.joints):
            colour = COLOURS[index % len(COLOURS)]
            state = f"{joint.confidence:.2f}" if joint.visible else "hidden"
            lines.append((f"  {joint.name} {state}", colour))
            if joint.visible:
                for ink, width in ((_BLACK, 4 * thickness), (colour, 2 * thickness)):
                    cv2.circle(image, _place(joint), radius, ink, width, cv2.LINE_AA, _SHIFT)
    _list(image, lines or [("no instrument", _WHITE)], unit)
    return image


def _place(joint: Joint) -> tuple[int, int]:
    return round(joint.x * 2**_SHIFT), round(joint.y * 2**_SHIFT)


def _list(image: Frame, lines: list[tuple[str, tuple[int, int, int]]], unit: float) -> None:
    font, pitch = (cv2.FONT_HERSHEY_SIMPLEX, 0.45 * unit), round(16 * unit)
    width = max(cv2.getTextSize(text, *font, 1)[0][0] for text, _ in lines)
    image[: pitch * len(lines) + pitch // 2, : width + pitch] //= 3
    for row, (text, colour) in enumerate(lines, 1):
        cv2.putText(image, text, (pitch // 2, pitch * row), *font, colour, 1, cv2.LINE_AA)
