import os
import sys
from pathlib import Path

import pytest

# PyTorch's threads otherwise spin while they wait, which on a busy machine is ten times slower.
os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")


@pytest.fixture(scope="session")
def shared():
    if "SURGPLAN_DATA" not in os.environ:
        pytest.skip("SURGPLAN_DATA is not set")
    return Path(os.environ["SURGPLAN_DATA"]).resolve()


@pytest.fixture
def own_planners():
    """Forget the planners that a test registers."""
    from surgical_planning.planning.planners import PLANNERS

    before = set(PLANNERS)
    yield
    for name in set(PLANNERS) - before:
        del PLANNERS[name]


@pytest.fixture
def run_command(monkeypatch, capsys):
    """Runs `surgplan` in this process, and gives its exit code and all that it printed."""
    from surgical_planning.cli.main import main

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["surgplan", *map(str, arguments)])
        with pytest.raises(SystemExit) as stopped:
            main()
        return stopped.value.code, "".join(capsys.readouterr())

    return run
