import cv2
import numpy as np
import pytest

import surgical_planning as sp
from surgical_planning.toolpose.video import extent


@pytest.mark.parametrize("suffix", [".mp4", ".MKV", ".mov", ".avi"])
def test_a_video_keeps_its_frames_colours_and_rate(tmp_path, suffix):
    colours = [(200, 30, 30), (30, 200, 30), (30, 30, 200)] * 2
    path = tmp_path / f"ü 1:2{suffix}"
    sp.write_video(path, (np.full((47, 64, 3), c, np.uint8) for c in colours), 30000 / 1001)
    frames = np.array(list(sp.read_frames(path)))
    assert frames.shape == (6, 48, 64, 3)
    assert np.abs(frames[:, 20, 20] - np.array(colours)).max() < 6
    assert extent(path).rate == pytest.approx(29.97, abs=0.01)


def test_a_folder_is_read_in_the_order_of_its_numbers_as_rgb(tmp_path):
    for number in (10, 2, 1):
        cv2.imwrite(str(tmp_path / f"f{number}.PNG"), np.full((4, 4, 3), (0, 0, number), np.uint8))
    cv2.imwrite(str(tmp_path / "f11.png"), np.full((4, 4), 11 * 257, np.uint16))
    (tmp_path / "._f1.png").write_text("left by macOS")
    (tmp_path / "notes.txt").write_text("")
    assert [frame[0, 0, 0] for frame in sp.read_frames(tmp_path)] == [1, 2, 10, 11]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.mp4", None, "No such file"),
        ("a.mp4", b"", "not a video"),
        ("a.avi", b"words" * 99, "not a video"),
        ("a.png", b"", "not an image"),
        ("a.jpg", b"words", "not an image"),
        ("", None, "no images"),
    ],
)
def test_a_bad_source_is_named_with_its_cause(tmp_path, name, content, cause):
    if content is not None:
        (tmp_path / name).write_bytes(content)
    with pytest.raises(sp.InputError, match=f"{name}: .*{cause}"):
        list(sp.read_frames(tmp_path / name))
