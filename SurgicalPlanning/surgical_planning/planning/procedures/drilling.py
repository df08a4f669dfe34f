"""The ends of the three ways into the temporal bone: each has its goal, and a gate to pass."""

from __future__ import annotations

import numpy as np
from scipy.spatial import KDTree

from surgical_planning.arrays import Floats
from surgical_planning.errors import InputError
from surgical_planning.planning.procedures.case import PLACE_IT_YOURSELF, Case, Placement, poses
from surgical_planning.planning.procedures.cortex import Cortex
from surgical_planning.planning.procedures.ear import STEP, Ear
from surgical_planning.planning.procedures.label_ends import beyond_label_ends
from surgical_planning.planning.procedures.room import Room
from surgical_planning.planning.procedures.sampling import (
    box_round,
    image_depth,
    lattice,
    norm,
    ras,
    spread_out,
    unit,
)
from surgical_planning.planning.procedures.survey import Routes, Survey

ROUND_WINDOW_RADIUS = 0.6
CANAL_LENGTH, CANAL_LENGTH_BESIDE_DURA = 11.0, 7.0  # from the fundus
ENOUGH_SLACK = 1.5
NEARLY_AS_GOOD = 0.6
MAX_STARTS, STARTS_APART = 24, 1.0


def through_the_facial_recess(case: Case) -> Placement:
    ear = Ear.of(case)
    goals = case.targets
    if goals is None:
        window = ear.round_window()
        near = case.shape("cochlea").surface(STEP / 2, box_round(window, ROUND_WINDOW_RADIUS))
        goals = np.vstack([window, near[norm(near - window) < ROUND_WINDOW_RADIUS]])
        case.notes.append(f"The round window is not labelled. It is estimated at {ras(window)}.")
    return _drilled(ear, goals, _facial_recess(ear, goals.mean(axis=0)))


def through_the_superior_canal(case: Case) -> Placement:
    ear = Ear.of(case)
    return _drilled(ear, _canal_wall(ear), _ball(ear.superior_arch(), 1.0))


def behind_the_labyrinth(case: Case) -> Placement:
    ear = Ear.of(case)
    case.needed("semicircular_canals")
    back = -unit(ear.axes[0] + ear.axes[2])
    depths = ear.labyrinth @ back
    rear = ear.labyrinth[depths > np.quantile(depths, 0.98)].mean(axis=0)
    gate = _ball(rear, 6.0)
    return _drilled(ear, _canal_wall(ear), gate[(gate - rear) @ back > 1.0])


def _ball(centre: Floats, radius: float) -> Floats:
    points = lattice(box_round(centre, radius), 2 * STEP).reshape(-1, 3)
    return points[norm(points - centre) <= radius]


def _facial_recess(ear: Ear, goal: Floats) -> Floats:
    """The middles of rungs from the nerve's mastoid part to the chorda, or else the ear canal."""
    ear.case.needed("facial_nerve")
    ear.case.needed("chorda_tympani", "external_auditory_canal")
    nerve = ear.surface("facial_nerve", reach=15.0)
    lateral, anterior, superior = ((nerve - goal) * ear.mirror).T
    nerve = nerve[(lateral > 2) & (anterior < 0) & (np.abs(superior) < lateral)]
    front = np.vstack(
        [
            ear.surface("chorda_tympani", reach=15.0),
            ear.surface("external_auditory_canal", reach=15.0, step=0.6),
        ]
    )
    if not len(nerve) or not len(front):
        raise InputError(
            "The facial recess was not found: the facial nerve must be labelled behind and "
            f"lateral to the goal, with the chorda or the ear canal before it. {PLACE_IT_YOURSELF}"
        )
    facing = front[KDTree(front).query(nerve)[1]]
    return np.linspace(nerve, facing, 11)[3:8].reshape(-1, 3)


def _canal_wall(ear: Ear) -> Floats:
    """The wall of the internal auditory canal. The drill stops there, short of its nerves."""
    case = ear.case
    if case.targets is not None:
        return case.targets
    canal = case.needed("internal_auditory_canal")
    wall = ear.surface("internal_auditory_canal", reach=18.0, step=0.4)
    merged = set(canal.segments) & set(case.matching.segments("dura"))
    length = CANAL_LENGTH_BESIDE_DURA if merged else CANAL_LENGTH
    wall = wall[norm(wall - canal.nearest(ear.middle)) < length]
    # A surface within the canal is that of a nerve's label, and a stray voxel is no wall.
    wall = wall[KDTree(wall).query_ball_point(wall, 1.2, return_length=True) >= 20]
    wall = wall[image_depth(case.anatomy, wall) > 1]
    if not len(wall):
        raise InputError(f"No internal auditory canal lies by the labyrinth. {PLACE_IT_YOURSELF}")
    return wall


def _drilled(ear: Ear, goals: Floats, gate: Floats) -> Placement:
    case, cortex = ear.case, Cortex(ear)
    goal, via = goals.mean(axis=0), gate.mean(axis=0)
    way = np.vstack([goals, np.linspace(goal, via + 25 * unit(via - goal), 40)])
    keep_out = beyond_label_ends(case, way)
    routes = Survey(ear, cortex, Room(case, keep_out, ENOUGH_SLACK), goals, gate).run()
    if not len(routes.score):
        raise InputError(
            "No route reaches the outer surface of the bone within the image. Label a wider "
            f"field. {PLACE_IT_YOURSELF}"
        )
    if not cortex.bone and case.entries is None:
        case.notes.append(
            "No bone is labelled, so the entry lies at the usual depth of the mastoid's surface, "
            "or at the ear canal's outer end. The way from the true surface to it is not checked."
        )
    starts, headings = _entries(routes, cortex)
    return Placement(
        poses(starts, headings if case.procedure.instrument.curvature_limit else None),
        poses(routes.goals[:1], routes.goal_headings[:1]),
        keep_out,
    )


def _entries(routes: Routes, cortex: Cortex) -> tuple[Floats, Floats]:
    """Those of the good routes that arrive as the best one does."""
    alike = routes.goal_headings @ routes.goal_headings[0] > np.cos(np.radians(20))
    good = np.flatnonzero(alike & (routes.score > routes.score[0] - NEARLY_AS_GOOD))
    kept = good[spread_out(routes.starts[good], STARTS_APART, MAX_STARTS)]
    return routes.starts[kept], routes.start_headings[kept]
