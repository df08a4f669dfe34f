"""The guided route on CT simulated from the real ears, judged by their true labels.

    SURGPLAN_DATA=... python Testing/benchmarks/guided_ears.py [--clinical] [--seed N] [EAR ...]

Marks are model-placed from the labels, and then moved at random. The route was developed on rt138
and lt151; rt143 and lt143, which are one person, were left out of that.
"""

import argparse
import os
import sys
import time
from pathlib import Path

import numpy as np

import surgical_planning as sp
from surgical_planning.anatomy.model import Grid

sys.path.insert(0, str(Path(__file__).parents[1]))
from ear_marks import dice_by_name, marks_from

EARS = ("rt138", "lt151", "rt143", "lt143")
RADII = 0.9, 0.5
CLICK_ERROR = 0.15  # mm, the standard deviation along each axis


def clinical(scan):
    """Averaged into voxels of 0.38 × 0.38 × 0.58 mm, as a usual temporal-bone protocol has them."""
    steps = np.array([2, 2, 3])
    shape = scan.grid.shape // steps
    i, j, k = shape * steps
    blocks = scan.values[:k, :j, :i].reshape(shape[2], 3, shape[1], 2, shape[0], 2)
    coarser = np.diag([*steps, 1.0])
    coarser[:3, 3] = (steps - 1) / 2
    return sp.Scan(blocks.mean(axis=(1, 3, 5)), Grid(tuple(shape), scan.grid.ijk_to_ras @ coarser))


def judged(found, true_problem, radius):
    """A plan on what was found, certified again on the true labels."""
    problem = sp.propose(found, "cochlea", checked=True, radius=radius)
    plan = sp.plan(problem, seed=0, time_limit=60)
    if plan.status != "found":
        return plan.status
    goal = problem.goal.replace(contact=true_problem.goal.contact)
    in_truth = true_problem.replace(
        instrument=problem.instrument, start=problem.start, goal=goal, keep_out=()
    )
    checks = [sp.check(in_truth, each) for each in plan.trajectories]
    worst = min(checks, key=lambda each: each.slack)
    tightest = min(worst.clearance, key=lambda name: worst.clearance[name] - worst.margins[name])
    miss = np.linalg.norm(plan.best.points[-1] - true_problem.goal.poses[0].position)
    return (
        f"spare {plan.best.slack:.2f} mm as planned, {checks[0].slack:.2f} in truth; "
        f"{sum(each.valid for each in checks)} of {len(checks)} paths valid in truth, least spare "
        f"{worst.slack:.2f} at {tightest}; ends {miss:.2f} mm from the point that was aimed at"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("ears", nargs="*", default=EARS)
    parser.add_argument("--seed", type=int, default=10)
    parser.add_argument("--clinical", action="store_true", help="use coarser voxels")
    options = parser.parse_args()
    for ear in options.ears:
        seed = options.seed + EARS.index(ear)
        truth = sp.read_anatomy(
            Path(os.environ["SURGPLAN_DATA"], f"data/temporal_bone/{ear}.seg.nrrd")
        )
        true_problem = sp.propose(truth, "cochlea", checked=True)
        side, marks = marks_from(truth, true_problem.goal.poses[0].position, CLICK_ERROR, seed)
        scan = sp.simulate_ct(truth, seed)
        scan, began = clinical(scan) if options.clinical else scan, time.process_time()
        try:
            found = sp.segment_ear(scan, side, marks)
        except sp.InputError as error:
            print(f"{ear}: refused: {error}")
            continue
        seconds, count = time.process_time() - began, sum(map(len, marks.values()))
        print(f"{ear}: {count} marks, {seconds:.1f} s of processor time")
        print("  Dice:", *(f"{n} {d:.2f}," for n, d in dice_by_name(found.anatomy, truth).items()))
        for finding in (each for each in found.findings.values() if each.doubts):
            print(f"  {finding.name}:", *finding.doubts)
        for radius in RADII:
            print(f"  radius {radius}: {judged(found.anatomy, true_problem, radius)}", flush=True)


if __name__ == "__main__":
    main()
