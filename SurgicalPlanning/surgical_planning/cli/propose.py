"""`surgplan propose`."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated, Any

import typer

import surgical_planning as sp
from surgical_planning.cli.terminal import notes_on
from surgical_planning.errors import InputError
from surgical_planning.files import is_among

POINTS = "R,A,S, or a markup file with one point or a polygon"


def propose(
    anatomy: Annotated[
        Path | None, typer.Argument(help="A label map, or a folder of masks or meshes.")
    ] = None,
    procedure: Annotated[
        str | None, typer.Option(help="A preset's name, or a procedure file.")
    ] = None,
    out: Annotated[Path | None, typer.Option(help="The problem file to write.")] = None,
    side: Annotated[
        str | None, typer.Option(help="left or right: the ear, or the pulmonary artery.")
    ] = None,
    target: Annotated[str | None, typer.Option(help=f"A segment, {POINTS}.")] = None,
    entry: Annotated[str | None, typer.Option(help=f"{POINTS}.")] = None,
    entry_anchor: Annotated[
        str | None, typer.Option(help="The point towards which the instrument leaves the entry.")
    ] = None,
    target_anchor: Annotated[
        str | None, typer.Option(help="The point from which the instrument reaches the target.")
    ] = None,
    waive: Annotated[
        list[str] | None, typer.Option(help="A risk structure to plan without. Repeatable.")
    ] = None,
    name: Annotated[
        list[str] | None, typer.Option(help="ROLE=SEGMENT, for an unusual name. Repeatable.")
    ] = None,
    radius: Annotated[
        float | None, typer.Option(help="The instrument's radius in mm, if not the preset's.")
    ] = None,
    label_names: Annotated[
        Path | None, typer.Option(help="A table that names the values of a plain label map.")
    ] = None,
    checked: Annotated[
        bool, typer.Option("--checked", help="You checked the labels: allow no voxel for error.")
    ] = False,
    registration: Annotated[float, typer.Option(help="Your registration's error, in mm.")] = 0.0,
    tracking: Annotated[float, typer.Option(help="Your tracking's error, in mm.")] = 0.0,
    list_presets: Annotated[bool, typer.Option("--list", help="List the presets.")] = False,
    copy: Annotated[str | None, typer.Option(help="Copy this preset to --out, to edit it.")] = None,
) -> None:
    """Write a problem whose start and goal are found from the anatomy."""
    if list_presets:
        for preset, description in sp.list_procedures().items():
            print(f"{preset:23} {description}")
        return
    if copy and out:
        sp.copy_procedure(copy, out)
        print(f"Wrote {out}. Edit it, and give it as --procedure.")
        return
    if not (anatomy and procedure and out) or copy:
        raise InputError(
            "Give ANATOMY --procedure NAME --out FILE, or --list, or --copy NAME --out FILE."
        )
    preset = sp.read_procedure(procedure)
    if is_among(out, [procedure]):
        raise InputError(f"{out}: this is the procedure file. Choose another name.")
    if is_among(out, filter(None, (target, entry, entry_anchor, target_anchor))):
        raise InputError(f"{out}: this is a file of points that you gave. Choose another name.")
    problem = sp.propose(
        sp.read_anatomy({"labels": anatomy, "names": label_names} if label_names else anatomy),
        preset,
        side=side,
        target=_points(target, or_a_name=True),
        entry=_points(entry),
        entry_anchor=_points(entry_anchor),
        target_anchor=_points(target_anchor),
        waive=[role for roles in waive or () for role in roles.split(",")],
        radius=radius,
        names=_names(name or []),
        checked=checked,
        registration=registration,
        tracking=tracking,
    )
    sp.write_problem(problem, out)
    for note in notes_on(problem):
        print(f"- {note}")
    print(f"Wrote {out}.")


def _points(text: str | None, or_a_name: bool = False) -> Any:
    if text is None:
        return None
    try:
        numbers = [float(part) for part in text.replace(",", " ").split()]
    except ValueError:
        return text if or_a_name and not Path(text).suffix else sp.read_points(text)
    return numbers


def _names(pairs: list[str]) -> dict[str, list[str]]:
    names: dict[str, list[str]] = {}
    for pair in pairs:
        role, equals, segment = pair.partition("=")
        if not equals:
            raise InputError(f"--name takes ROLE=SEGMENT, not '{pair}'.")
        names.setdefault(role, []).append(segment)
    return names
