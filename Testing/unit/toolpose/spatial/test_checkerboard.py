import numpy as np
import pytest

import surgical_planning as sp

pytest.importorskip("cv2")

from surgical_planning.toolpose.spatial.filming.boards import CORNERS, board_views
from surgical_planning.toolpose.spatial.filming.stage import LENS


def views(count, **options):
    return list(board_views(count, np.random.default_rng(3), **options))


def test_rendered_boards_give_back_the_lens(tmp_path):
    camera = sp.calibrate_camera([np.zeros((480, 640, 3), np.uint8), *views(8)], CORNERS)
    assert camera.focal == pytest.approx(LENS.focal, rel=0.002)
    points = np.random.default_rng(0).uniform((-0.3, -0.2, 1), (0.3, 0.2, 1), (99, 3))
    assert camera.project(points) == pytest.approx(LENS.project(points), abs=1)
    sp.write_camera(camera, tmp_path / "camera.json")
    assert sp.read_camera(tmp_path / "camera.json") == camera


def test_views_that_do_not_determine_the_lens_are_refused():
    with pytest.raises(sp.InputError, match="do not determine the focal length"):
        sp.calibrate_camera(views(6, tilt_deg=0), CORNERS)
    with pytest.raises(sp.InputError, match="found in 2 different views"):
        sp.calibrate_camera(views(2) * 4, CORNERS)
    with pytest.raises(sp.InputError, match="10x7 inner corners was found in 0"):
        sp.calibrate_camera(views(1), (10, 7))
