import json

import cv2
import numpy as np
import pytest

import surgical_planning as sp
from surgical_planning.toolpose.labels.values import hold_out, with_images

Label = sp.InstrumentLabel
TABLE = """file,probe_present,probe_tip_x,probe_tip_y,probe_base_x,probe_base_y
a.png,1,10.5,20,hidden,hidden
b.png,,,,3,4
c.png,0,,,,
d.png,,,,,
"""


def read(tmp_path, text, name="labels.csv", media=None):
    (tmp_path / name).write_text(text, encoding="utf-8")
    return sp.read_labels(tmp_path / name, media)


@pytest.mark.parametrize(
    "text",
    [
        TABLE,
        "\ufeffMy labels\n\n" + TABLE.replace("\n", "\r\n\r\n"),
        TABLE.replace(",", ";").replace("10.5", "10,5"),
        TABLE.replace(",", "\t").replace("probe_", "Probe ").replace("hidden", "Hidden"),
    ],
)
def test_a_table_tells_placed_hidden_absent_and_unlabelled_apart(tmp_path, text):
    assert {each.source.name: each.instruments for each in read(tmp_path, text)} == {
        "a.png": {"probe": Label(True, {"tip": (10.5, 20), "base": None})},
        "b.png": {"probe": Label(True, {"base": (3, 4)})},
        "c.png": {"probe": Label(False)},
    }


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("10.5", "ten", "line 2: probe_tip must be two numbers"),
        ("10.5", "", "line 2: probe_tip must be two numbers"),
        ("10.5,20", "-1,-1", "Leave it blank"),
        ("a.png,1", "a.png,0", "marked as absent"),
        ("a.png,1", "a.png,2", "must be 1, 0 or blank"),
        ("b.png", "a.png", "labelled 2 times"),
        ("b.png", "b.mp4", "'frame' must be a number"),
        ("probe_tip_y", "depth", "'probe_tip_y' is missing"),
        ("file", "what", "no header"),
    ],
)
def test_a_faulty_table_is_refused_with_the_cause(tmp_path, old, new, cause):
    with pytest.raises(sp.InputError, match=cause):
        read(tmp_path, TABLE.replace(old, new))


def test_written_labels_read_back_and_hold_no_formula(tmp_path):
    tools = {"arm": Label(True, {"tip": (1.25, 2), "base": None}), "arm_2": Label(False)}
    labels = [
        sp.LabelledFrame(tmp_path / "=a,b.mp4", 7, tools, "=1+1", held_out=True),
        sp.LabelledFrame(tmp_path / "in/b.png", 0, {"arm_2": Label(True, {"tip": (3, 4)})}),
    ]
    sp.write_labels(labels, tmp_path / "labels.csv")
    assert sp.read_labels(tmp_path / "labels.csv") == labels
    assert '"./=a,b.mp4",7,\'=1+1' in (tmp_path / "labels.csv").read_text()


def coco(*annotations):
    images = [{"id": n, "file_name": f"{n}.png"} for n in (1, 2, 3)]
    images[2]["neg_category_ids"] = [5]
    categories = [
        {"id": 5, "name": "Left Probe", "keypoints": ["tip", "mid", "base"]},
        {"id": 6, "name": "hook", "keypoints": ["tip"]},
    ]
    return json.dumps({"images": images, "categories": categories, "annotations": annotations})


def test_coco_flags_are_kept_and_an_image_without_annotations_is_no_negative(tmp_path):
    probe = {"image_id": 1, "category_id": 5, "keypoints": [1, 2, 2, 3, 4, 1, 0, 0, 0]}
    assert [each.instruments for each in read(tmp_path, coco(probe), "a.json")] == [
        {"left_probe": Label(True, {"tip": (1, 2), "mid": None}), "hook": Label(False)},
        {"left_probe": Label(False)},
    ]
    for text, cause in [
        (coco(probe, probe), "its own category"),
        (coco(probe | {"keypoints": [1, 2, 2]}), "3 keypoints"),
        ("{}", "'categories' is missing"),
        ("[]", "do not name their video"),
    ]:
        with pytest.raises(sp.InputError, match=cause):
            read(tmp_path, text, "a.json")


def test_rmit_rows_have_y_first_and_minus_one_is_unlabelled(tmp_path):
    for name in ("000007.jpg", "000008.jpg"):
        (tmp_path / name).touch()
    (only,) = read(tmp_path, "000007 1 2 3 4 5 6 7 8 \n000008" + " -1" * 8, "test1.txt")
    assert only.source.name == "000007.jpg"
    assert list(only.instruments["forceps"].joints.values()) == [(2, 1), (4, 3), (6, 5), (8, 7)]


def test_the_original_rmit_files_agree_with_their_table(shared):
    root = shared / "data/rmit"
    table = sp.read_labels(root / "labels.csv", instrument="forceps")
    files = [(root / f"original_labels/test{n}.txt", root / f"seq{n}") for n in (1, 2, 3)]
    original = [each for pair in files for each in sp.read_labels(*pair)]
    assert (len(table), sum(each.held_out for each in table)) == (1155, 578)
    assert [(e.source, e.instruments) for e in original] == [
        (e.source, e.instruments) for e in table
    ]


def test_the_original_endovis_files_agree_with_their_table(shared):
    root = shared / "data/endovis15"
    files = [
        (root / f"labels/test{n}_labels.json", root / f"videos/test{n}.avi") for n in (1, 2, 3)
    ]
    original = [each for pair in files for each in sp.read_labels(*pair)]
    for ours, theirs in zip(original, sp.read_labels(root / "labels.csv"), strict=True):
        assert (ours.source, ours.frame) == (theirs.source, theirs.frame)
        for name, label in theirs.instruments.items():
            assert ours.instruments[name].present == label.present
            for joint, point in label.joints.items():
                assert ours.instruments[name].joints[joint] == pytest.approx(point, abs=0.006)
    flawed = sp.read_labels(root / "labels/test5_labels.json", "test5.avi")
    assert [each.instruments["left_scissors"].present for each in flawed] == [True] * 301


def test_the_end_of_each_video_is_held_out(tmp_path):
    labels = [sp.LabelledFrame(tmp_path / v, n, {}) for n in range(9, -1, -1) for v in ("a", "b")]
    held = [(each.source.name, each.frame) for each in hold_out(labels, 0.2) if each.held_out]
    assert held == [("a", 8), ("a", 9), ("b", 8), ("b", 9)]


def test_labels_meet_their_own_frames_or_are_refused(tmp_path):
    sp.write_video(
        video := tmp_path / "a.mp4", (np.full((32, 32, 3), 40 * n, np.uint8) for n in range(5))
    )
    met = with_images([sp.LabelledFrame(video, number, {}) for number in (3, 1)])
    assert {each.frame: round(image.mean() / 40) for each, image in met} == {1: 1, 3: 3}
    with pytest.raises(sp.InputError, match="no frame 5"):
        list(with_images([sp.LabelledFrame(video, 5, {})]))
    cv2.imwrite(str(tmp_path / "a.png"), np.zeros((8, 8), np.uint8))
    with pytest.raises(sp.InputError, match="outside the 8x8 frame"):
        list(with_images(read(tmp_path, TABLE)))


@pytest.mark.parametrize(
    ("position", "cause"), [("0.25,0.5", "shares of the frame"), ('"1,250",30', "thousands")]
)
def test_positions_that_may_not_be_pixels_are_refused(tmp_path, position, cause):
    with pytest.raises(sp.InputError, match=cause):
        read(tmp_path, f"file,tip_x,tip_y\na.png,{position}\n")


def test_coco_keypoints_that_share_a_name_are_refused(tmp_path):
    kinds = [{"id": 1, "name": "probe", "keypoints": ["tip", "Tip"]}]
    with pytest.raises(sp.InputError, match="repeated"):
        read(tmp_path, json.dumps({"categories": kinds, "images": []}), "labels.json")
