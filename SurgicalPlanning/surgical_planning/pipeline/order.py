"""The order in which linked steps run. Slicer's own process uses it too, so it needs no package."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from graphlib import CycleError, TopologicalSorter

from surgical_planning.errors import InputError, suggestion


def in_order(sources: Mapping[str, Iterable[str]], wanted: Iterable[str]) -> list[str]:
    """The `wanted` steps and all that they depend on, each after its `sources`."""
    needed: dict[str, list[str]] = {}
    waiting = list(wanted)
    for name in waiting:
        if name not in sources:
            raise InputError(f"There is no step '{name}'. {suggestion(name, sources)}")
        if name not in needed:
            needed[name] = list(sources[name])
            waiting += needed[name]
    try:
        return list(TopologicalSorter(needed).static_order())
    except CycleError as error:
        circle = " → ".join(error.args[1])
        raise InputError(f"These steps wait for each other: {circle}. Remove a link.") from None
