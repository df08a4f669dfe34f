"""A short list of things to tick."""

from __future__ import annotations

from collections.abc import Container, Sequence
from typing import Any

import qt

MOST_ROWS = 4


def fill_check_list(widget: Any, choices: Sequence[tuple[str, str]], ticks: Container[str]) -> None:
    """Each choice is a text and a value."""
    if [(item.text(), item.data(qt.Qt.UserRole)) for item in _items(widget)] != list(choices):
        widget.clear()
        for text, value in choices:
            widget.addItem(text)
            widget.item(widget.count - 1).setData(qt.Qt.UserRole, value)
    for item, (_, value) in zip(_items(widget), choices, strict=True):
        item.setCheckState(qt.Qt.Checked if value in ticks else qt.Qt.Unchecked)
    widget.setFixedHeight(int(widget.sizeHintForRow(0) * min(len(choices), MOST_ROWS + 0.5)) + 6)


def ticked(widget: Any) -> list[str]:
    return [i.data(qt.Qt.UserRole) for i in _items(widget) if i.checkState() == qt.Qt.Checked]


def _items(widget: Any) -> list[Any]:
    return [widget.item(n) for n in range(widget.count)]
