"""Messages in labels. They are always plain text, since they hold the user's names."""

from __future__ import annotations

from enum import Enum
from typing import Any

import qt


class Tone(Enum):
    """A background, on which black is legible in the light theme and in the dark."""

    PLAIN = ""
    GOOD = "#c8f0c8"
    CAUTION = "#ffe9a8"
    BAD = "#ffc4c0"


def say(label: Any, text: str, tone: Tone = Tone.PLAIN) -> None:
    label.setTextFormat(qt.Qt.PlainText)
    label.setText(text)
    label.setVisible(bool(text))
    style = tone.value and f"color: black; background: {tone.value}; padding: 4px"
    if label.styleSheet != style:
        label.setStyleSheet(style)


def spoken(name: str) -> str:
    return name.replace("_", " ")
