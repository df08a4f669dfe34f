"""Long work, written once as a generator: a script runs it to its end, a panel bit by bit."""

from __future__ import annotations

import time
from collections.abc import Callable, Generator
from typing import Any, Generic, NamedTuple, TypeVar

from SurgicalPlanningLib.worker.client import Call, Worker

Result = TypeVar("Result")
SLICE = 0.015  # seconds of work on the main thread before the interface has its turn


class Request(NamedTuple):
    job: str
    arguments: dict[str, Any]
    on_news: Callable[[Any], None] | None = None


PAUSE = Request("", {})

# Yield a request to get its result or its exception. Yield None between pieces of work on the main
# thread, and PAUSE while there is nothing to do.
Steps = Generator[Request | None, Any, Result]


def ask(job: str, /, **arguments: Any) -> Steps[Any]:
    return (yield Request(job, arguments))


class Operation(Generic[Result]):
    def __init__(self, worker: Worker, steps: Steps[Result]) -> None:
        self._worker, self._steps = worker, steps
        self._call: Call | None = None
        self._on_news: Callable[[Any], None] | None = None
        self.just_asked = False
        self.result: Result

    @property
    def progress(self) -> tuple[float, str] | None:
        return self._call.progress if self._call else None

    def advance(self, wait: float) -> bool:
        """Do a little, and say whether `result` is there. Raises whatever the steps raise."""
        self.just_asked = False
        if call := self._call:
            self._worker.poll(wait)
            while call.news and self._on_news:
                self._on_news(call.news.pop(0))
            if not call.done:
                return False
        self._call, until = None, time.perf_counter() + SLICE
        try:
            if call and call.error:
                request = self._steps.throw(call.error)
            else:
                request = self._steps.send(call.result if call else None)
            while request is None and time.perf_counter() < until:
                request = next(self._steps)
        except StopIteration as end:
            self.result = end.value
            return True
        if request and request is not PAUSE:
            self._call = self._worker.submit(request.job, request.arguments)
            self._on_news, self.just_asked = request.on_news, True
        return False

    def cancel(self) -> None:
        if self._call:
            self._worker.cancel(self._call)
        self._steps.close()


def run(worker: Worker, steps: Steps[Result]) -> Result:
    """Block until the steps are done."""
    operation = Operation(worker, steps)
    try:
        while not operation.advance(wait=0.1):
            pass
    finally:
        operation.cancel()
    return operation.result
