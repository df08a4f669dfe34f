import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def shared():
    if "SURGPLAN_DATA" not in os.environ:
        pytest.skip("SURGPLAN_DATA is not set")
    return Path(os.environ["SURGPLAN_DATA"]).resolve()
