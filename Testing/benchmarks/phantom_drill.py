"""3D pose from the detector, on rendered frames with known poses; or training that detector.

    python Testing/benchmarks/phantom_drill.py [--validation]
    python Testing/benchmarks/phantom_drill.py --train FOLDER

Training, validation (which sets the tool's pixel error) and testing use different ears and scenes.
"""

import argparse
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import cv2
import numpy as np

sys.path.insert(0, str(Path(__file__).parents[2] / "SurgicalPlanning"))

import surgical_planning as sp
from surgical_planning.toolpose.labels.values import InstrumentLabel, LabelledFrame
from surgical_planning.toolpose.spatial.filming.boards import CORNERS, board_views
from surgical_planning.toolpose.spatial.filming.drill import DRILL, MODEL, shoot
from surgical_planning.toolpose.spatial.filming.scenes import random_scenes

TRAINING, VALIDATION, TESTING = range(100, 106), range(50, 52), range(4)


def shots(seeds, stages, each):
    """Each shot, and the drill's true pose in the camera's frame."""
    for seed in seeds:
        ear = sp.temporal_bone(seed, 0.35, ("right", "left")[seed % 2])
        rng, entry = np.random.default_rng(seed), np.array(ear.entry)
        for stage, pose in random_scenes(ear.anatomy, *entry, stages, each, rng):
            yield shoot(stage, pose, rng), None if pose is None else stage.view @ pose


def train(out):
    with tempfile.TemporaryDirectory() as folder:
        labels = []
        for number, (shot, pose) in enumerate(shots(TRAINING, stages=10, each=10)):
            cv2.imwrite(file := f"{folder}/{number}.bmp", shot.frame[..., ::-1])
            label = InstrumentLabel(pose is not None, shot.joints)
            labels.append(LabelledFrame(Path(file), 0, {DRILL: label}))
        sp.train_pose(labels, out, steps=2300, side=320, progress=lambda _, text: print(text))


def score(model, seeds):
    detector, tool = sp.Detector(model), sp.read_tools(model)[DRILL]
    camera = sp.calibrate_camera(board_views(8, np.random.default_rng(0)), CORNERS)
    rows, misses, outcomes, seconds = [], [], Counter(), []
    for shot, truth in shots(seeds, stages=12, each=10):
        (found,) = detector(shot.frame)
        began = time.process_time()
        pose = sp.estimate_pose(found, tool, camera)
        seconds.append(time.process_time() - began)
        outcome = " ".join(w for w in pose.reason.split() if w.strip(":").isalpha()) or "determined"
        outcomes["no drill" if truth is None else "drill", outcome] += 1
        for joint in found.joints:
            if joint.visible and (true := shot.joints.get(joint.name)):
                misses.append(np.subtract((joint.x, joint.y), true) * joint.confidence)
        if truth is not None and pose.matrix is not None:
            tip = np.linalg.norm(pose.matrix[:3, 3] - truth[:3, 3])
            axis = np.degrees(np.arccos(min(pose.matrix[:3, 2] @ truth[:3, 2], 1)))
            rows.append((tip, 2 * pose.error, axis, 2 * pose.error_deg))
    print(f"focal length {camera.focal[0]:.1f} px, of 800")
    for (scene, outcome), count in sorted(outcomes.items()):
        print(f"{count:5} {scene}: {outcome}")
    along_each = np.percentile(np.abs(misses), [68, 95, 99]).round(2)
    print(f"joints' error times confidence along x or y, 68th, 95th and 99th: {along_each} px")
    for name, (error, claim) in zip(
        ("tip, mm", "axis, °"), np.split(np.array(rows).T, 2), strict=True
    ):
        print(
            f"{name}: median {np.median(error):.2f}, 95th {np.percentile(error, 95):.2f}, "
            f"worst {error.max():.2f}; median uncertainty {np.median(claim):.2f}, which held in "
            f"{np.mean(error <= claim):.1%}; the worst error was {max(error / claim):.1f} times it"
        )
    print(f"joints to pose: median {np.median(seconds) * 1e3:.1f} ms of processor time")


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--train", metavar="FOLDER")
parser.add_argument("--model", default=MODEL)
parser.add_argument("--validation", action="store_true")
options = parser.parse_args()
if options.train:
    train(options.train)
else:
    score(options.model, VALIDATION if options.validation else TESTING)
