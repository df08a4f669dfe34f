"""Drawn frames whose joints are known exactly."""

import cv2
import numpy as np

import surgical_planning as sp

JOINTS = ("base", "hinge", "left_tip", "right_tip")


def forceps_frame(seed, present=True):
    """A frame of 128x96, and the joints of the forceps in it."""
    rng = np.random.default_rng(seed)
    tissue = rng.normal((170, 80, 70), 10, (6, 8, 3)).astype(np.uint8)
    image = cv2.resize(tissue, (128, 96), interpolation=cv2.INTER_CUBIC)
    if not present:
        return image, {}
    hinge, heading = complex(*rng.uniform((45, 35), (80, 60))), np.exp(1j * rng.uniform(-0.6, 0.6))
    arms = (-30, 0, 18 * np.exp(-0.55j), 18 * np.exp(0.55j))
    points = [np.array([(p := hinge + heading * arm).real, p.imag]) for arm in arms]
    fine = [(16 * point).round().astype(int).tolist() for point in points]
    for end, width in ((0, 6), (2, 2), (3, 2)):
        cv2.line(image, fine[1], fine[end], (225, 225, 235), width, cv2.LINE_AA, 4)
    return image, {name: tuple(point.tolist()) for name, point in zip(JOINTS, points, strict=True)}


def labelled_folder(folder, count):
    """Labels of frames that are written into `folder`. Every fifth has no forceps."""
    folder.mkdir(parents=True, exist_ok=True)
    labels = []
    for number in range(count):
        image, joints = forceps_frame(number, present=number % 5 != 4)
        cv2.imwrite(str(path := folder / f"frame{number}.png"), image[..., ::-1])
        label = sp.InstrumentLabel(bool(joints), joints)
        labels.append(sp.LabelledFrame(path, 0, {"forceps": label}))
    return labels
