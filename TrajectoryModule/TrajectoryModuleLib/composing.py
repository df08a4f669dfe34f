"""A proposal with the user's changes, as the fields of a problem file."""

from __future__ import annotations

from typing import Any

from surgical_planning.arrays import Floats
from surgical_planning.errors import InputError
from TrajectoryModuleLib.settings import Settings

Fields = dict[str, Any]
ENDS = ("start", "goal")
_CHANGES = {"avoid": "is avoided", "inside": "is stayed inside", "ignore": "is NOT avoided"}


def rows(base: Fields, settings: Settings) -> list[Fields]:
    """Each structure with the use and the margin that are in force."""
    return [
        row
        | {
            "use": settings.uses.get(row["name"], row["use"]),
            "margin": settings.margins.get(row["name"], row["margin"]),
        }
        for row in base["rows"]
    ]


def instrument(base: Fields, settings: Settings) -> Fields:
    fields = base["fields"]["instrument"] | settings.instrument
    return fields | {"max_length": fields.get("max_length") or None}


def end(base: Fields, settings: Settings, which: str, own_pose: Fields | None) -> Fields:
    fields = {"poses": []} | base["fields"][which] | getattr(settings, which)
    return fields | {"poses": [own_pose]} if own_pose else fields


def problem(base: Fields, settings: Settings, ends: dict[str, Fields], openings: Floats) -> Fields:
    if base["failure"]:
        raise InputError(base["failure"])
    if lacking := [which for which in ENDS if not ends[which]["poses"]]:
        raise InputError(f"Choose a procedure, or place the {' and the '.join(lacking)}.")
    names = {row["name"] for row in base["rows"]}
    if gone := sorted({*settings.uses, *settings.margins, *settings.allowances} - names):
        raise InputError(
            f"Something was set for '{gone[0]}', which the anatomy does not have. Restore "
            "that name, or reset the table."
        )
    fields = base["fields"] | ends | {"instrument": instrument(base, settings)}
    return fields | _obstacles(base, settings, openings) | {"allowance": allowance(base, settings)}


def allowance(base: Fields, settings: Settings) -> Fields:
    stated = base["fields"].get("allowance", {})
    errors = {key: getattr(settings, key) for key in ("registration", "tracking")}
    own, table = dict(settings.allowances), rows(base, settings)
    inside = [row for row in table if row["use"] == "inside"]
    if any(row["name"] in own for row in inside):  # one wall stands for them all
        own["wall"] = max(own.get(row["name"], row["allowances"]["inside"]["mm"]) for row in inside)
    chosen = {key: value for key, value in errors.items() if value is not None}
    return stated | chosen | {"structures": stated.get("structures", {}) | own}


def _obstacles(base: Fields, settings: Settings, openings: Floats) -> Fields:
    fields, table = base["fields"], rows(base, settings)
    avoid, lumen = dict(fields.get("avoid", {})), dict(fields.get("stay_inside") or {})
    notes = list(fields.get("notes", ()))
    for before, row in zip(base["rows"], table, strict=True):
        if row == before:
            continue
        if row["use"] != before["use"]:
            avoid.pop(row["name"], None)
        if row["use"] == "avoid" or row["name"] in avoid:  # the walls of a pool are both
            avoid[row["name"]] = row["margin"]
        margin = "" if row["use"] == "ignore" else f", by {row['margin']:g} mm"
        notes.append(f"Changed by the user: {row['name']} {_CHANGES[row['use']]}{margin}.")
    if inside := [row for row in table if row["use"] == "inside"]:
        placed = [{"position": at, "radius": settings.opening_radius} for at in openings.tolist()]
        lumen |= {
            "structures": [row["name"] for row in inside],
            "margin": max(row["margin"] for row in inside),
            "openings": [*lumen.get("openings", ()), *placed],
        }
        if settings.close_ends is not None:
            lumen["close_ends"] = settings.close_ends
    return {
        "avoid": avoid,
        "stay_inside": lumen if inside else None,
        "keep_out": [_with_its_margin(each, settings) for each in fields.get("keep_out", ())],
        "notes": notes,
    }


def _with_its_margin(region: Fields, settings: Settings) -> Fields:
    """Where a nerve is taken to run on beyond its label, it keeps the nerve's margin."""
    return region | {"margin": settings.margins.get(region.get("continues", ""), region["margin"])}
