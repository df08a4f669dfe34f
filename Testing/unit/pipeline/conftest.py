import pytest

import surgical_planning as sp
from cases import arch


@pytest.fixture
def folder(tmp_path, monkeypatch, own_steps):
    """The current one, with the labels of an aorta in it."""
    monkeypatch.chdir(tmp_path)
    sp.write_segmentation(arch(), tmp_path / "arch.seg.nrrd")
    return tmp_path
