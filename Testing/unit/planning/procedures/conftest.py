import pytest

import surgical_planning as sp


@pytest.fixture(scope="session")
def phantom():
    return sp.temporal_bone(seed=3, spacing=0.3)


@pytest.fixture(scope="session")
def cochlear_problem(phantom):
    return sp.propose(phantom.anatomy, "cochlea", checked=True)
