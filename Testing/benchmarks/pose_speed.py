"""Frames a second at 640x480, from decoding to joints, one frame at a time."""

import argparse
import tempfile
import time
from itertools import islice
from pathlib import Path

import cv2
import numpy as np
import torch
from common import SHARED, row

from surgical_planning.learning.weights import write_weights
from surgical_planning.toolpose.detector import Detector
from surgical_planning.toolpose.model import WEIGHTS_FILE, PoseModel, read_model, write_model
from surgical_planning.toolpose.networks import build_network
from surgical_planning.toolpose.video import read_frames, write_video


def measure(name, model, source, frames):
    detector, times = Detector(model, device="cpu"), []
    detector(next(read_frames(source)))
    last, cpu = time.perf_counter(), time.process_time()
    for frame in islice(read_frames(source), frames):
        detector(frame)
        times.append(time.perf_counter() - last)
        last += times[-1]
    cpu = (time.process_time() - cpu) / len(times)
    spans = (*np.percentile(times, [50, 99]), cpu)
    row(name, f"{len(times) / sum(times):.2f}", *(f"{1000 * each:.1f}" for each in spans))


def as_video(source, path, frames):
    write_video(
        path, (cv2.resize(each, (640, 480)) for each in islice(read_frames(source), frames))
    )
    return path


def untrained_paper_model(folder):
    """Its speed does not depend on its weights."""
    model = PoseModel(
        instruments=read_model("retinal").instruments, network="paper", size=(640, 480)
    )
    write_weights(build_network(model), folder / WEIGHTS_FILE)
    write_model(model, folder)
    return folder


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--frames", type=int, default=300)
    arguments = parser.parse_args()
    torch.set_num_threads(arguments.threads)
    cv2.setNumThreads(arguments.threads)
    eye, arms = SHARED / "data/rmit/seq1", SHARED / "data/endovis15/videos/test1.avi"
    with tempfile.TemporaryDirectory() as temporary:
        folder, frames = Path(temporary), arguments.frames
        eye_video = as_video(eye, folder / "eye.mp4", frames)
        arms_video = as_video(arms, folder / "arms.mp4", frames)
        row("", "frames/s", "median ms", "99% ms", "CPU ms")
        measure("retinal, JPEG files", "retinal", eye, frames)
        measure("retinal, H.264", "retinal", eye_video, frames)
        measure("robotic, H.264, two instruments", "robotic", arms_video, frames)
        measure("the paper's network, H.264", untrained_paper_model(folder), eye_video, 3)
