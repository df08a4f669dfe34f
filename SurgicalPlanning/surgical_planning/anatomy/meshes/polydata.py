"""The mesh work that VTK does: VTP files, and cutting polygons into triangles."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from vtkmodules.util.numpy_support import numpy_to_vtk, numpy_to_vtkIdTypeArray, vtk_to_numpy
from vtkmodules.vtkCommonCore import (
    vtkLogger,
    vtkOutputWindow,
    vtkPoints,
    vtkStringArray,
    vtkStringOutputWindow,
)
from vtkmodules.vtkCommonDataModel import vtkCellArray, vtkPolyData
from vtkmodules.vtkFiltersCore import vtkTriangleFilter
from vtkmodules.vtkIOXML import vtkXMLPolyDataReader, vtkXMLPolyDataWriter

from surgical_planning.anatomy.input_files import damaged
from surgical_planning.anatomy.meshes.polygons import Polygons, check_count
from surgical_planning.arrays import Array, Floats


def read_vtp(path: Path) -> Polygons:
    _check_whole(path)
    reader = vtkXMLPolyDataReader()
    reader.SetFileName(str(path))
    with _errors_raised(path):
        reader.Update()
    surface = reader.GetOutput()
    space = vtkStringArray.SafeDownCast(surface.GetFieldData().GetAbstractArray("SPACE"))
    remarks = f"SPACE={space.GetValue(0)}" if space and space.GetNumberOfValues() else ""
    if not surface.GetNumberOfPoints():
        return Polygons(np.empty((0, 3)), np.empty(0), np.empty(0), remarks)
    sizes, corners = _cells(surface.GetPolys())
    strips = _strip_triangles(*_cells(surface.GetStrips()))
    sizes, corners = np.append(sizes, np.full(len(strips), 3)), np.append(corners, strips)
    return Polygons(vtk_to_numpy(surface.GetPoints().GetData()).copy(), sizes, corners, remarks)


def write_vtp(path: Path, lps: Floats, triangles: Array) -> None:
    surface = _polydata(lps, np.full(len(triangles), 3), triangles.ravel())
    space = vtkStringArray()
    space.SetName("SPACE")
    space.InsertNextValue("LPS")
    surface.GetFieldData().AddArray(space)
    writer = vtkXMLPolyDataWriter()
    writer.SetInputData(surface)
    writer.WriteToOutputStringOn()  # so that a failure to write is an OSError
    writer.Write()
    path.write_text(writer.GetOutputString(), encoding="ascii")


def triangulated(path: Path, vertices: Floats, sizes: Array, corners: Array) -> Array:
    """The corners of triangles that cover the polygons, concave ones too."""
    cutter = vtkTriangleFilter()
    cutter.SetInputData(_polydata(vertices, sizes, corners))
    with _errors_raised(path):
        cutter.Update()
    return _cells(cutter.GetOutput().GetPolys())[1]


def _check_whole(path: Path) -> None:
    content = path.read_bytes()
    if not content[-256:].rstrip().endswith(b"</VTKFile>"):
        raise damaged(path, "it does not end with </VTKFile>")
    for what in ("Points", "Polys", "Strips"):
        counts = re.findall(rb"NumberOf%b\s*=\s*[\"']\s*(\d+)" % what.encode(), content)
        check_count(path, sum(map(int, counts)), what.lower())


def _cells(cells: Any) -> tuple[Array, Array]:
    offsets, corners = cells.GetOffsetsArray(), cells.GetConnectivityArray()
    return np.diff(vtk_to_numpy(offsets)), vtk_to_numpy(corners).astype(np.int64)


def _strip_triangles(sizes: Array, corners: Array) -> Array:
    place = np.arange(len(corners)) - np.repeat(np.cumsum(sizes) - sizes, sizes)
    last = np.flatnonzero(place >= 2)
    odd = place[last] % 2  # every other triangle of a strip runs backwards
    return np.column_stack([corners[last - 2 + odd], corners[last - 1 - odd], corners[last]])


def _polydata(vertices: Floats, sizes: Array, corners: Array) -> Any:
    points, cells, surface = vtkPoints(), vtkCellArray(), vtkPolyData()
    points.SetData(numpy_to_vtk(vertices, deep=True))
    indices = (np.append(0, np.cumsum(sizes)), corners)
    cells.SetData(*(numpy_to_vtkIdTypeArray(part.astype(np.int64), deep=True) for part in indices))
    surface.SetPoints(points)
    surface.SetPolys(cells)
    return surface


@contextmanager
def _errors_raised(path: Path) -> Iterator[None]:
    """VTK prints its errors and carries on. Collect them instead, and fail on the first."""
    usual, verbosity = vtkOutputWindow.GetInstance(), vtkLogger.GetCurrentVerbosityCutoff()
    messages = vtkStringOutputWindow()
    vtkOutputWindow.SetInstance(messages)
    vtkLogger.SetStderrVerbosity(vtkLogger.VERBOSITY_OFF)
    try:
        yield
    finally:
        vtkOutputWindow.SetInstance(usual)
        vtkLogger.SetStderrVerbosity(verbosity)
    if error := re.search(r"ERROR.*\n(?:.*?\): )?(.*)", str(messages.GetOutput())):
        raise damaged(path, error[1].strip(" ."))
