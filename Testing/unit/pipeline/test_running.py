import hashlib
import json
import os
import re
import shutil
import subprocess
import sys
import zipfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import surgical_planning as sp
from application import ROOT
from cases import arch, chain, planning_steps, that_ran, trajectories_in, write
from surgical_planning.pipeline.kinds import load_steps

OWN = """
from pathlib import Path
import surgical_planning as sp

@sp.register_step("count")
def count(anatomy: sp.Anatomy, *, factor: Path) -> dict:
    cells = anatomy["aorta"].parts[0].layer.labels
    found = {"cells": int((cells > 0).sum()) * int(factor.read_text()) + 0}
    cells[:] = 0
    return found
"""
LABELS = ("labels", {}, {"path": "arch.seg.nrrd"})
BOX = {"box": [[-30, -50, -40], [30, 50, 50]]}
CROPS = chain(
    labels=LABELS,
    crop=("crop", {"image": "labels"}, BOX),
    again=("Crop ", {"image": "crop"}, {"box": [[-30, -50, -20], [30, 50, 50]]}),
)


def test_a_case_gives_the_plan_of_the_plain_calls_and_reruns_only_what_changed(folder):
    case = sp.read_case(write(folder / "case.json", planning_steps()))
    assert that_ran(sp.run_case(case)) == ["propose", "plan", "report"]
    problem = sp.propose(sp.read_anatomy("arch.seg.nrrd"), "aorta")
    plain = sp.plan(problem, time_limit=60, max_trajectories=2)
    assert trajectories_in(folder / "case-out")[0]["points"] == plain.best.points.tolist()
    page = (folder / "case-out" / "report.html").read_text(encoding="utf-8")
    assert hashlib.sha256(Path("arch.seg.nrrd").read_bytes()).hexdigest() in page
    assert "arch.seg" not in page

    kept = sp.run_case(case)
    assert that_ran(kept) == []
    assert kept["plan"].value.best.clearance == plain.best.clearance
    (folder / "case-out" / "trajectory_1.csv").write_text("edited")
    assert that_ran(sp.run_case(case)) == ["report"]
    assert that_ran(sp.run_case(case.changed("plan", optimise=False), until="plan")) == ["plan"]
    assert that_ran(sp.run_case(case.changed("plan", seed=0))) == [], "a default, spelt out"


def test_another_process_reuses_the_results_in_a_folder_that_has_moved(folder):
    sp.run_case(write(folder / "case.json", CROPS))
    moved = shutil.copytree(folder, folder.with_name(f"{folder.name} – moved"))
    command = [sys.executable, "-m", "surgical_planning", "run", moved / "case.json"]
    environment = os.environ | {"PYTHONPATH": str(ROOT / "SurgicalPlanning")}
    printed = subprocess.check_output(command, env=environment, text=True)
    assert re.findall(r" (read|ran|kept) ", printed) == ["read", "kept", "kept"]


def test_a_file_counts_by_its_content_and_a_step_by_its_result(folder):
    case = sp.Case(steps=CROPS)
    sp.run_case(case)
    assert that_ran(sp.run_case(case.changed("crop", box=[[-99, -50, -40], [30, 50, 50]]))) == [
        "crop"
    ]
    before, fewer = Path("arch.seg.nrrd").stat(), arch()
    fewer["nerve"].parts[0].layer.labels[0] = 0
    sp.write_segmentation(fewer, "arch.seg.nrrd")
    os.utime("arch.seg.nrrd", ns=(before.st_atime_ns, before.st_mtime_ns))
    assert that_ran(sp.run_case(case)) == ["crop", "again"]
    assert that_ran(sp.run_case(case, again=True)) == ["crop", "again"]


@pytest.mark.parametrize("harm", ["cut off", "swapped", "pickled", "edited"])
def test_a_stored_result_that_is_not_as_it_was_is_made_again(folder, harm):
    case = sp.Case(steps=CROPS)
    first = sp.run_case(case)
    files = sorted((folder / "case-out" / "cache").iterdir())
    for file, other in zip(files, [each.read_bytes() for each in files][::-1], strict=True):
        if harm in ("cut off", "swapped"):
            file.write_bytes(other if harm == "swapped" else file.read_bytes()[:-40])
            continue
        with zipfile.ZipFile(file) as archive:
            members = {name: archive.read(name) for name in archive.namelist() if name != "0.npy"}
        with zipfile.ZipFile(file, "w") as archive:
            with archive.open("0.npy", "w") as stream:
                np.save(stream, np.array([{}]) if harm == "pickled" else np.eye(4))
            for name, content in members.items():
                archive.writestr(name, content)
    second = sp.run_case(case)
    assert that_ran(second) == ["crop", "again"]
    assert second["again"].digest == first["again"].digest


def test_a_cancelled_run_keeps_only_the_steps_that_it_finished(folder):
    def stop(_done, doing):
        if doing == "Running again":
            raise sp.Cancelled

    with pytest.raises(sp.Cancelled):
        sp.run_case(sp.Case(steps=CROPS), progress=stop)
    assert that_ran(sp.run_case(sp.Case(steps=CROPS))) == ["again"]


def test_a_plan_that_the_clock_ended_is_not_kept(folder):
    case = sp.Case(steps=planning_steps(time_limit=1e-6))
    assert sp.run_case(case, until="plan")["plan"].value.cut_short
    assert that_ran(sp.run_case(case, until="plan")) == ["plan"]


def test_a_step_of_ones_own_runs_again_when_its_code_or_its_file_changes(folder):
    count = ("count", {"anatomy": "labels"}, {"factor": "factor.txt"})
    case, cells = sp.Case(steps=chain(labels=LABELS, count=count)), []
    for source, factor in ((OWN, "1"), (OWN, "1"), (OWN, "2"), (OWN.replace("+ 0", "+ 1"), "2")):
        Path("own.py").write_text(source)
        Path("factor.txt").write_text(factor)
        load_steps(Path("own.py"))
        done = sp.run_case(case)
        cells.append((done["count"].status, done["count"].value["cells"]))
        assert done["labels"].value["aorta"].parts[0].layer.labels.any(), "it changed a copy"
    n = cells[0][1]
    assert cells == [("ran", n), ("kept", n), ("ran", 2 * n), ("ran", 2 * n + 1)]


def test_a_step_whose_file_does_not_tell_what_it_does_always_runs(folder):
    names = ["aorta"]

    @sp.register_step("only")
    def only(anatomy: sp.Anatomy) -> sp.Anatomy:
        return replace(anatomy, structures={name: anatomy[name] for name in names})

    case = sp.Case(steps=chain(labels=LABELS, only=("only", {"anatomy": "labels"})))
    sp.run_case(case)
    names[0] = "nerve"
    assert list(sp.run_case(case)["only"].value.structures) == ["nerve"]


def test_a_case_cannot_make_the_command_import_what_it_names(folder, run_command, monkeypatch):
    monkeypatch.syspath_prepend(folder)
    Path("count.py").write_text(f"open('imported', 'w').close()\n{OWN}")
    Path("factor.txt").write_text("0")
    count = ("count", {"anatomy": "labels"}, {"factor": "factor.txt"})
    write(folder / "case.json", chain(labels=LABELS, count=count))
    code, printed = run_command("run", "case.json")
    assert (code, "--steps" in printed, Path("imported").exists()) == (2, True, False)
    code, printed = run_command("run", "case.json", "--steps", "count.py")
    assert (code, "count: cells = 0" in printed) == (0, True)


def test_the_command_exits_with_1_when_there_is_no_plan(folder, run_command):
    steps = planning_steps() | chain(
        thick=("adjust", {"problem": "propose"}, {"changes": {"instrument": {"radius": 20}}}),
        plan=("plan", {"problem": "thick"}),
        report=("report", {"plan": "plan"}, {"html": False}),
    )
    code, printed = run_command("run", write(folder / "case.json", steps), "--out", "elsewhere")
    assert (code, "instrument.radius is 20" in printed) == (1, True)
    assert json.loads(Path("elsewhere/plan.json").read_text())["status"] == "blocked"


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ({"plan": ("plna", {"problem": "propose"})}, "Step 'plan'.*Did you mean 'plan'"),
        ({"plan": ("plan", {"problem": "propose"}, {"sede": 1})}, "Did you mean 'seed'"),
        ({"plan": ("plan", {"problem": "propose"}, {"seed": -1})}, "Step 'plan': seed"),
        ({"plan": ("plan", {"problem": "labels"})}, "takes problem, but 'labels' gives anatomy"),
        ({"plan": ("plan", {"problme": "propose"})}, "no input 'problme'"),
        ({"plan": ("plan",)}, "feeds its input 'problem'"),
        ({"plan": ("plan", {"problem": "propse"})}, "no step 'propse'. Did you mean 'propose'"),
        ({"propose": ("adjust", {"problem": "report"})}, "wait for each other"),
        ({"../up": ("write", {"image": "labels"})}, "a step's name"),
        ({"report": ("report", {"plan": "plan"}, {"folder": "../up"})}, "Step 'report': folder"),
        ({"labels": ("labels", {}, {"path": "gone.nrrd"})}, "Step 'labels'.*gone.nrrd"),
    ],
)
def test_a_faulty_case_is_refused_before_anything_is_computed(folder, fault, message):
    with pytest.raises(sp.InputError, match=message):
        sp.run_case(write(folder / "case.json", planning_steps() | chain(**fault)))
    assert not (folder / "case-out").exists()


def test_a_case_that_is_written_elsewhere_still_finds_its_files(folder):
    file = folder / "Fälle 病例" / "case.json"
    sp.write_case(sp.Case(steps=CROPS), file)
    assert sp.read_case(file).steps["labels"].parameters == {"path": "../arch.seg.nrrd"}
    assert that_ran(sp.run_case(file)) == ["crop", "again"]
    with pytest.raises(sp.InputError, match="is an input"):
        sp.write_case(sp.Case(steps=CROPS), "arch.seg.nrrd")
    with pytest.raises(sp.InputError, match="is an input"):
        sp.run_case(sp.Case(steps=chain(labels=LABELS, arch=("write", {"image": "labels"}))), ".")


def test_a_model_folder_that_has_a_shipped_models_name_stays_a_folder(folder):
    case = sp.Case(steps=chain(pasm=("pasm", {}, {"model": folder / "thorax"})))
    sp.write_case(case, "case.json")
    assert sp.read_case("case.json").parameters_of("pasm")["model"] == folder / "thorax"


def test_the_manuals_case_and_script_run_as_written(folder):
    page, names = (ROOT / "docs" / "cases.md").read_text(encoding="utf-8"), {}
    Path("chest.json").write_text(re.findall(r"```json\n(.*?)```", page, re.DOTALL)[0])
    case = sp.read_case("chest.json")
    assert [case.parameters_of(name) for name in case.order()]
    for block in re.findall(r"```python\n(.*?)```", page, re.DOTALL):
        exec(block, names)
    assert names["done"]["spare"].value["slack"] > 0


def test_an_entry_comes_from_a_point_file_once_its_space_is_said(folder):
    Path("вход 1.csv").write_text("0,22,-50\n")
    case = sp.read_case(write(folder / "case.json", planning_steps()))
    case = case.changed("propose", entry_file="вход 1.csv")
    with pytest.raises(sp.InputError, match=r"Step 'propose'.*RAS or LPS"):
        sp.run_case(case, until="propose")
    for depth in (-50, -45):  # the second time, no kept result may stand in
        Path("вход 1.csv").write_text(f"0,22,{depth}\n")
        done = sp.run_case(case.changed("propose", space="LPS"), until="propose")
        assert done["propose"].value.start.positions.tolist() == [[0, -22, depth]]


def test_no_file_is_written_before_all_else_is_computed(folder):
    steps = chain(saved=("write", {"image": "labels"})) | planning_steps(planner="no such")
    with pytest.raises(sp.InputError, match="Step 'plan'"):
        sp.run_case(write(folder / "case.json", steps))
    assert [path.name for path in (folder / "case-out").iterdir()] == ["cache"]
