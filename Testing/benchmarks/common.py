"""What the benchmarks share: the problems, the independent checker, and a table."""

import argparse
import csv
import os
import re
import sys
from pathlib import Path

sys.path[:0] = [str(Path(__file__).parents[1]), str(Path(__file__).parents[2] / "SurgicalPlanning")]

from support import load_tool  # noqa: E402

if "SURGPLAN_DATA" not in os.environ:
    sys.exit("Skipped: SURGPLAN_DATA is not set.")
SHARED = Path(os.environ["SURGPLAN_DATA"]).resolve()
checker = load_tool(SHARED, "check_plan")


def options(description, seeds):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--only", default="", help="a pattern for the problems' names")
    parser.add_argument("--seeds", type=int, default=seeds)
    return parser.parse_args()


def problems(only):
    """Each problem's name, file and best known slack, which is None if it has no solution."""
    with (SHARED / "problems" / "best_known.csv").open() as table:
        for row in csv.DictReader(table):
            if re.search(only, row["problem"]):
                best = float(row["slack_mm"]) if row["solvable"] == "yes" else None
                yield row["problem"], SHARED / "problems" / f"{row['problem']}.json", best


def family(name):
    return next((f for f in ("ear", "liver", "lung") if f in name), "vessel")


def row(name, *cells):
    print(f"{name:38}" + "".join(f"{cell:>11}" for cell in cells), flush=True)


def by_family(results, summary):
    print()
    for group in [*sorted(set(map(family, results))), "all"]:
        among = [name for name in results if group in (family(name), "all")]
        summary(group, [run for name in among for run in results[name]])
