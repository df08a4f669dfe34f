"""Time and memory of `surgplan evaluate` on synthetic ears, and its gain from a second worker.

SURGPLAN_DATA=... python Testing/benchmarks/cohort_speed.py OUT [--count 1000] [--compared 300]
"""

import argparse
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil
from common import SHARED, row
from synthetic import PEOPLE

import surgical_planning as sp


def megabytes(process):
    total = 0
    for each in [process, *process.children(recursive=True)]:
        with suppress(psutil.NoSuchProcess):
            total += each.memory_info().rss / 1e6
    return total


def evaluated(source, out, count, workers, *options):
    """Seconds, and the peak memory of all processes in each quarter of the cases."""
    arguments = source, "--out", out, "--synthetic", count, "--workers", workers, *options
    command = [sys.executable, "-m", "surgical_planning", "evaluate", *map(str, arguments)]
    began, peaks = time.monotonic(), np.zeros(4)
    with psutil.Popen(command, stderr=subprocess.DEVNULL) as process:
        while process.poll() is None:
            if done := len(list(out.glob("cases/*.json"))):
                quarter = min(4 * done // count, 3)
                peaks[quarter] = max(peaks[quarter], megabytes(process))
            time.sleep(0.5)
    seconds = time.monotonic() - began
    assert process.returncode == 0
    row(f"{count} ears, {workers} workers", f"{seconds:.0f} s", *(f"{mb:.0f} MB" for mb in peaks))
    return seconds


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path, help="a new folder")
    parser.add_argument("--count", type=int, default=1000)
    parser.add_argument("--compared", type=int, default=300)
    options = parser.parse_args()
    (out := options.out).mkdir()
    ears = (f"{SHARED}/data/temporal_bone/{ear}.seg.nrrd,{who}\n" for ear, who in PEOPLE.items())
    (out / "ears.csv").write_text("labels,person\n" + "".join(ears))
    sp.warm_up()
    evaluated(out / "ears.csv", out / "all", options.count, 2, "--procedure", "cochlea")
    (population,) = (out / "all").glob("population-*")
    one, two = (
        evaluated(population, out / f"with-{workers}", options.compared, workers)
        for workers in (1, 2)
    )
    assert (out / "with-1/plans.csv").read_bytes() == (out / "with-2/plans.csv").read_bytes()
    print(f"Two workers are {one / two:.2f} times as fast as one, and give the same table.")
