import hashlib
import re
import shutil
from dataclasses import replace

import numpy as np
import pytest

import surgical_planning as sp
from surgical_planning.shipped import model_folder


@pytest.fixture
def patient(a_problem, tmp_path):
    folder = tmp_path / "Mustermann 1970"
    sp.write_segmentation(a_problem.anatomy, folder / "erika.seg.nrrd")
    problem = a_problem.replace(anatomy=sp.read_anatomy(folder / "erika.seg.nrrd"))
    sp.write_problem(problem, folder / "erika.json")
    grid = problem.anatomy.grid
    sp.write_scan(sp.Scan(np.zeros(grid.shape[::-1], np.int16), grid), folder / "erika_ct.nrrd")
    return folder


def readable(folder):
    page = (folder / "report.html").read_text("utf-8")
    return re.sub(r'base64,[^"]*|"(vertices|triangles)": ".*?"', "", page)


def test_the_command_gives_hashes_and_names_files_only_if_asked(patient, run_command):
    arguments = (
        "plan",
        patient / "erika.json",
        "--scan",
        patient / "erika_ct.nrrd",
        "--out",
        patient,
    )
    hashes = [hashlib.sha256(file.read_bytes()).hexdigest() for file in patient.iterdir()]
    assert run_command(*arguments, "--seed", 7, "--no-optimise")[0] == 0
    page = readable(patient)
    assert all(text in page for text in (*hashes, "seed 7", "optimise = false", sp.__version__))
    assert not re.search("(?i)erika|mustermann", page)
    assert run_command(*arguments, "--identify", "--no-optimise")[0] == 0
    assert str(patient / "erika_ct.nrrd") in readable(patient)
    assert "may identify the patient" in readable(patient)


def test_settings_and_models_do_not_name_a_patient_either(a_plan, patient):
    shipped = model_folder("segmentation", "thorax")
    (patient / "model").mkdir()
    shutil.copy(shipped / "model.json", patient / "model")
    settings = {"read": {"from": patient, "masks": ["erika.nii.gz"]}, "at": str(patient), "mm": 0.5}
    sp.save(a_plan, patient, models=["thorax", patient / "model"], settings=settings)
    page = readable(patient)
    assert not re.search("(?i)erika|mustermann", page)
    assert all(text in page for text in ("Model thorax", "Model of your own", "mm = 0.5"))
    files = [shipped / "model.json", *shipped.glob("*.safetensors")]
    lines = sorted(hashlib.sha256(file.read_bytes()).hexdigest() + "\n" for file in files)
    assert hashlib.sha256("".join(lines).encode()).hexdigest() in page


def test_a_scan_without_a_file_is_hashed_by_its_values(a_plan, tmp_path):
    grid, hashes = a_plan.problem.anatomy.grid, []
    for value in (0, 1, 0):
        sp.save(a_plan, tmp_path, scan=sp.Scan(np.full(grid.shape[::-1], value), grid))
        hashes.append(re.findall("<code>(.*?)</code>", readable(tmp_path)))
    assert hashes[0] == hashes[2] != hashes[1]
    assert hashes[0][0] == hashes[1][0]


def test_a_scan_of_another_place_or_a_missing_input_is_refused(a_plan, patient):
    scan = sp.read_scan(patient / "erika_ct.nrrd")
    with pytest.raises(sp.InputError, match=r"erika_ct\.nrrd: this CT holds no start"):
        sp.save(a_plan, patient, scan=replace(scan, grid=scan.mirrored().grid))
    with pytest.raises(sp.InputError, match="gone: there is no such file"):
        sp.save(a_plan, patient, inputs={"case": patient / "gone"})
    assert not (patient / "plan.json").exists()
