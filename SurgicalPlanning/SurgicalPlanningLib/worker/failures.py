"""How a job can fail, besides `InputError` and `Cancelled`."""

from surgical_planning.errors import Cancelled, InputError


class WorkerError(RuntimeError):
    """The worker could not start, died or met a fault of its own. The next job starts afresh."""


class ChangedError(InputError):
    """The scene changed under work in progress, whose answer is therefore of no use."""


class NotLoadedError(LookupError):
    """The worker does not hold the anatomy that a job names."""


BY_NAME = {kind.__name__: kind for kind in (InputError, Cancelled, NotLoadedError, WorkerError)}
