"""Finding a case's faults before any long work."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from surgical_planning.errors import InputError, suggestion
from surgical_planning.pipeline.case import Case
from surgical_planning.pipeline.kinds import kind_named
from surgical_planning.pipeline.values import VALUES


@contextmanager
def blaming(step: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"Step '{step}': {error}") from error


def types_given(case: Case, order: Sequence[str]) -> dict[str, type]:
    """What each step gives, once its kind, its parameters and its links are found to be right."""
    given: dict[str, type] = {}
    for name in order:
        with blaming(name):
            inputs, kind = case.steps[name].inputs, kind_named(case.steps[name].kind)
            case.parameters_of(name)
            for key, source in inputs.items():
                if key not in kind.takes:
                    raise InputError(f"It has no input '{key}'. {suggestion(key, kind.takes)}")
                if given[source] not in kind.takes[key]:
                    raise InputError(
                        f"Its input '{key}' takes {' or '.join(VALUES[t] for t in kind.takes[key])}"
                        f", but '{source}' gives {VALUES[given[source]]}."
                    )
            if lacking := kind.takes.keys() - kind.optional - inputs.keys():
                raise InputError(f"Name the step that feeds its input '{min(lacking)}'.")
            as_it_takes = len(kind.gives) > 1
            given[name] = given[inputs[next(iter(kind.takes))]] if as_it_takes else kind.gives[0]
    return given
