import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import surgical_planning as sp
from surgical_planning.toolpose.detection import Detection, Joint

cv2 = pytest.importorskip("cv2")

CAMERA = sp.Camera(
    size=(640, 480),
    focal=(700, 710),
    centre=(330, 250),
    distortion=(-0.25, 0.08, 0.002, -0.001, 0.01),
)
SHAPES = {
    "solid": [(0, 0, -10), (0, 0, -40), (12, 0, -25), (-8, 10, -30), (-5, -11, -20)],
    "flat": [(0, 0, 0), (8, 0, -15), (-8, 0, -15), (0, 0, -30)],
    "line": [(0, 0, 0), (0, 0, -20), (0, 0, -40), (0, 0, -60)],
}


def tool_of(points, pixel_error=0.3, **limits):
    joints = {f"j{n}": point for n, point in enumerate(points)}
    return sp.Tool(joints=joints, pixel_error=pixel_error, **limits)


def pixels_of(points, turn, shift, camera=CAMERA):
    """By OpenCV, which shares no code with the package's camera."""
    (fx, fy), (cx, cy) = camera.focal, camera.centre
    matrix = np.array([[fx, 0, cx], [0, fy, cy], [0, 0, 1]])
    arguments = map(np.float64, (points, turn, shift, matrix, camera.distortion))
    return cv2.projectPoints(*arguments)[0].reshape(-1, 2)


def seen(pixels, hidden=()):
    joints = (Joint(f"j{n}", x, y, 1.0, n not in hidden) for n, (x, y) in enumerate(pixels))
    return Detection("tool", 1.0, True, tuple(joints))


def test_the_lens_bends_as_opencvs_does_and_can_be_undone():
    points = np.random.default_rng(0).uniform((-50, -40, 100), (50, 40, 200), (50, 3))
    pixels = pixels_of(points, (0, 0, 0), (0, 0, 0))
    assert CAMERA.project(points) == pytest.approx(pixels)
    assert CAMERA.rays(pixels) == pytest.approx(points[:, :2] / points[:, 2:], abs=1e-6)
    assert np.isnan(CAMERA.replace(reach=0.3).rays(np.array([0.0, 0.0]))).all()


@pytest.mark.parametrize("shape", SHAPES)
def test_whatever_is_called_determined_lies_within_its_uncertainty(shape):
    rng, tool, ratios = np.random.default_rng(1), tool_of(SHAPES[shape], max_error=3.0), []
    for _ in range(120):
        turn, shift = Rotation.random(random_state=rng), rng.uniform((-15, -15, 90), (15, 15, 200))
        pixels = pixels_of(SHAPES[shape], turn.as_rotvec(), shift)
        pose = sp.estimate_pose(seen(pixels + rng.normal(0, 0.3, pixels.shape)), tool, CAMERA)
        if pose.matrix is not None:
            angle = np.degrees(np.arccos(pose.matrix[:3, 2] @ turn.apply((0, 0, 1))))
            ratios.append(
                [np.linalg.norm(pose.matrix[:3, 3] - shift) / pose.error, angle / pose.error_deg]
            )
            assert (pose.roll_error_deg > 90) == (shape == "line")
    assert len(ratios) > 60
    assert np.mean(np.array(ratios) <= 2) > 0.94
    assert np.sqrt(np.mean(np.square(ratios), axis=0)) == pytest.approx((1, 1), abs=0.3)


def test_exact_joints_give_the_exact_pose_from_any_side():
    rng = np.random.default_rng(2)
    for turn in Rotation.random(30, random_state=rng):
        pixels = pixels_of(SHAPES["solid"], turn.as_rotvec(), (5, -8, 120))
        pose = sp.estimate_pose(seen(pixels), tool_of(SHAPES["solid"]), CAMERA)
        expected = np.column_stack([turn.as_matrix(), (5, -8, 120)])
        assert pose.matrix[:3] == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize(
    ("shape", "turn", "depth", "focal", "cause"),
    [
        ("flat", (0.9, 0, 0), 2000, 40000, "another pose fits as well"),  # tilted to or fro
        ("line", (0, 1.2, 0), 1500, 3000, "too weak"),
        ("solid", (0, 1.2, 0), 900, 700, "too weak"),
    ],
)
def test_a_view_that_leaves_the_pose_open_says_so_although_it_fits_exactly(
    shape, turn, depth, focal, cause
):
    camera = sp.Camera(size=(640, 480), focal=(focal, focal), centre=(320, 240))
    pixels = pixels_of(SHAPES[shape], turn, (0, 0, depth), camera)
    pose = sp.estimate_pose(seen(pixels), tool_of(SHAPES[shape], 1.0, max_error=30.0), camera)
    assert pose.matrix is None
    assert pose.residual < 0.05
    assert "not determined" in pose.reason
    assert cause in pose.reason


def test_too_few_joints_wrong_ones_and_an_absent_tool_give_no_pose():
    tool, pixels = tool_of(SHAPES["solid"]), pixels_of(SHAPES["solid"], (0, 1, 0), (0, 0, 120))
    for detection, cause in (
        (seen(pixels, hidden=(0, 1)), "only 3 of its joints"),
        (seen(pixels, hidden=range(5)), "only 0 of its joints"),
        (seen(pixels[[0, 1, 3, 2, 4]]), "miss its shape"),
        (seen(pixels[[0] * 5]), "one spot"),
        (Detection("tool", 0.0, False, ()), "not in the image"),
    ):
        pose = sp.estimate_pose(detection, tool, CAMERA)
        assert pose.matrix is None
        assert cause in pose.reason


def test_a_line_of_joints_beside_the_tip_does_not_fix_the_tip():
    beside = np.add(SHAPES["line"], (10, 0, 0))
    pixels = pixels_of(beside, (0, 1, 0), (20, 0, 120))
    assert sp.estimate_pose(seen(pixels), tool_of(beside.tolist()), CAMERA).matrix is None
