"""The same patient as another scanner or another segmentation tool would give them."""

import numpy as np
from scipy import ndimage
from scipy.spatial.transform import Rotation

from surgical_planning.anatomy.model import Anatomy, Grid, Layer, Structure, Voxels

ABL_NAMES = {
    "sigmoid_sinus": "Sigmoid Sinus",
    "sinus_and_dura": "Internal Auditory Canal and Dura",
    "dura": "Internal Auditory Canal and Dura",
    "internal_auditory_canal": "Internal Auditory Canal and Dura",
    "facial_nerve": "Facial Nerve",
    "bony_labyrinth": "Bony Inner Ear",
    "cochlea": "Bony Inner Ear",
    "semicircular_canals": "Bony Inner Ear",
    "malleus": "Malleus",
    "incus": "Incus",
    "stapes": "Stapes",
    "internal_carotid_artery": "Carotid Artery",
    "external_auditory_canal": "External Auditory Canal",
}


def layer_of(anatomy):
    return next(iter(anatomy.structures.values())).parts[0].layer


def on_layer(anatomy, layer):
    structures = [
        Structure(name, tuple(Voxels(layer, part.value) for part in structure.parts))
        for name, structure in anatomy.structures.items()
    ]
    return Anatomy.of(structures, layer.grid)


def moved(anatomy, matrix):
    layer, affine = layer_of(anatomy), np.eye(4)
    affine[:3, :3] = matrix
    return on_layer(
        anatomy, Layer(layer.labels, Grid(layer.grid.shape, affine @ layer.grid.ijk_to_ras))
    )


def mirrored(anatomy):
    return moved(anatomy, np.diag([-1.0, 1.0, 1.0]))


def tilted(anatomy, degrees=(12, -8, 10)):
    """The head lies askew in the scanner."""
    return moved(anatomy, Rotation.from_euler("xyz", degrees, degrees=True).as_matrix())


def resampled(anatomy, spacing=(0.25, 0.3, 0.35), degrees=(20, 15, -25)):
    """The same anatomy in RAS, on a turned grid of other voxels."""
    layer, ijk_to_ras = layer_of(anatomy), np.eye(4)
    ijk_to_ras[:3, :3] = Rotation.from_euler("xyz", degrees, degrees=True).as_matrix() * spacing
    corners = layer.grid.corners() @ np.linalg.inv(ijk_to_ras[:3, :3]).T
    ijk_to_ras[:3, 3] = ijk_to_ras[:3, :3] @ corners.min(axis=0)
    shape = tuple(int(n) + 1 for n in np.ptp(corners, axis=0))
    to_old = np.linalg.inv(layer.grid.ijk_to_ras) @ ijk_to_ras
    labels = ndimage.affine_transform(layer.labels.T, to_old, output_shape=shape, order=0)
    return on_layer(anatomy, Layer(labels.T, Grid(shape, ijk_to_ras)))


def renamed(anatomy, names, keep_others=True):
    """A name that maps to None is dropped."""
    new = {name: names.get(name, name if keep_others else None) for name in anatomy.structures}
    kept = [Structure(new[name], s.parts) for name, s in anatomy.structures.items() if new[name]]
    return Anatomy.of(kept, anatomy.grid)


def with_the_other_ear(anatomy):
    """A right phantom and its mirror image in one label map, each label holding both sides."""
    layer = layer_of(anatomy)
    ijk_to_ras = layer.grid.ijk_to_ras.copy()
    between = round(2 * ijk_to_ras[0, 3] / ijk_to_ras[0, 0]) - 1
    left = np.pad(layer.labels[..., ::-1], ((0, 0), (0, 0), (0, between)))
    ijk_to_ras[0, 3] -= left.shape[2] * ijk_to_ras[0, 0]
    labels = np.concatenate([left, layer.labels], axis=2)
    return on_layer(anatomy, Layer(labels, Grid(labels.shape[::-1], ijk_to_ras)))
