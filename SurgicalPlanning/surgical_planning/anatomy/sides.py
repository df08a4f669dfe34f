"""The side of the body that a structure's name gives."""

from __future__ import annotations

import re

_PAIRS = (("left", "right"), ("l", "r"), ("lt", "rt"))
_SIDES = {word: side for pair in _PAIRS for word, side in zip(pair, _PAIRS[0], strict=True)}
_OPPOSITES = dict(_PAIRS) | {right: left for left, right in _PAIRS}


def named_side(name: str) -> str | None:
    return next((_SIDES[word] for word in _words(name) if word in _SIDES), None)


def sideless_words(name: str) -> list[str]:
    return [word for word in _words(name) if word not in _SIDES]


def other_side(name: str) -> str:
    """Of a plain name. One without a side is its own."""
    return "_".join(_OPPOSITES.get(word, word) for word in name.split("_"))


def _words(name: str) -> list[str]:
    """A pattern's `*` counts as a letter."""
    return re.findall(r"(?:[^\W_]|\*)+", name.lower())
