"""Meshes and label maps whose geometry is known."""

import numpy as np

from support import voxel_anatomy
from surgical_planning.anatomy.model import Anatomy, Grid, Mesh, Structure


def tube(first, last, radius, *, sides=48, rings=2, closed=True, y=0.0, twist=0.0):
    """A prism along x whose corners lie on a circle."""
    angles = twist + 2 * np.pi * np.arange(sides) / sides
    vertices = [
        (x, y + radius * np.cos(angle), radius * np.sin(angle))
        for x in np.linspace(first, last, rings)
        for angle in angles
    ]
    triangles, top = [], sides * (rings - 1)
    for a in range(top):
        b = a - a % sides + (a + 1) % sides
        triangles += [(a, b, b + sides), (a, b + sides, a + sides)]
    if closed:
        triangles += [(n, n + k, n + k + 1) for n in (0, top) for k in range(1, sides - 1)]
    return Mesh(np.array(vertices), np.array(triangles), closed)


def of_meshes(**meshes):
    return Anatomy.of(Structure(name, (mesh,)) for name, mesh in meshes.items())


def of_labels(low, high, spacing, **regions):
    """Each region is a function of x, y and z."""
    shape = tuple(int(n) for n in np.subtract(high, low) / spacing)
    ijk_to_ras = np.diag([*np.broadcast_to(spacing, 3), 1.0])
    ijk_to_ras[:3, 3] = np.add(low, np.divide(spacing, 2))
    ras = Grid(shape, ijk_to_ras).to_ras(np.indices(shape).T).T
    return voxel_anatomy({name: region(*ras) for name, region in regions.items()}, ijk_to_ras)


def vtk_surface(mesh):
    from vtkmodules.util.numpy_support import numpy_to_vtk
    from vtkmodules.vtkCommonCore import vtkPoints
    from vtkmodules.vtkCommonDataModel import vtkCellArray, vtkPolyData

    surface, points, cells = vtkPolyData(), vtkPoints(), vtkCellArray()
    points.SetData(numpy_to_vtk(mesh.vertices, deep=True))
    cells.SetData(3, numpy_to_vtk(mesh.triangles.astype(np.int64).ravel(), deep=True))
    surface.SetPoints(points)
    surface.SetPolys(cells)
    return surface


def vtk_distances(mesh, points):
    """VTK's own distances to a mesh's triangles."""
    from vtkmodules.vtkFiltersCore import vtkImplicitPolyDataDistance

    distance = vtkImplicitPolyDataDistance()
    distance.SetInput(vtk_surface(mesh))
    return np.abs([distance.EvaluateFunction(point) for point in points])
