"""Keeps the worker's guidance that of the scene's plan and rig, and of no earlier ones."""

from __future__ import annotations

from typing import Any

from surgical_planning.errors import InputError
from SurgicalPlanningLib.worker.operation import Steps, ask
from ToolPoseModuleLib.session import Fields, Session
from TrajectoryModuleLib.case import Case, State
from TrajectoryModuleLib.view import View


def current_plan(session: Session) -> Steps[tuple[Case, Fields]]:
    """The case, and the arguments that give a job its chosen trajectory."""
    if not (view := session.view) or not view.case.paths:
        raise InputError("There is no plan. Make one in the Trajectory Planner.")
    if view.case.state("result") is State.UNVERIFIED:
        yield from view.case.anatomy.identified()
        view.refresh()
    if view.case.state("result") is not State.CURRENT:
        raise InputError("The plan is out of date. Plan again.")
    result = view.case.read("result")
    return view.case, {k: result[k] for k in ("problem", "plan")} | {"following": view.case.chosen}


class Following:
    """`obstacle` says why there is no guidance; `located`, whether the tool can still be shown."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._view: View | None = None
        self._plan: tuple[Any, ...] | None = None
        self._sent: tuple[Any, ...] | None = None
        self.obstacle, self.located = "", False
        self.instrument: Fields | None = None

    def look_again(self) -> None:
        """For when a case may have come or gone."""
        self._plan = None

    def forget(self) -> None:
        """For when the worker has no guidance any more."""
        self._sent = None
        self._listen_to(None)

    @property
    def is_current(self) -> bool:
        return self._sent == self._wanted()

    def bring_up_to_date(self) -> Steps[None]:
        self._sent, self.obstacle, self.located, self.instrument = None, "", False, None
        wanted, session = self._wanted(), self._session
        yield from ask("guide", rig=None)
        try:
            yield from ask("guide", rig=session.rig())
            self.located = True
            case, plan = yield from current_plan(session)
            session.registered_on = session.registered_on or case.anatomy.digest
            if session.registered_on != case.anatomy.digest:
                session.registration, session.revision = None, session.revision + 1
                return
            options: Fields = {"rig": session.rig(), "warn_within": session.settings.warn_within}
            yield from case.anatomy.ask("guide", **plan, **options)
            self.instrument = plan["problem"]["instrument"]
        except InputError as error:
            self.obstacle = str(error)
        self._sent = wanted

    def _wanted(self) -> tuple[Any, ...]:
        if self._plan is None or (self._sent or (0,))[0] != self._session.revision:
            self._listen_to(view := self._session.view)
            case = view.case if view else None
            self._plan = (case.state("result"), case.chosen, case.read("result")) if case else ()
        return self._session.revision, *self._plan

    def _listen_to(self, view: View | None) -> None:
        if self._view and self.look_again in self._view.listeners:
            self._view.listeners.remove(self.look_again)
        if view:
            view.listeners.append(self.look_again)
        self._view, self._plan = view, None
