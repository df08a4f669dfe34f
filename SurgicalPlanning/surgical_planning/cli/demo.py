"""`surgplan demo`."""

from __future__ import annotations

import surgical_planning as sp
from surgical_planning.cli.plan import Out, Seed, plan
from surgical_planning.cli.terminal import say


def demo(out: Out, seed: Seed = 0) -> None:
    """Generate a temporal bone and plan a curved drill path to its cochlea."""
    from surgical_planning.planning.demo import write_demo

    problem = write_demo(sp.temporal_bone(seed), out)
    say(f"Wrote a generated ear and {problem}")
    plan(problem, out, seed)
