"""Synthetic ears from the four real ones: their cost, their soundness, and how many can be planned.

It takes about a minute for each procedure.
"""

import argparse
import time

import numpy as np
from common import SHARED, row
from scipy import ndimage

import surgical_planning as sp

PEOPLE = {"rt138": "138", "rt143": "143", "lt143": "143", "lt151": "151"}
WATCHED = ("facial_nerve", "chorda_tympani", "bony_labyrinth", "stapes", "sinus_and_dura")


def masks(anatomy):
    parts = {name: anatomy[name].parts[0] for name in WATCHED}
    return {name: part.layer.labels == part.value for name, part in parts.items()}


def pieces(mask):
    box = ndimage.find_objects(mask.view(np.uint8))[0]
    return ndimage.label(mask[box], np.ones((3, 3, 3)))[1]


def timed(work, *arguments, **options):
    began = time.process_time()
    return work(*arguments, **options), time.process_time() - began


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--procedure", default="cochlea")
    parser.add_argument("--count", type=int, default=40)
    parser.add_argument("--shapes", action="store_true", help="compare each case with its atlas")
    options = parser.parse_args()
    files = [SHARED / "data" / "temporal_bone" / f"{name}.seg.nrrd" for name in PEOPLE]
    population, building = timed(
        sp.build_population, files, options.procedure, people=list(PEOPLE.values())
    )
    atlases = {atlas.name: atlas.problem for atlas in population.members}
    real = {name: sp.plan(problem).status for name, problem in atlases.items()}
    found, seconds = {name: [] for name in atlases}, []
    dice, broken = {name: [] for name in WATCHED}, 0
    for number in range(options.count):
        case, drawing = timed(population.sample, number)
        plan, planning = timed(sp.plan, case.problem)
        found[case.atlas].append(plan.status == "found")
        seconds.append((drawing, planning))
        if options.shapes:
            theirs = masks(atlases[case.atlas].anatomy)
            for name, ours in masks(case.problem.anatomy).items():
                dice[name].append(
                    2 * (ours & theirs[name]).sum() / (ours.sum() + theirs[name].sum())
                )
                broken += name != "sinus_and_dura" and pieces(ours) > pieces(theirs[name])
    row(options.procedure, "real ear", "planned", "of")
    for name, status in real.items():
        row(name, status, sum(found[name]), len(found[name]))
    drawing, planning = np.mean(seconds, axis=0)
    print(f"CPU s: building {building:.0f}; a case: drawing {drawing:.2f}, planning {planning:.2f}")
    if options.shapes:
        row("Dice with the atlas", "least", "median", "most")
        for name, values in dice.items():
            row(name, *(f"{value:.2f}" for value in np.percentile(values, (0, 50, 100))))
        print(f"Nerves, labyrinths or stapes in more pieces than the atlas': {broken}")


if __name__ == "__main__":
    main()
