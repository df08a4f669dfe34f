import csv
import dataclasses
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import surgical_planning as sp
from tracking import LANDMARKS, exact_rig, held, pivoting, record, serving, spinning, touching

NAVIGATE = "navigate problem.json plan.json --rig rig.json --source"


@pytest.fixture
def surgplan(straight_past_a_nerve, tmp_path, monkeypatch, run_command):
    monkeypatch.chdir(tmp_path)
    plan = straight_past_a_nerve()
    sp.write_segmentation(plan.problem.anatomy, "room.seg.nrrd")
    problem = plan.problem.replace(anatomy=sp.read_anatomy("room.seg.nrrd"))
    sp.write_problem(problem, "problem.json")
    sp.write_plan(dataclasses.replace(plan, problem=problem), "plan.json")

    def run(arguments):
        return run_command(*arguments.split())

    return run


def rows(file):
    return list(csv.DictReader(Path(file).read_text(encoding="utf-8-sig").splitlines()))


def test_a_tool_is_calibrated_registered_and_guided_from_recordings(surgplan):
    rng = np.random.default_rng(0)
    record(pivoting(rng), "pivot.jsonl")
    record(spinning(rng), "spin.jsonl")
    record(touching([(90, 90, 90), *LANDMARKS]), "touch.jsonl")
    record([held((10, 0, 0)), held((20, 1.2, 0), time=1)], "run.jsonl")
    np.savetxt("marks.csv", LANDMARKS * (-1, -1, 1), delimiter=",", header="l,p,s", comments="")
    assert surgplan("rig new rig.json --tool Tool")[0] == 2
    assert surgplan("rig new rig.json --tool Tool --reference Reference")[0] == 0
    assert "Tip at 12.00, -8.00, 110.00" in surgplan("rig pivot rig.json pivot.jsonl")[1]
    assert "--again" in surgplan("rig pivot rig.json pivot.jsonl")[1]
    assert surgplan("rig spin rig.json spin.jsonl")[0] == 0
    assert surgplan(f"{NAVIGATE} run.jsonl") == (
        2,
        "Error: There is no guidance before the registration.\n",
    )
    assert (
        "rested 6 times (seconds 0.0-1.2,"
        in surgplan("rig register rig.json marks.csv touch.jsonl")[1]
    )
    assert "Ready" in surgplan("rig register rig.json marks.csv touch.jsonl --start 1.3")[1]
    code, printed = surgplan(f"{NAVIGATE} run.jsonl --out log.csv")
    assert code == 1
    assert "Stop: no safe path" in printed
    assert [(row["status"], row["depth_to_go"]) for row in rows("log.csv")] == [
        ("on path", "28.000"),
        ("no tracking", ""),
        ("stop", "18.000"),
    ]
    assert float(rows("log.csv")[2]["clearance_nerve"]) == pytest.approx(0.3, abs=0.003)


def test_a_live_run_replays_to_the_same_poses(surgplan):
    pytest.importorskip("pyigtl")
    sp.write_rig(exact_rig(), "rig.json")
    with serving([held((5 + n / 10, 0, 0), time=n / 50) for n in range(99)]) as server:
        live = f"{NAVIGATE} {server.address} --seconds 1 --record run.jsonl --out live.csv"
        assert surgplan(live)[0] == 0
    assert surgplan(f"{NAVIGATE} run.jsonl --out again.csv")[0] == 0
    live, again = rows("live.csv"), rows("again.csv")
    tracked = [row for row in live if row["r"]]
    assert tracked
    assert all(row in again for row in tracked)
    assert live[-1]["status"] == "no tracking"


def test_navigation_imports_neither_pytorch_nor_video():
    code = (
        "import sys, surgical_planning as sp; sp.Navigator, sp.samples_from, sp.register;"
        "assert not {'torch', 'cv2', 'av', 'pyigtl'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], cwd=Path(sp.__file__).parents[1], check=True)


def test_the_manuals_python_runs_as_written(surgplan):
    rng, names = np.random.default_rng(0), {}
    motions = {"pivot": pivoting(rng), "spin": spinning(rng), "touching": touching(LANDMARKS)}
    for name, samples in (motions | {"run": [held((10, 0, 0))]}).items():
        text = record(samples, Path(f"{name}.jsonl")).read_text()
        renamed = text.replace("Tool", "DrillToTracker").replace("Reference", "ReferenceToTracker")
        Path(f"{name}.jsonl").write_text(renamed)
    np.savetxt("landmarks.csv", LANDMARKS, delimiter=",", header="r,a,s", comments="")
    page = (Path(__file__).parents[3] / "docs/navigation.md").read_text(encoding="utf-8")
    exec(page.split("```python\n")[1].split("```")[0], names)
    assert names["guidance"].reading.depth_to_go == pytest.approx(28)
