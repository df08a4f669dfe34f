"""The whole `surgplan plan` command in a new process: first with nothing compiled, then cached."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

from common import options, problems, row

TYPICAL = "lt143-cochlea$|rt143-superior-canal$|lt151-cochlea-straight|aorta-s0004$|femoral-s0004|liver-2-target1-start1|lung-1-target1-start3|lung-3-target1-start5"  # noqa: E501


def timed(problem, folder, seed):
    """Seconds and peak megabytes."""
    source = Path(__file__).parents[2] / "SurgicalPlanning"
    settings = os.environ | {"NUMBA_CACHE_DIR": f"{folder}/cache", "PYTHONPATH": str(source)}
    command = [sys.executable, "-m", "surgical_planning", "plan", problem, "--out", f"{folder}/out"]
    began = time.perf_counter()
    process = subprocess.Popen(
        [*command, "--seed", str(seed)], env=settings, stdout=subprocess.DEVNULL
    )
    _, status, usage = os.wait4(process.pid, 0)
    assert os.waitstatus_to_exitcode(status) in (0, 1)
    return time.perf_counter() - began, usage.ru_maxrss / 1024


def main():
    arguments = options(__doc__, seeds=3)
    chosen = list(problems(arguments.only or TYPICAL))
    with tempfile.TemporaryDirectory() as folder:
        row("problem", "seconds", "peak MB")
        row("first run, compiling", *(f"{x:.1f}" for x in timed(chosen[0][1], folder, 0)))
        for name, path, _ in chosen:
            seconds, megabytes = zip(
                *(timed(path, folder, s) for s in range(arguments.seeds)), strict=True
            )
            row(name, f"{median(seconds):.2f}", f"{max(megabytes):.0f}")


if __name__ == "__main__":
    main()
