"""Saving a plan as a folder of files."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from pathlib import Path

from surgical_planning.errors import InputError
from surgical_planning.planning.plan_file import write_plan
from surgical_planning.planning.result import Plan
from surgical_planning.report.cautions import cautions
from surgical_planning.report.csv_files import write_commands, write_points
from surgical_planning.report.folder import PLAN, REPORT, clear, refuse_to_harm
from surgical_planning.report.profile import clearance_profiles
from surgical_planning.report.slicer_files import write_curve, write_tube


def save(
    plan: Plan,
    folder: str | os.PathLike[str],
    *,
    report: bool = True,
    keep: Iterable[str | os.PathLike[str]] = (),
) -> list[Path]:
    """Write a plan's files in place of any earlier plan's, and return them, `plan.json` last.

    If that would replace or remove a file of the anatomy or one in `keep`, it raises `InputError`
    and changes nothing. After any later failure the folder holds no plan at all.
    """
    folder = Path(folder)
    kept = [keep] if isinstance(keep, (str, os.PathLike)) else keep
    writers = {folder / name: write for name, write in _writers(plan, report).items()}
    try:
        refuse_to_harm(folder, writers, plan.problem.anatomy, map(Path, kept))
        _write_all_or_none(folder, writers)
    except OSError as error:
        raise InputError(f"{folder}: the plan cannot be saved: {error.strerror}.") from error
    return list(writers)


def _writers(plan: Plan, report: bool) -> dict[str, Callable[[Path], None]]:
    problem, profiles = plan.problem, clearance_profiles(plan)
    writers: dict[str, Callable[[Path], None]] = {}
    for number, (trajectory, profile) in enumerate(
        zip(plan.trajectories, profiles, strict=True), 1
    ):
        stem, said = f"trajectory_{number}", cautions(problem, trajectory)
        writers[f"{stem}.mrk.json"] = partial(write_curve, problem, trajectory)
        writers[f"{stem}.stl"] = partial(write_tube, problem, trajectory)
        writers[f"{stem}.csv"] = partial(write_points, profile, said)
        if trajectory.curve.pieces.arcs:
            writers[f"{stem}_commands.csv"] = partial(write_commands, trajectory.curve, said)
    if report:
        from surgical_planning.report.page import write_report  # Jinja is slow to load

        writers[REPORT] = partial(write_report, plan, profiles)
    return writers | {PLAN: partial(write_plan, plan)}


def _write_all_or_none(folder: Path, writers: dict[Path, Callable[[Path], None]]) -> None:
    clear(folder)
    try:
        for path, write in writers.items():
            write(path)
    except BaseException:
        with suppress(OSError):
            clear(folder)
        raise
