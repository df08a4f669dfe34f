"""Writing files so that a failure leaves no half of one."""

from __future__ import annotations

import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a draft with the same suffixes, which replaces `path` once the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".draft-{uuid.uuid4().hex[:8]}-{path.name}")
    try:
        yield draft
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def is_among(path: Path, inputs: Iterable[str | Path]) -> bool:
    """Whether writing to `path` would replace one of these files, under whatever name."""
    return path.exists() and any(Path(each).exists() and path.samefile(each) for each in inputs)


def write_text(path: Path, text: str) -> None:
    with atomic(path) as draft:
        draft.write_text(text, encoding="utf-8")
