"""Damages small valid files at random, and holds each reader to a result or an InputError."""

import argparse
import gzip
import json
import re
import sys
import tempfile
import warnings
from dataclasses import replace
from pathlib import Path
from random import Random

import nibabel
import numpy as np
import SimpleITK
from vtkmodules.vtkIOXML import vtkXMLPolyDataReader, vtkXMLPolyDataWriter

import surgical_planning as sp
from cases import planning_steps, write
from support import block, box_mesh, room
from surgical_planning.anatomy.meshes.formats import read_mesh
from surgical_planning.anatomy.model import Allowance
from surgical_planning.anatomy.name_tables import read_names
from surgical_planning.pipeline.checking import types_given
from surgical_planning.planning.procedures.preset import FOLDER
from surgical_planning.segmentation.description import read_description
from surgical_planning.segmentation.training.cases import read_cases
from surgical_planning.shipped import model_folder

NUMBERS = [b"0", b"-1", b"1", b"3", b"0.5", b"255", b"70000", b"4294967296", b"1e-300", b"1e300"]
NUMBERS += [b"nan", b"inf", b"9" * 400, b""]
MARKS = [b"\n", b" ", b",", b";", b'"', b"#", b"-", b"\0", b"\xff", b"\\", b"=", "耳".encode()]
VALUES = [None, True, 0, -1, 2.5, 1e300, 10**400, float("nan"), "", "x", "\0", "\ud800", [], {}]
VALUES += [[[]], [0, 0, 0], {"x": 1}]


def damaged_bytes(content, rng):
    for _ in range(rng.choice((1, 1, 2, 4))):
        at, lines = rng.randrange(len(content) + 1), content.splitlines(keepends=True) or [b""]
        numbers, line = list(re.finditer(rb"-?\d+\.?\d*", content)), rng.randrange(len(lines))
        start, end = rng.choice(numbers).span() if numbers else (at, at)
        content = rng.choice(
            [
                content[:at],
                content[:at] + rng.randbytes(1) + content[at + 1 :],
                content[:at] + rng.randbytes(4) + content[at + 4 :],
                content[:at] + rng.choice(MARKS) + content[at:],
                content[:at] + content[at + rng.randint(1, 8) :],
                b"".join(lines[:line] + lines[line + 1 :]),
                b"".join(lines[: line + 1] + lines[line:]),
                *3 * [content[:start] + rng.choice(NUMBERS) + content[end:]],
            ]
        )
    return content


def damaged_value(value, rng):
    """With one part, at any depth, dropped or replaced."""
    if not isinstance(value, (dict, list)) or not value or rng.random() < 0.1:
        return rng.choice(VALUES)
    value = value.copy()
    key = rng.choice(list(value) if isinstance(value, dict) else range(len(value)))
    if rng.random() < 0.1:
        del value[key]
    else:
        value[key] = damaged_value(value[key], rng)
    return value


def damaged(name, content, rng):
    if name.endswith(".json") and rng.random() < 0.8:
        return json.dumps(damaged_value(json.loads(content), rng)).encode()
    if name.endswith(".gz") and rng.random() < 0.8:
        return gzip.compress(damaged_bytes(gzip.decompress(content), rng))
    return damaged_bytes(content, rng)


def sound_mesh(path):
    mesh = read_mesh(path)
    assert np.isfinite(mesh.vertices[mesh.triangles]).all()


def sound_labels(path):
    assert np.isfinite(np.linalg.inv(sp.read_anatomy(path).grid.ijk_to_ras)).all()


def sound_points(path):
    points = sp.read_points(path)
    assert points.shape[1] == 3
    assert np.isfinite(points).all()


def sound_case(path):
    case = sp.read_case(path)
    types_given(case, case.order())


def images(folder):
    image = SimpleITK.GetImageFromArray(np.arange(24, dtype=np.uint8).reshape(2, 3, 4) % 3)
    for name in ("raw.nrrd", "zip.nrrd", "raw.mha", "zip.mha", "raw.nii"):
        SimpleITK.WriteImage(image, str(folder / name), name.startswith("zip"))
        yield name, sound_labels
    nibabel.save(nibabel.Nifti2Image(np.ones((2, 3, 4), np.int16), np.eye(4)), folder / "2.nii.gz")
    yield "2.nii.gz", sound_labels
    anatomy = sp.read_anatomy(folder / "raw.nrrd")
    allowed = [
        replace(each, allowance=Allowance(0.5, 0.25, 9)) for each in anatomy.structures.values()
    ]
    sp.write_segmentation(sp.Anatomy.of(allowed, anatomy.grid), folder / "a.seg.nrrd")
    yield "a.seg.nrrd", sound_labels


def meshes(folder):
    for name in ("a.stl", "a.ply", "a.obj", "a.vtp"):
        sp.write_mesh(box_mesh((0, 0, 0), (1, 2, 3)), folder / name)
        yield name, sound_mesh
    reader = vtkXMLPolyDataReader()
    reader.SetFileName(str(folder / "a.vtp"))
    for option in ("EncodeAppendedDataOff", "SetCompressorTypeToNone", "SetDataModeToAscii"):
        writer = vtkXMLPolyDataWriter()
        writer.SetInputConnection(reader.GetOutputPort())
        getattr(writer, option)()
        writer.SetFileName(str(folder / f"{option}.vtp"))
        writer.Write()
        yield f"{option}.vtp", sound_mesh
    corners = "0 0 0\n1 0 0\n1 1 0\n0 1 0\n"
    (folder / "text.ply").write_text(
        "ply\nformat ascii 1.0\nelement vertex 4\n"
        + "".join(f"property float {axis}\n" for axis in "xyz")
        + "element face 1\nproperty list uchar int vertex_indices\nend_header\n"
        + f"{corners}4 0 1 2 3\n"
    )
    vertices = "".join(f"vertex {corner}\n" for corner in corners.splitlines()[:3])
    (folder / "text.stl").write_text(
        f"solid SPACE=RAS;SCALE=2\nfacet\nouter loop\n{vertices}endloop\nendfacet\nendsolid\n"
    )
    yield from (("text.ply", sound_mesh), ("text.stl", sound_mesh))


def texts(folder):
    line = {"type": "Line", "coordinateSystem": "LPS", "coordinateUnits": "mm"}
    line["controlPoints"] = [{"position": [1, 2.5, 3]}, {"position": [4, 5, 6]}]
    (folder / "ct.nrrd").touch()
    case = write(folder / "case.json", planning_steps()).read_text()
    for name, text, read in [
        ("case.json", case, sound_case),
        ("points.csv", 'label,r,a,s\n"a, b",1.5,-2,3\nc,4,5,6e1\n', sound_points),
        ("a.fcsv", "# CoordinateSystem = 0\n# columns = id,x,y,z\n1,1.5,2,3\n", sound_points),
        ("a.mrk.json", json.dumps({"markups": [line]}), sound_points),
        ("names.csv", "value;name;r;g;b\n1;nerve;255;0;0\n2;bone;1;2;3\n", read_names),
        ("names.ctbl", "# colours\n1 nerve 255 0 51 255\n20 bone 1 2 3 4\n", read_names),
        ("names.json", '{"labels": {"nerve": 1, "ossicles": [2, 3], "4": "bone"}}', read_names),
        ("records.json", '[{"value": 1, "name": "nerve"}, {"value": 0, "name": "x"}]', read_names),
        ("cases.csv", "scan,labels,person,split\nct.nrrd,ct.nrrd,7,train\n", read_cases),
        ("procedure.json", (FOLDER / "cochlea.json").read_text(), sp.read_procedure),
        (
            "model.json",
            (model_folder("segmentation", "thorax") / "model.json").read_text(),
            read_description,
        ),
    ]:
        (folder / name).write_text(text)
        yield name, read


def plans(folder):
    sp.write_segmentation(room(nerve=block(3, 5, 2, 6)), folder / "room.seg.nrrd")
    fields = {
        "format": "surgical-planning/problem",
        "version": 1,
        "anatomy": {"labels": "room.seg.nrrd"},
        "instrument": {"radius": 0.5, "max_curvature": 0.1},
        "avoid": {"nerve": 0.5},
        "keep_out": [{"name": "screw", "points": [[4, -6, 0]], "radius": 1}],
        "start": {"poses": {"file": "start.csv", "space": "RAS", "direction": [1, 0, 0]}},
        "goal": {"poses": [{"position": [6, 0.2, 0]}], "position_tolerance": 0.1},
    }
    (folder / "start.csv").write_text("2,0,0")
    (folder / "problem.json").write_text(json.dumps(fields))
    problem = sp.read_problem(folder / "problem.json")
    yield "problem.json", sp.read_problem

    def followed(path):
        for trajectory in sp.read_plan(path, problem).trajectories:
            assert np.isfinite(trajectory.curve.points()).all()
            assert np.isfinite([trajectory.length, *trajectory.clearance.values()]).all()

    for motion in ("spline", "arcs"):
        posed = problem.replace(instrument=problem.instrument.replace(motion=motion))
        for use, read in (("check", lambda path: sp.check_file(problem, path)), ("read", followed)):
            sp.write_plan(sp.plan(posed, first_only=True), folder / f"{use}-{motion}.json")
            yield f"{use}-{motion}.json", read


KINDS = [images, meshes, texts, plans]


def faults(kind, folder, rounds, seed=0):
    """For each way in which a reader failed, one file that made it fail."""
    found = {}
    for name, read in list(kind(folder)):
        path, rng = folder / name, Random(f"{seed} {name}")
        whole = path.read_bytes()
        read(path)
        for _ in range(rounds):
            path.write_bytes(content := damaged(name, whole, rng))
            try:
                with warnings.catch_warnings():
                    warnings.simplefilter("error", RuntimeWarning)
                    read(path)
            except sp.InputError:
                pass
            except Exception as error:
                found.setdefault(f"{name}: {error!r:.150}", content)
        path.write_bytes(whole)
    return found


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=1000, help="for each file")
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    kept, count = Path(tempfile.mkdtemp(prefix="fuzzing-")), 0
    print(f"The files are in {kept}. If a library ends the process, the last one written did it.")
    for kind in KINDS:
        for fault, content in faults(kind, kept, options.rounds, options.seed).items():
            (kept / f"fault-{(count := count + 1)}").write_bytes(content)
            print(f"fault-{count}: {fault}", flush=True)
    sys.exit(count > 0)
