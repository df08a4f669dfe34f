"""A scalar volume as the worker takes it."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import vtk

import slicer
from surgical_planning.arrays import Floats
from SurgicalPlanningLib.scene.describing import is_segmentation
from SurgicalPlanningLib.scene.nodes import Node
from SurgicalPlanningLib.scene.transforms import matrix_to_world


def has_grey_values(volume: Node) -> bool:
    image = volume.GetImageData()
    return bool(image and image.GetNumberOfPoints() and image.GetNumberOfScalarComponents() == 1)


def described_scan(volume: Node, to_world: Floats) -> dict[str, Any]:
    matrix = vtk.vtkMatrix4x4()
    volume.GetIJKToRASMatrix(matrix)
    ijk_to_ras = to_world @ slicer.util.arrayFromVTKMatrix(matrix)
    ijk_to_ras[:, 3] = ijk_to_ras @ [*volume.GetImageData().GetExtent()[::2], 1]
    return {"values": slicer.util.arrayFromVolume(volume), "ijk_to_ras": ijk_to_ras}


def source_scan(anatomy: Iterable[Node]) -> dict[str, Any] | None:
    """The volume that a segmentation was drawn in, where it lies now, unless it is bent."""
    for node in filter(is_segmentation, anatomy):
        volume = node.GetNodeReference(node.GetReferenceImageGeometryReferenceRole())
        is_a_scan = volume and volume.GetClassName() == "vtkMRMLScalarVolumeNode"
        if is_a_scan and has_grey_values(volume):
            to_world = matrix_to_world(volume)
            return None if to_world is None else described_scan(volume, to_world)
    return None
