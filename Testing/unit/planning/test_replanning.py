import math

import numpy as np
import pytest

import surgical_planning as sp
from support import across_the_room, block, brute_distance, end, room, wall_with_slit
from surgical_planning.evaluation.comparison import disturbed_poses

SLIT = room(wall_=wall_with_slit(1, 5))


@pytest.fixture(scope="module")
def a_plan():
    needle = {"motion": "arcs", "max_length": 45, "max_turn_deg": 120}
    goal = end((38, 0, 0), None, position_tolerance=1)
    return sp.plan(across_the_room(SLIT, goal=goal, instrument=needle), time_limit=600)


def test_a_new_path_starts_at_each_disturbed_pose_and_keeps_the_margins(a_plan):
    for pose in disturbed_poses(a_plan.best, 12, seed=0):
        again = sp.replan(a_plan, pose.position, pose.direction).best
        assert np.allclose(np.ravel(again.curve.at(0)), [*pose.position, *pose.direction])
        assert math.dist(again.points[-1], (38, 0, 0)) <= 1
        assert brute_distance(SLIT, "wall_", again.points).min() >= 1.0


def test_what_has_been_driven_counts_against_the_limits(a_plan):
    (position,), (direction,) = a_plan.best.curve.at(20)
    remaining = sp.replan(a_plan, position, direction).problem.instrument
    assert remaining.max_length == pytest.approx(25, abs=0.2)
    assert 120 - a_plan.best.turn_deg < remaining.max_turn_deg < 115


def test_a_pose_with_no_way_on_gets_no_path(a_plan):
    assert sp.replan(a_plan, (17, -4, 0), (1, 0, 0)).status == "not_found"
    assert sp.replan(a_plan, (18.5, -4, 0), (1, 0, 0)).status == "blocked"
    assert sp.replan(a_plan, (18, 40, 0), (1, 0, 0)).status == "blocked"


def test_the_contact_zone_does_not_travel_with_the_instrument():
    anatomy = room(airway=lambda x, y, z: block(0, 4)(x, y, z) | block(11, 13, 3)(x, y, z))
    start = end((2, 0, 0), contact={"structures": ["airway"], "within": 5})
    plan = sp.plan(across_the_room(anatomy, start=start), time_limit=600)
    assert sp.replan(plan, (3, 0, 0), (1, 0, 0)).status == "found"
    assert sp.replan(plan, (12, 3, 0), (1, 0, 0)).status == "blocked"


def test_a_pose_at_or_past_the_goal_is_answered(a_plan):
    for x in (38, 39.5):
        again = sp.replan(a_plan, (x, 0, 0), (1, 0, 0))
        assert all(math.dist(t.points[-1], (38, 0, 0)) <= 1 for t in again.trajectories)
        assert again.trajectories or again.diagnosis
