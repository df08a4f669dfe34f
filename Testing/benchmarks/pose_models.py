"""Train the shipped detectors, and the models of the cross-validations, into a folder.

Finished models are kept and stopped ones go on. All of them take about half an hour on one core.
"""

import argparse
import csv
import re
import time
from dataclasses import replace
from pathlib import Path

from common import SHARED

from surgical_planning.toolpose.labels.reading import read_labels
from surgical_planning.toolpose.labels.values import InstrumentLabel, LabelledFrame
from surgical_planning.toolpose.training.run import train_pose

DATA = SHARED / "data"


def tweezers():
    """The boxes do not say which hand, so the higher box's centre is one joint, and the lower
    one's another. Frames with more than two boxes only say that tweezers are there."""
    rows = {}
    with (DATA / "mitracks_tweezers/labels.csv").open() as table:
        for row in csv.DictReader(table):
            if row["labelled"] == "1":
                rows.setdefault((row["file"], row["split"]), []).append(row)
    labels = []
    for (file, split), boxes in rows.items():
        tips = [(float(b["centre_x"]), float(b["centre_y"])) for b in boxes if b["centre_x"]]
        tips.sort(key=lambda tip: tip[1])
        if len(tips) == 1:
            tips.insert(int(tips[0][1] < 160), None)
        joints = dict(zip(("upper", "lower"), tips, strict=True)) if len(tips) == 2 else {}
        label = {"tweezers": InstrumentLabel(bool(tips), joints)}
        source = DATA / "mitracks_tweezers" / file
        labels.append(LabelledFrame(source, 0, label, held_out=split == "val"))
    return labels


def recipes():
    """Each model's labels, with its test frames held out, and its options."""
    rmit = read_labels(DATA / "rmit/labels.csv", instrument="forceps")
    endovis = read_labels(DATA / "endovis15/labels.csv")

    def folds(name, labels, **options):
        for sequence in sorted({each.sequence for each in labels}):
            fold = [replace(each, held_out=each.sequence == sequence) for each in labels]
            yield f"{name}-without-{sequence}", (fold, options)

    return {
        "retinal": (rmit, {"steps": 14_000, "closer_look": True}),
        "robotic": (endovis, {"steps": 4500, "side": 192}),
        **dict(folds("endovis", endovis, steps=2000, side=192)),
        "tweezers": (tweezers(), {"steps": 1500, "side": 160}),
        **dict(folds("rmit", rmit, steps=2000, closer_look=True)),
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only", default="", help="a pattern for the models' names")
    arguments = parser.parse_args()
    for name, (labels, options) in recipes().items():
        if (
            re.search(arguments.only, name)
            and not (arguments.folder / name / "model.json").exists()
        ):
            start = time.process_time()
            train_pose(labels, arguments.folder / name, **options)
            print(f"{name}: {(time.process_time() - start) / 60:.1f} CPU minutes", flush=True)
