import pytest

import slicer
from cohort import ROUTES, write_cohort
from CohortModuleLib.logic import CohortLogic


def test_a_study_runs_from_the_scene_and_its_failure_opens_as_a_case(tmp_path):
    study = {"routes": ROUTES, "allowances": "off"}
    result = CohortLogic().evaluate(write_cohort(tmp_path, 1), tmp_path / "out", study)
    failure = result["failures"][0]
    path = CohortLogic().open_failure(failure["file"])
    assert path["slack"] == pytest.approx(failure["spare"], abs=0.02)
    assert [fault for fault in path["faults"] if "passes gland" not in fault] == []
    assert len(slicer.util.getNodesByClass("vtkMRMLSegmentationNode")) == 2
