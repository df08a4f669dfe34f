"""How an allowance travels: in the tags of its segment, with its envelope as one more segment."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import NamedTuple
from urllib.parse import parse_qsl, quote, urlencode

from surgical_planning.anatomy.model import Allowance, Envelope, Structure, Voxels
from surgical_planning.errors import InputError

ALLOWANCE, ENVELOPE_OF = "SurgicalPlanning.Allowance", "SurgicalPlanning.EnvelopeOf"
VERSION = 1


class Tagged(NamedTuple):
    structure: Structure
    tags: Mapping[str, str]


def unfolded(structures: Iterable[Structure]) -> list[Tagged]:
    """Segments to store. The envelopes come last, so that the structures keep the first layer."""
    segments, envelopes = [], []
    for structure in structures:
        tags, allowance = {}, structure.allowance
        if allowance:
            tags[ALLOWANCE] = urlencode(_fields(structure.name, allowance), quote_via=quote)
        segments.append(Tagged(replace(structure, allowance=None), tags))
        if allowance and allowance.envelope:
            own = Structure(
                f"{structure.name}_envelope", allowance.envelope.parts, structure.colour
            )
            envelopes.append(Tagged(own, {ENVELOPE_OF: quote(structure.name)}))
    return segments + envelopes


def folded(segments: Iterable[Tagged]) -> list[Structure]:
    """Tags link an envelope to its structure, so either may be renamed.

    An envelope whose structure is gone stays, as a structure of its own.
    """
    segments, structures, claimed = list(segments), [], set[int]()
    for structure, tags in segments:
        if ALLOWANCE in tags:
            fields = dict(parse_qsl(tags[ALLOWANCE]))
            key = quote(fields["envelope"]) if "envelope" in fields else ""
            own = [n for n, each in enumerate(segments) if each.tags.get(ENVELOPE_OF) == key]
            parts = [p for n in own for p in segments[n].structure.parts if isinstance(p, Voxels)]
            claimed.update(own)
            structure = replace(structure, allowance=_allowance(structure.name, fields, parts))
        structures.append(structure)
    return [structure for n, structure in enumerate(structures) if n not in claimed]


def _fields(name: str, allowance: Allowance) -> dict[str, object]:
    fields: dict[str, object] = {"version": VERSION, "outward": allowance.outward}
    fields |= {"inward": allowance.inward, "people": allowance.people, "model": allowance.model}
    if envelope := allowance.envelope:
        fields |= {"envelope": name, "beyond": envelope.beyond, "voxels": envelope.voxels}
    return fields


def _allowance(name: str, fields: dict[str, str], parts: list[Voxels]) -> Allowance:
    def number(key: str) -> float:
        if not 0 <= (value := float(fields[key])) < math.inf:
            raise ValueError(f"{key} is {value}")
        return value

    try:
        if fields["version"] != str(VERSION):
            raise ValueError(f"its version is {fields['version']}; this release reads {VERSION}")
        return Allowance(
            number("outward"),
            number("inward"),
            int(number("people")),
            fields.get("model", ""),
            Envelope(tuple(parts), number("beyond"), int(number("voxels"))) if parts else None,
        )
    except (KeyError, ValueError) as error:
        raise InputError(f"The allowance in the tags of '{name}' is damaged: {error}") from None
