"""How long work tells of its progress."""

from __future__ import annotations

from collections.abc import Callable

# Gets the share that is done and what is being done. It may raise `Cancelled`.
Progress = Callable[[float, str], None]


def part(progress: Progress | None, start: float = 0.0, end: float = 1.0) -> Progress:
    """The progress of a step that takes up this span of the whole."""

    def report(done: float, doing: str) -> None:
        if progress:
            progress(start + done * (end - start), doing)

    return report
