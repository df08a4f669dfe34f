"""From the real chest CT to its report, in the application and then by `surgplan run`.

SLICER=/path/to/Slicer SURGPLAN_DATA=... python Testing/benchmarks/guided.py

The application's time runs from before the module is opened, with no worker, until the browser is
asked for the report. The planner is compiled beforehand.
"""

import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

import surgical_planning as sp
from application import ROOT, slicer_output


def main():
    sp.warm_up()
    with tempfile.TemporaryDirectory() as folder:
        script = ROOT / "Testing" / "slicer" / "inside" / "run.py"
        output = slicer_output("--python-script", script, "guided.Chest", SURGPLAN_TEST_OUT=folder)
        print("In Slicer:", re.findall(r"\d+ clicks, [\d.]+ s", output)[0])
        command = [sys.executable, "-m", "surgical_planning", "run", Path(folder, "chest.json")]
        for label in ("The saved case by the command", "The same again"):
            began = time.perf_counter()
            subprocess.run(command, check=True, capture_output=True)
            print(f"{label}: {time.perf_counter() - began:.1f} s")


if __name__ == "__main__":
    main()
