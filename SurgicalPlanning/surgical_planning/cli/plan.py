"""`surgplan plan`."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

import surgical_planning as sp
from surgical_planning.cli.terminal import progress_bar, say, show_plan

Out = Annotated[Path, typer.Option(help="The folder to write into.", file_okay=False)]
Seed = Annotated[int, typer.Option(min=0, help="The same seed gives the same result.")]


def plan(
    problem: Annotated[Path, typer.Argument(help="A problem file.")],
    out: Out,
    seed: Seed = 0,
    time_limit: Annotated[float, typer.Option(help="A cap on planning, in seconds.")] = 5.0,
    effort: Annotated[int, typer.Option(min=1, help="Multiplies the number of attempts.")] = 1,
    threads: Annotated[int, typer.Option(min=0, help="0 uses every core.")] = 1,
    planner: Annotated[
        str, typer.Option(help="guided, spline-birrt, spline-rrt, arc-birrt or bevel-rrt.")
    ] = "guided",
    max_trajectories: Annotated[int, typer.Option(min=1, help="How many to offer.")] = 5,
    optimise: Annotated[bool, typer.Option(help="Run the convex optimiser.")] = True,
    report: Annotated[bool, typer.Option(help="Write report.html.")] = True,
) -> None:
    """Plan certified trajectories. Exits 1 if there are none, and says why."""
    with progress_bar() as progress:
        result = sp.plan(
            sp.read_problem(problem),
            seed=seed,
            time_limit=time_limit,
            effort=effort,
            threads=threads,
            planner=planner,
            max_trajectories=max_trajectories,
            optimise=optimise,
            progress=progress,
        )
        sp.save(result, out, report=report, keep=[problem])
    show_plan(result)
    say(f"Wrote {out / 'plan.json'}" + (f" and {out / 'report.html'}" if report else ""))
    raise typer.Exit(0 if result.trajectories else 1)
