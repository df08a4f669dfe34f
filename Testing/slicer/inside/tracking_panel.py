"""The tracking panel. With SURGPLAN_SCREENSHOTS set to a folder, it leaves pictures there.

Rendering is paused, since without a graphics card one frame takes so long that tracking is late.
"""

import csv
import os
import sys
import tempfile
import time
import unittest
from pathlib import Path

import numpy as np
import qt
from driving import (
    assert_no_error_was_logged,
    choose,
    click,
    send_mouse,
    settle,
    show_the_views,
    wait_until,
)

import slicer


def set_rendering(on):
    slicer.app.setRenderPaused(not on)
    slicer.util.mainWindow().setUpdatesEnabled(on)
    slicer.app.layoutManager().viewport().setUpdatesEnabled(on)  # a new layout leaves it off


def open_tracking():
    show_the_views()
    slicer.util.selectModule("ToolPoseModule")
    return settle(slicer.util.getModuleWidget("ToolPoseModule").panel)


def plan_on_the_phantom():
    from SurgicalPlanningLib.set_up import SetUpLogic
    from TrajectoryModuleLib.logic import TrajectoryLogic

    logic = TrajectoryLogic()
    logic.set_anatomy(SetUpLogic().load_phantom())
    logic.configure(procedure="cochlea", max_trajectories=1)
    return np.array(logic.plan().trajectories[0]["points"])


class Tracking(unittest.TestCase):
    def setUp(self):
        self.panel = open_tracking()
        set_rendering(False)
        self.stream = self.panel.logic.stream

    def tearDown(self):
        slicer.mrmlScene.Clear()
        wait_until(lambda: not self.stream.busy)
        settle(self.panel)
        set_rendering(True)
        assert_no_error_was_logged()

    def reach(self, condition):
        def reached():
            assert not self.stream.failure, self.stream.failure
            assert "ffc4c0" not in self.panel.message.styleSheet or not self.panel.message.text, (
                self.panel.message.text
            )
            return condition(self.stream.shown)

        try:
            wait_until(reached)
        except AssertionError as error:
            self.fail(f"{error}: {self.stream.shown.message} {self.panel.rate.text}")

    def picture(self, name):
        """Of this very moment: the stream is held while the window is drawn."""
        if folder := os.environ.get("SURGPLAN_SCREENSHOTS"):
            self.stream.tick = lambda _: None
            set_rendering(True)
            slicer.util.setDataProbeVisible(False)
            for _ in range(4):
                self.panel.refresh()
                time.sleep(0.1)
                slicer.app.processEvents()
            window = slicer.util.mainWindow().winId()
            slicer.app.screens()[0].grabWindow(window).save(str(Path(folder, f"{name}.png")))
            set_rendering(False)
            del self.stream.tick

    def test_a_rendered_drill_is_followed_and_a_frame_is_labelled_with_the_mouse(self):
        from SurgicalPlanningLib.widgets.viewing import frame

        panel, path = self.panel, plan_on_the_phantom()
        frame(path)
        click(panel.source.ui.simulate)
        self.reach(lambda shown: shown.status == "warning")
        assert self.stream.shown.reading["deviation"] < 2.5
        self.picture("tracking")
        self.reach(lambda shown: "not in the image" in shown.message)
        assert panel.readout.shown.reading is None
        assert not self.stream.drawing.nodes["Tool"].GetDisplayVisibility()
        self.picture("no-tracking")
        self.reach(lambda shown: shown.reading)
        panel.labels.widget.collapsed = False
        click(panel.labels.ui.freeze)
        labelling, labels = settle(panel).logic.labelling, panel.labels.ui
        labels.table.selectRow(labelling.joints.index(("drill", "tip")))
        click(labels.place)
        view = slicer.app.layoutManager().sliceWidget("Video").sliceView()
        surface = next(child for child in view.children() if child.inherits("QOpenGLWidget"))
        set_rendering(True)
        view.forceRender()
        size = np.array([view.width, view.height])
        scale = min(size / (640, 480))
        for kind in ("hover", "press", "release"):
            send_mouse(surface, kind, *(size / 2 + np.array([160, -80]) * scale))
        set_rendering(False)
        self.reach(lambda shown: shown.status == "no tracking" and panel.settled)
        self.picture("labelling")
        with tempfile.TemporaryDirectory() as folder:
            labels.folder.currentPath = folder
            click(labels.save)
            assert settle(panel).message.text.endswith(": 1."), panel.message.text
            (row,) = csv.DictReader(Path(folder, "labels.csv").read_text().splitlines())
        tip = float(row["drill_tip_x"]), float(row["drill_tip_y"])
        assert np.abs(np.subtract(tip, (480, 160))).max() < 3, tip
        self.reach(lambda shown: shown.reading)
        click(panel.button)
        assert self.stream.shown.status == "off"

    def test_the_self_test_passes_and_slicer_itself_imports_no_heavy_package(self):
        slicer.selfTests["ToolPoseModule"]()
        assert not {"numba", "torch", "cv2", "pydantic", "pyigtl"} & sys.modules.keys()

    def test_a_sequence_is_played_and_shown(self):
        sequence = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLSequenceNode")
        for number in range(3):
            volume, pixels = slicer.vtkMRMLScalarVolumeNode(), np.zeros((1, 40, 60), np.int16)
            pixels[0, number * 10, 5] = 900
            slicer.util.updateVolumeFromArray(volume, pixels)
            sequence.SetDataNodeAtValue(volume, str(number))
        browser = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLSequenceBrowserNode")
        browser.SetAndObserveMasterSequenceNodeID(sequence.GetID())
        browser.SetPlaybackItemSkippingEnabled(False)
        choose(self.panel.source.ui.source, "volume")
        self.panel.source.ui.volume.nodeActivated(sequence)
        click(self.panel.button)
        rows = set()

        def all_seen(_):
            if self.stream.frames:
                image = slicer.util.arrayFromVolume(self.stream.drawing.nodes["Live image"])
                rows.add(int(image[0, :, 5, 0].argmax()))
            return rows == {0, 10, 20}

        self.reach(all_seen)

    def test_a_transform_is_registered_with_the_buttons_and_lost_when_it_stands_still(self):
        panel, ui, tip = self.panel, self.panel.rig.ui, np.zeros(3)
        tool = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLLinearTransformNode", "Pointer")
        landmarks = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLMarkupsFiducialNode", "Screws")
        for point in (points := [(0, 0, 0), (40, 0, 0), (0, 30, 10)]):
            landmarks.AddControlPoint(*point)

        def report():
            matrix = np.eye(4)
            matrix[:3, 3] = tip + 100
            slicer.util.updateTransformMatrixFromArray(tool, matrix)

        tracker = qt.QTimer()
        tracker.connect("timeout()", report)
        tracker.start(20)
        choose(panel.source.ui.source, "transform")
        panel.source.ui.toolTransform.setCurrentNode(tool)
        panel.source.ui.toolTransform.nodeActivated(tool)
        ui.patient_fixed.checked = True
        ui.landmarks.nodeActivated(landmarks)
        click(panel.button)
        self.reach(lambda shown: "no guidance before" in shown.message and panel.settled)
        click(ui.asIs)
        self.reach(lambda shown: shown.tool is not None)
        for tip[:] in points:
            began = time.monotonic()
            wait_until(lambda began=began: time.monotonic() > began + 0.2 and panel.settled)
            click(ui.touch)
            self.reach(lambda _: panel.settled)
        click(ui.register)
        self.reach(lambda shown: shown.tool is not None and np.allclose(shown.tool[:3, 3], tip))
        self.picture("registering")
        tracker.stop()
        self.reach(lambda shown: shown.status == "no tracking")
