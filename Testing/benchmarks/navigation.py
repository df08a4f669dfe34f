"""The time of a navigation update on real anatomy, and how soon lost tracking is reported.

    SURGPLAN_DATA=... python Testing/benchmarks/navigation.py

The link is to a server of this script's own, on loopback, which plays a PLUS recording.
"""

import time
from contextlib import closing

import numpy as np
from common import SHARED, row

import surgical_planning as sp
from surgical_planning.navigation.samples import Marker, NoTracking
from tracking import exact_rig, held, serving

PROBLEMS = (
    "ear-lt143-cochlea",
    "ear-lt143-cochlea-straight",
    "aorta-s0004",
    "needle-liver-1-target1-start1",
    "needle-lung-1-target1-start3",
)
POSES, TRIALS, TOOL = 300, 5, "ProbeToTracker"


def time_updates(name):
    """Along the plan with a little jitter, and then so far off it that each pose is replanned."""
    plan = sp.plan(sp.read_problem(SHARED / f"problems/{name}.json"), optimise=False)
    rng, radius = np.random.default_rng(0), plan.problem.instrument.radius
    cells = []
    for count, jitter in ((POSES, 0.002), (POSES // 10, radius)):
        navigator, seconds = sp.Navigator(plan, exact_rig(0.1)), []
        tips, headings = plan.best.curve.at(np.linspace(0, plan.best.length, count))
        for number, tip in enumerate(tips + rng.normal(0, jitter, tips.shape)):
            sample = held(tip, headings[number], number / 60)
            began = time.process_time()
            guidance = navigator.update(sample)
            replanning = guidance.reading.replanned or "None was found" in guidance.message
            if replanning == (jitter == radius):
                seconds.append(time.process_time() - began)
        cells += [len(seconds), *np.percentile(np.multiply(seconds, 1e3), [50, 99]).round(2)]
    row(name, *cells)


def is_tracked(sample):
    try:
        return bool(sample.seen(TOOL))
    except NoTracking:
        return False


def time_losses():
    """From the last good pose to the first sample without one, and from there to the next."""
    file = SHARED / "data/plus_tracking/TransformInterpolationTest.igs.mha"
    before, after = sp.read_recording(file)[10:25], sp.read_recording(file)[25:50]
    late = [s._replace(markers=s.shifted(-0.3).markers) for s in after]
    scripts = {
        "marker invalid": before
        + [s._replace(markers={TOOL: Marker(None, s.time)}) for s in after],
        "server silent": [*before, after[-1]._replace(markers={})],
        "poses 300 ms late": before + late,
        "connection dropped": before,
    }
    for name, script in scripts.items():
        losses, returns = [], []
        with (
            serving(script) as server,
            closing(sp.samples_from(server.address, seconds=60)) as live,
        ):
            good = next(filter(is_tracked, live)).time
            for _ in range(TRIALS):
                while is_tracked(sample := next(live)):
                    good = sample.markers[TOOL].time
                losses.append(sample.time - good)
                good = next(filter(is_tracked, live)).time
                returns.append(good - sample.time)
        row(name, round(max(losses) * 1e3), round(max(returns) * 1e3) if script is before else "")


row("update, ms of processor time", "on the plan", "median", "99th", "replanning", "median", "99th")
for problem in PROBLEMS:
    time_updates(problem)
row("\nworst of five, ms", "to loss", "recovery")
time_losses()
