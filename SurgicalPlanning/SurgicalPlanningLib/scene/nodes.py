"""Making nodes, and observing them."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

import slicer

Node = Any


def add_node(kind: str, name: str) -> Node:
    """A new `vtkMRML<kind>Node`, with its display node if it can be shown."""
    node = slicer.mrmlScene.AddNewNodeByClass(f"vtkMRML{kind}Node", name)
    if node.IsA("vtkMRMLDisplayableNode"):
        node.CreateDefaultDisplayNodes()
    return node


def in_scene(node: Node) -> bool:
    return node is not None and slicer.mrmlScene.GetNodeByID(node.GetID()) is node


class Observers:
    """One callback, which is given the caller, on a set of events that may change."""

    def __init__(self, callback: Callable[[Any], None]) -> None:
        self._callback = callback
        self._tags: dict[tuple[Any, int], int] = {}

    def watch(self, sources: Iterable[Any], events: Iterable[int]) -> None:
        """Observe these, in place of whatever was observed before."""
        events = list(events)
        wanted = {(source, event) for source in sources if source is not None for event in events}
        for source, event in self._tags.keys() - wanted:
            source.RemoveObserver(self._tags.pop((source, event)))
        for source, event in wanted - self._tags.keys():
            self._tags[source, event] = source.AddObserver(event, self._notify)

    def stop(self) -> None:
        self.watch((), ())

    def _notify(self, caller: Any, _event: str) -> None:
        self._callback(caller)
