import json

import numpy as np
import pytest

from surgical_planning.anatomy.point_files import read_markup, read_points
from surgical_planning.errors import InputError

RAS = [[61.125, -9.5, 1202.5], [38.0, 8.25, 1198.0]]
FCSV = "# CoordinateSystem = {}\n# columns = id,x,y,z,ow,ox,oy,oz,vis,sel,lock,label,desc,node\n"


def save(folder, text, name="points.csv"):
    (folder / name).write_bytes(text.encode())
    return folder / name


def save_markup(folder, positions, **fields):
    points = [{"position": position} for position in positions]
    points.insert(1, {"position": [0, 0, 0], "positionStatus": "undefined"})
    markup = {"type": "Line", "coordinateSystem": "LPS", "controlPoints": points} | fields
    return save(folder, json.dumps({"markups": [markup]}), "line.mrk.json")


@pytest.mark.parametrize("name", ["points_ras.fcsv", "points_lps.fcsv", "curve.mrk.json"])
def test_real_slicer_files_give_the_expected_points(shared, name):
    samples = shared / "data/format_samples"
    expected = json.loads((samples / "expected.json").read_text())[name]
    markup = read_markup(samples / name)
    assert markup.points.shape == (expected["points"], 3)
    np.testing.assert_allclose(markup.points[0] * [-1, -1, 1], expected["first_lps_mm"])
    assert markup.kind == ("Curve" if name == "curve.mrk.json" else "Fiducial")


@pytest.mark.parametrize(
    "text",
    [
        "r,a,s\n61.125,-9.5,1202.5\n38,8.25,1198\n",
        "label,l,p,s,defined\n#1,-61.125,9.5,1202.5,1\nb,0,0,0,0\n# 2,-38,-8.25,1198,1\n",
        "\ufeffMy path\r\n\r\nS;A;R;\r\n1.202,5;−9,5;61,125;\r\n;;;\r\n1\xa0198;8,25;38;\r\n",
        "s\tX_RAS (mm)\tY_RAS (mm)\tZ_RAS (mm)\n0\t61.125\t-9.5\t1,202.5\n1\t38\t8.25\t1198\n",
        'r,a,s\n"61,125","-9,5","1202,5"\n# goal\n38,"8,25",1198\n',
        "# lps_x lps_y lps_z\n-6.1125e1  9.5  1202.5\n-38  -8.25  1198\n",
        "R [cm],A [cm],S [cm]\n6.1125,-.95,120.25\n3.8,.825,119.8\n",
        "r,a,s\ncm,cm,cm\n6.1125,-.95,120.25\n3.8,.825,119.8\n",
    ],
)
def test_tables_as_people_save_them_give_the_same_points(tmp_path, text):
    np.testing.assert_allclose(read_points(save(tmp_path, text)), RAS)


@pytest.mark.parametrize("header", ["x;y;z\n", ""])
def test_bare_coordinates_need_a_space(tmp_path, header):
    path = save(tmp_path, header + "-61,125;9,5;1202,5\n-38;-8,25;1198\n")
    with pytest.raises(InputError, match="RAS or LPS"):
        read_points(path)
    assert read_points(path, "lps").tolist() == RAS


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("l,p,s\n1,2,3\n", "says that it is in LPS, but RAS was given"),
        ("r,a,s\n1,2,3\n4,5\n", "line 3: a coordinate must be a number"),
        ("r,a,s\n#DIV/0!,2,3\n4,5,6\n", "line 2: a coordinate must be a number"),
        ("r,a,s\n1,2,nan\n", "not 'nan'"),
        ("r,a,s\n1,5,2,5,3,5\n", "line 2 has 6 cells"),
        ("r;a;s\n1;2;1,234\n", "which mark is the decimal one"),
        ("r;a;s\n1.5;2,5;3\n", "which mark is the decimal one"),
        ("label,r,a,s\na,1,2,3\nTotal,1,2,3\n", "line 3 is a total"),
        ("r,a,s,r\n1,2,3,4\n", "two columns"),
        ("r,a,s\n", "no points"),
        ("r (in),a (in),s (in)\n1,2,3\n", "no points found"),
    ],
)
def test_a_faulty_table_is_explained(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read_points(save(tmp_path, text), "RAS")


def test_a_markup_is_converted_and_loses_its_unplaced_points(tmp_path):
    in_lps_microns = (np.array(RAS) * [-1000, -1000, 1000]).tolist()
    markup = read_markup(save_markup(tmp_path, in_lps_microns, coordinateUnits="um"))
    np.testing.assert_allclose(markup.points, RAS)
    assert markup.kind == "Line"
    assert read_points(save_markup(tmp_path, RAS, coordinateSystem="RAS")).tolist() == RAS


@pytest.mark.parametrize(
    ("positions", "fields", "message"),
    [
        (RAS, {"type": "Plane"}, "not 'Plane'"),
        (RAS, {"coordinateUnits": "inch"}, "not 'inch'"),
        ([[1, 2]], {}, "controlPoints.0: the position must be three numbers"),
        ([[1, 2, float("nan")]], {}, "not finite"),
    ],
)
def test_a_faulty_markup_is_explained(tmp_path, positions, fields, message):
    with pytest.raises(InputError, match=message):
        read_markup(save_markup(tmp_path, positions, **fields))


def test_an_fcsv_must_be_whole_and_in_a_patient_frame(tmp_path):
    row = "1,1.5,2,3,0,0,0,1,1,1,0,F-1,,\n"
    assert read_points(save(tmp_path, FCSV.format(1) + row, "a.fcsv")).tolist() == [[-1.5, -2, 3]]
    with pytest.raises(InputError, match="line 4 is cut off"):
        read_points(save(tmp_path, FCSV.format(1) + row + "2,4,5,6", "a.fcsv"))
    with pytest.raises(InputError, match="RAS or LPS, not 'IJK'"):
        read_points(save(tmp_path, FCSV.format("IJK") + row, "a.fcsv"))


@pytest.mark.parametrize("said", [None, ""])
def test_a_markup_that_does_not_say_its_space_needs_one(tmp_path, said):
    path = save_markup(tmp_path, RAS, coordinateSystem=said)
    with pytest.raises(InputError, match="RAS or LPS"):
        read_points(path)
    assert read_points(path, "RAS").tolist() == RAS


@pytest.mark.parametrize("separator", ",;\t")
def test_an_fcsv_that_a_spreadsheet_saved_is_read_but_not_its_total(tmp_path, separator):
    text = FCSV.format("RAS,,,") + "1,1.5,2,3,0,0,0,1,1,1,0,mean,,\n"
    path = save(tmp_path, text.replace(",", separator), "a.fcsv")
    assert read_points(path).tolist() == [[1.5, 2, 3]]
    text += "Total,1.5,2,3,0,0,0,1,1,1,0,,,\n"
    with pytest.raises(InputError, match="line 4 is a total"):
        read_points(save(tmp_path, text.replace(",", separator), "a.fcsv"))
