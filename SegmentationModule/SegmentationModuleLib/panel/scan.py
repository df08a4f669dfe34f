"""The choice of the CT."""

from __future__ import annotations

from typing import TYPE_CHECKING

from slicer.i18n import tr as _

import slicer
from SegmentationModuleLib import work
from SegmentationModuleLib.case import is_scan
from SegmentationModuleLib.panel.section import Section, chosen_node, fill_nodes
from SurgicalPlanningLib.scene.document import users_nodes
from SurgicalPlanningLib.scene.nodes import Node
from SurgicalPlanningLib.widgets.viewing import frame_node

if TYPE_CHECKING:
    from SegmentationModuleLib.panel.whole import Panel


def scans() -> list[Node]:
    return list(filter(is_scan, users_nodes("ScalarVolume")))


class ScanSection(Section):
    def __init__(self, panel: Panel) -> None:
        super().__init__("Scan", panel)
        self.on(self.ui.scan, "activated(int)", lambda _: self._use(chosen_node(self.ui.scan)))
        self.on_click(self.ui.phantom, self._generate)

    def fill(self) -> None:
        fill_nodes(self.ui.scan, scans(), self.case.scan, _("None"))

    def _generate(self) -> None:
        self.panel.run(work.phantom_ct(), _("Generating the phantom"), self._use)

    def _use(self, scan: Node | None) -> None:
        self.panel.show_scan(scan)
        if scan:
            slicer.util.setSliceViewerLayers(background=scan)
            frame_node(scan)
