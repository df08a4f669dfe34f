"""Nodes made by Slicer's own readers and filters, for the tests on MRML."""

import numpy as np
import vtk

import slicer
import surgical_planning as sp


def application_in(folder):
    """What the application would set up round a scene."""
    scene, logic = slicer.vtkMRMLScene(), slicer.vtkSlicerApplicationLogic()
    manager = slicer.vtkDataIOManager()
    manager.SetCacheManager(slicer.vtkCacheManager())
    scene.SetCacheManager(manager.GetCacheManager())
    scene.SetDataIOManager(manager)
    logic.SetHomeDirectory(str(folder))
    logic.SetShareDirectory("share")
    manager.GetCacheManager().SetRemoteCacheDirectory(str(folder / "cache"))
    logic.SetMRMLScene(scene)
    modules = {
        "Colors": slicer.vtkSlicerColorLogic(),
        "Markups": slicer.vtkSlicerMarkupsLogic(),
        "Segmentations": slicer.vtkSlicerSegmentationsModuleLogic(),
    }
    for name, module in modules.items():
        module.SetMRMLApplicationLogic(logic)
        logic.SetModuleLogic(name, module)
        module.SetMRMLScene(scene)
    slicer.mrmlScene = scene
    return logic


def add(kind, name=""):
    return slicer.mrmlScene.AddNewNodeByClass(f"vtkMRML{kind}Node", name)


def read_segmentation(path):
    node, storage = add("Segmentation", "Labels"), add("SegmentationStorage")
    storage.SetFileName(str(path))
    node.SetAndObserveStorageNodeID(storage.GetID())
    assert storage.ReadData(node)
    return node


def segmentation_of(anatomy, folder):
    sp.write_segmentation(anatomy, folder / "room.seg.nrrd")
    return read_segmentation(folder / "room.seg.nrrd")


def segment(node, name):
    return node.GetSegmentation().GetSegment(node.GetSegmentation().GetSegmentIdBySegmentName(name))


def voxels(node, name):
    """The layer that holds a segment, and its array, indexed [k, j, i] from its own corner."""
    image = segment(node, name).GetRepresentation("Binary labelmap")
    flat = vtk.util.numpy_support.vtk_to_numpy(image.GetPointData().GetScalars())
    return image, flat.reshape(image.GetDimensions()[::-1])


def box_model(name, *bounds):
    source = vtk.vtkCubeSource()
    source.SetBounds(bounds)
    source.Update()
    node = add("Model", name)
    node.CreateDefaultDisplayNodes()
    node.SetAndObservePolyData(source.GetOutput())
    return node


def markup(kind, *points):
    node = add(f"Markups{kind}", kind)
    for point in points:
        node.AddControlPoint(*map(float, point))
    return node


def moved(node, matrix):
    transform = add("LinearTransform")
    transform.SetMatrixTransformToParent(slicer.util.vtkMatrixFromArray(np.array(matrix, float)))
    node.SetAndObserveTransformNodeID(transform.GetID())
    return transform


def shift(x, y, z):
    return [[1, 0, 0, x], [0, 1, 0, y], [0, 0, 1, z], [0, 0, 0, 1]]


def bent(node, displacement):
    """Under a grid transform that moves (x, y, z) by `displacement(x)` along y."""
    grid = vtk.vtkImageData()
    grid.SetDimensions(31, 2, 2)
    grid.SetOrigin(-10, -50, -50)
    grid.SetSpacing(2, 100, 100)
    grid.AllocateScalars(vtk.VTK_DOUBLE, 3)
    field = vtk.util.numpy_support.vtk_to_numpy(grid.GetPointData().GetScalars()).reshape(
        2, 2, 31, 3
    )
    field[:] = 0
    field[..., 1] = displacement(np.arange(31) * 2.0 - 10)
    warp = slicer.vtkOrientedGridTransform()
    warp.SetDisplacementGridData(grid)
    warp.SetInterpolationModeToLinear()
    transform = add("GridTransform")
    transform.SetAndObserveTransformToParent(warp)
    node.SetAndObserveTransformNodeID(transform.GetID())
    return transform


def clearances(logic, *points):
    """Of the straight line through two points, as Check reports them."""
    checked = logic.check(markup("Line", *(points or [(2, 0, 0), (38, 0, 0)])))
    return {each["name"]: each["clearance"] for each in checked["narrowest"]}


def reopen(path):
    scene = slicer.mrmlScene
    assert scene.WriteToMRB(str(path))
    scene.Clear()
    assert not slicer.util.getNodesByClass("vtkMRMLScriptedModuleNode")
    assert scene.ReadFromMRB(str(path))
