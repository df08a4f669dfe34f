"""Run with --no-main-window."""

import json
import sys
import tempfile
import unittest
from pathlib import Path

import qt
from driving import assert_no_error_was_logged, problem_file

import slicer

MODULES = ("SurgicalPlanning", "SegmentationModule", "TrajectoryModule")
IMPORTED_AT_THE_START = set(sys.modules)


class Loading(unittest.TestCase):
    def test_each_module_loads_without_an_error_and_without_the_planner(self):
        assert set(MODULES) <= set(slicer.util.moduleNames())
        assert not {"numba", "surgical_planning", "SurgicalPlanningLib"} & IMPORTED_AT_THE_START
        assert_no_error_was_logged()

    def test_the_phantom_is_sample_data_if_that_module_is_there(self):
        sources = getattr(slicer.modules, "sampleDataSources", {}).get("Surgical Planning", [])
        assert len(sources) == hasattr(slicer.modules, "sampledata")


class Scripting(unittest.TestCase):
    def tearDown(self):
        assert_no_error_was_logged()
        assert not [each for each in qt.QApplication.topLevelWidgets() if each.visible]
        assert not {"numba", "cvxpy"} & sys.modules.keys()
        slicer.mrmlScene.Clear()

    def test_each_modules_self_test_passes(self):
        for name in MODULES:
            assert sys.modules[name].__dict__[f"{name}Test"]().moduleTestNames
            slicer.selfTests[name]()

    def test_a_script_plans_on_an_ear_and_exports(self):
        from TrajectoryModule import TrajectoryModuleLogic

        file = problem_file("ear-lt143-cochlea")
        labels = file.parent / json.loads(file.read_text())["anatomy"]
        logic = TrajectoryModuleLogic()
        logic.set_anatomy(slicer.util.loadSegmentation(str(labels)))
        logic.configure(procedure="cochlea", checked=True, instrument={"radius": 0.5})
        assert logic.plan().trajectories[0]["clearance"]["facial_nerve"] >= 0.4
        with tempfile.TemporaryDirectory() as folder:
            logic.export(folder)
            curve = slicer.util.loadMarkups(str(Path(folder, "trajectory_1.mrk.json")))
        assert logic.check(curve)["faults"] == []

    def test_sample_data_gives_a_script_the_phantom(self):
        import SampleData

        assert (
            SampleData.downloadSample("TemporalBonePhantom")
            .GetSegmentation()
            .GetSegmentIdBySegmentName("stapes")
        )

    def test_bad_input_is_an_exception(self):
        from TrajectoryModule import TrajectoryModuleLogic

        with self.assertRaisesRegex(ValueError, "Choose a segmentation"):  # noqa: PT027
            TrajectoryModuleLogic().plan()
