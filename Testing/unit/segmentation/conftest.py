import pytest

import surgical_planning as sp
from toy_body import write_cases

QUICK = sp.TrainingSettings(steps=45, volume_steps=0, mirror=True, spacing=(2, 2, 2))


@pytest.fixture(scope="session")
def toy_cases(tmp_path_factory):
    return write_cases(tmp_path_factory.mktemp("cases"), 7)


@pytest.fixture(scope="session")
def toy_model(toy_cases, tmp_path_factory):
    folder = sp.train_segmentation(toy_cases, tmp_path_factory.mktemp("model") / "toy", QUICK)
    return sp.read_segmentation_model(folder)


@pytest.fixture
def run(tmp_path, monkeypatch, run_command):
    monkeypatch.chdir(tmp_path)
    return run_command
