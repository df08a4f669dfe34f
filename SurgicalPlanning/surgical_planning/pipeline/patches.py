"""Changes to JSON fields, as a merge patch (RFC 7386): null removes a key."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

Fields = dict[str, Any]


def patched(fields: Any, changes: Any) -> Any:
    if not isinstance(changes, dict):
        return changes
    before = fields if isinstance(fields, dict) else {}
    merged = before | {key: patched(before.get(key), change) for key, change in changes.items()}
    return {key: value for key, value in merged.items() if value is not None}


def changes_between(before: Fields, after: Fields) -> Fields:
    changes: Fields = {key: None for key in before if key not in after}
    for key, value in after.items():
        if value != (old := before.get(key)):
            nested = isinstance(old, dict) and isinstance(value, dict)
            changes[key] = changes_between(before[key], value) if nested else value
    return changes


def in_words(changes: Fields, within: str = "") -> Iterator[str]:
    for key, value in changes.items():
        if isinstance(value, dict):
            yield from in_words(value, f"{within}{key}.")
        elif value is None:
            yield f"{within}{key} is REMOVED"
        else:
            yield f"{within}{key} is {'replaced' if isinstance(value, list) else value}"
