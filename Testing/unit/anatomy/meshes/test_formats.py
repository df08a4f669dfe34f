import csv
import struct

import numpy as np
import pytest
from vtkmodules.util.numpy_support import vtk_to_numpy
from vtkmodules.vtkFiltersCore import vtkStripper, vtkTriangleFilter
from vtkmodules.vtkFiltersSources import vtkCubeSource, vtkSphereSource
from vtkmodules.vtkIOGeometry import vtkOBJReader, vtkOBJWriter, vtkSTLReader, vtkSTLWriter
from vtkmodules.vtkIOPLY import vtkPLYReader, vtkPLYWriter
from vtkmodules.vtkIOXML import vtkXMLPolyDataReader, vtkXMLPolyDataWriter

from surgical_planning.anatomy.meshes import polygons
from surgical_planning.anatomy.meshes.formats import read_mesh, write_mesh
from surgical_planning.anatomy.meshes.vtp import read_vtp
from surgical_planning.errors import InputError

BOUNDS = (1, 2, 10, 12, 20, 23)
WRITERS = {
    "text.stl": (vtkSTLWriter, "SetFileTypeToASCII"),
    "binary.stl": (vtkSTLWriter, "SetFileTypeToBinary"),
    "text.ply": (vtkPLYWriter, "SetFileTypeToASCII"),
    "binary.ply": (vtkPLYWriter, "SetFileTypeToBinary"),
    "text.obj": (vtkOBJWriter, "Modified"),
    "text.vtp": (vtkXMLPolyDataWriter, "SetDataModeToAscii"),
    "binary.vtp": (vtkXMLPolyDataWriter, "EncodeAppendedDataOff"),
    "strips.vtp": (vtkXMLPolyDataWriter, "SetDataModeToBinary"),
}


def save_box(folder, name):
    """Six squares that share no vertices, as VTK writes them."""
    box, triangles, strips = vtkCubeSource(), vtkTriangleFilter(), vtkStripper()
    box.SetBounds(BOUNDS)
    triangles.SetInputConnection(box.GetOutputPort())
    strips.SetInputConnection(triangles.GetOutputPort())
    kind, option = WRITERS[name]
    writer = kind()
    getattr(writer, option)()
    writer.SetInputConnection((strips if name == "strips.vtp" else box).GetOutputPort())
    writer.SetFileName(str(folder / name))
    writer.Write()
    return folder / name


def volume(mesh):
    return np.linalg.det(mesh.vertices[mesh.triangles]).sum() / 6


@pytest.mark.parametrize("name", WRITERS)
def test_a_box_is_merged_closed_and_turned_from_lps(tmp_path, name):
    path = save_box(tmp_path, name).rename(tmp_path / f"耳 ö {name}")
    mesh = read_mesh(path)
    assert (len(mesh.vertices), len(mesh.triangles), mesh.closed) == (8, 12, True)
    assert volume(mesh) == pytest.approx(6)
    assert mesh.vertices.min(axis=0).tolist() == [-2, -12, 20]
    assert read_mesh(path, "ras").vertices.min(axis=0).tolist() == [1, 10, 20]


@pytest.mark.parametrize("name", WRITERS)
def test_a_cut_off_mesh_is_refused_quietly(tmp_path, capfd, name):
    path = save_box(tmp_path, name)
    whole = path.read_bytes()
    last = len(whole) - (60 if name in ("text.stl", "text.obj") else 3)
    for length in (*range(0, last, 23), last):
        path.write_bytes(whole[:length])
        with pytest.raises(InputError, match=name):
            read_mesh(path)
    assert capfd.readouterr() == ("", "")


def test_damage_within_a_vtp_is_refused_quietly(tmp_path, capfd):
    path = save_box(tmp_path, "binary.vtp")
    whole = path.read_bytes()
    path.write_bytes(whole[:-120] + whole[-40:])
    with pytest.raises(InputError, match="damaged"):
        read_mesh(path)
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize(
    ("suffix", "kind"),
    [
        ("stl", vtkSTLReader),
        ("ply", vtkPLYReader),
        ("obj", vtkOBJReader),
        ("vtp", vtkXMLPolyDataReader),
    ],
)
def test_a_written_mesh_is_in_lps_and_says_so(tmp_path, suffix, kind):
    path = tmp_path / f"copy.{suffix}"
    write_mesh(read_mesh(save_box(tmp_path, "binary.stl")), path)
    reader = kind()
    reader.SetFileName(str(path))
    reader.Update()
    assert reader.GetOutput().GetBounds() == BOUNDS
    assert volume(read_mesh(path)) == pytest.approx(6)
    with pytest.raises(InputError, match="says that it is in LPS, but RAS was given"):
        read_mesh(path, "RAS")


@pytest.mark.parametrize(
    ("name", "old", "new", "least"),
    [
        ("text.stl", b"solid ", b"solid SPACE=RAS ", [1, 10, 20]),
        ("binary.stl", b"Visualization Toolkit", b"solid SPACE=RAS      ", [1, 10, 20]),
        ("binary.stl", b"Visualization Toolkit", b"SPACE=RAS;SCALE=0.5  ", [2, 20, 40]),
        ("binary.ply", b"comment ", b"comment SPACE=RAS\ncomment ", [1, 10, 20]),
        ("text.obj", b"v ", b"# 3D Slicer output. SPACE=RAS\nv ", [1, 10, 20]),
        (
            "text.vtp",
            b"<PolyData>",
            b'<PolyData><FieldData><Array type="String" Name="SPACE" NumberOfTuples="1" '
            b'format="ascii">82 65 83 0</Array></FieldData>',
            [1, 10, 20],
        ),
    ],
)
def test_slicers_mark_is_honoured(tmp_path, name, old, new, least):
    path = save_box(tmp_path, name)
    path.write_bytes(path.read_bytes().replace(old, new, 1))
    assert read_mesh(path).vertices.min(axis=0).tolist() == least


def test_a_concave_face_is_covered_exactly_and_is_open(tmp_path):
    corners = "v 2 0 0\nv 2 1 0\nv 1 1 0\nv 1 2 0\nv 0 2 0\nv 0 0 0\n"
    (tmp_path / "a.obj").write_text(corners + "f -6 -5 -4 -3 -2 -1\n")
    mesh = read_mesh(tmp_path / "a.obj")
    a, b, c = mesh.vertices[mesh.triangles.T]
    assert np.linalg.norm(np.cross(b - a, c - a), axis=1).sum() / 2 == pytest.approx(3)
    assert not mesh.closed


def test_a_big_endian_ply_may_mix_triangles_and_squares(tmp_path):
    header = (
        b"ply\nformat binary_big_endian 1.0\nelement vertex 5\nproperty float x\n"
        b"property float y\nproperty float z\nelement face 5\n"
        b"property list uint8 int32 vertex_index\nproperty uchar red\nend_header\n"
    )
    vertices = struct.pack(">15f", 0, 0, 0, 1, 0, 0, 1, 1, 0, 0, 1, 0, 0, 0, 3)
    faces = [(0, 1, 4), (1, 2, 4), (3, 2, 1, 0), (2, 3, 4), (3, 0, 4)]
    body = b"".join(struct.pack(f">B{len(face)}iB", len(face), *face, 9) for face in faces)
    (tmp_path / "pyramid.ply").write_bytes(header + vertices + body)
    mesh = read_mesh(tmp_path / "pyramid.ply")
    assert mesh.closed
    assert volume(mesh) == pytest.approx(1)


@pytest.mark.parametrize("name", WRITERS)
def test_too_many_triangles_are_refused(tmp_path, monkeypatch, name):
    monkeypatch.setattr(polygons, "MAX_TRIANGLES", 5)
    with pytest.raises(InputError, match="above the limit"):
        read_mesh(save_box(tmp_path, name))


def test_real_hearts_are_open_or_closed_as_listed(shared):
    hearts = shared / "data/hearts"
    rows = list(csv.DictReader((hearts / "structures.csv").read_text().splitlines()))
    closed = [read_mesh(hearts / row["heart"] / f"{row['name']}.vtp").closed for row in rows]
    assert closed == [row["closed"] == "True" for row in rows]


@pytest.mark.parametrize("compressor", ["None", "ZLib", "LZMA"])
@pytest.mark.parametrize("mode", ["Appended", "Binary"])
@pytest.mark.parametrize(
    "option", ["SetHeaderTypeToUInt64", "SetByteOrderToBigEndian", "SetIdTypeToInt32"]
)
def test_a_vtp_of_two_pieces_and_many_blocks_is_read_as_vtk_wrote_it(
    tmp_path, compressor, mode, option
):
    sphere, writer = vtkSphereSource(), vtkXMLPolyDataWriter()
    writer.SetInputConnection(sphere.GetOutputPort())
    for setting in (f"SetCompressorTypeTo{compressor}", f"SetDataModeTo{mode}", option):
        getattr(writer, setting)()
    writer.SetNumberOfPieces(2)
    writer.SetBlockSize(64)
    writer.SetFileName(str(tmp_path / "a.vtp"))
    writer.Write()
    reader = vtkXMLPolyDataReader()
    reader.SetFileName(str(tmp_path / "a.vtp"))
    reader.Update()
    ours, theirs = read_vtp(tmp_path / "a.vtp"), reader.GetOutput()
    assert np.array_equal(ours.vertices, vtk_to_numpy(theirs.GetPoints().GetData()))
    assert np.array_equal(ours.corners, vtk_to_numpy(theirs.GetPolys().GetConnectivityArray()))


def test_a_ply_whose_list_has_half_a_length_is_refused(tmp_path):
    path = save_box(tmp_path, "text.ply")
    path.write_text(path.read_text().replace("\n4 ", "\n4.5 "))
    with pytest.raises(InputError, match="not a whole number"):
        read_mesh(path)
