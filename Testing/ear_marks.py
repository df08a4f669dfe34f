"""Marks for the guided route, model-placed from an ear's true labels, as its advice asks."""

import numpy as np
from scipy import ndimage, sparse
from scipy.spatial import cKDTree

from surgical_planning.anatomy.fields import Field, united
from surgical_planning.anatomy.overlap import largest_piece
from surgical_planning.anatomy.packing import masks_of

MERGED = {
    "bony_labyrinth": ("bony_labyrinth", "cochlea", "semicircular_canals"),
    "sinus_and_dura": ("sinus_and_dura", "sigmoid_sinus", "jugular_bulb", "dura"),
}


def merged_masks(anatomy):
    masks = masks_of(anatomy)
    return masks | {
        whole: united(own) for whole, names in MERGED.items()
        if (own := [masks[name] for name in names if name in masks])
    }  # fmt: skip


def cells(mask, step=1):
    return mask.grid.to_ras(np.argwhere(mask.values[::step, ::step, ::step])[:, ::-1] * step)


def with_depths(mask, step=1):
    coarse = np.pad(mask.values[::step, ::step, ::step], 1)
    depths = ndimage.distance_transform_edt(coarse, step * mask.grid.spacing[::-1])
    return cells(mask, step), depths[coarse]


def nearest(points, to):
    return points[np.linalg.norm(points - to, axis=1).argmin()]


def furthest(points, start):
    return points[np.linalg.norm(points - start, axis=1).argmax()]


def centre_line(mask, apart, step=1):
    """The middles of slabs across the longest way through a tube."""
    points = cells(largest_piece(mask), step)
    tree = cKDTree(points)
    graph = tree.sparse_distance_matrix(tree, 1.8 * step * mask.grid.spacing.max()).tocsr()
    end = len(points) // 2
    for _ in range(3):
        along = np.nan_to_num(sparse.csgraph.dijkstra(graph, indices=end), posinf=-9)
        end = along.argmax()
    inset = min(apart / 6, 0.4) if step == 1 else 2.5
    places = np.linspace(inset, along.max() - inset, max(round(along.max() / apart), 2) + 1)
    return np.array([points[np.abs(along - at) < 0.4 * step].mean(axis=0) for at in places])


def in_the_labyrinth(mask, outwards):
    """In the vestibule, the cochlea, and the arches that lie furthest up, back and out."""
    points, depths = with_depths(mask)
    marks = [points[depths.argmax()]]
    for direction in ([-0.6, 0.7, -0.3], [0, 0, 1], [0.3, -1, -0.2], [1, -0.2, 0]):
        tip = points[(points @ (np.array(direction) * [outwards, 1, 1])).argmax()]
        near = np.linalg.norm(points - tip, axis=1) < 1.2
        marks.append(points[near][depths[near].argmax()])
    return np.array(marks)


def on_the_ossicles(masks):
    stapes, labyrinth = cells(masks["stapes"]), cKDTree(cells(masks["bony_labyrinth"]))
    gaps = labyrinth.query(stapes)[0]
    head, plate = stapes[gaps.argmax()], stapes[gaps < gaps.min() + 0.6]
    front = furthest(plate, plate.mean(axis=0))
    marks = {"stapes": np.array([head, front, furthest(plate, front)])}
    for name in ("malleus", "incus"):
        points, depths = with_depths(masks[name])
        body = points[depths.argmax()]
        marks[name] = np.vstack([body, centre_line(masks[name], 3)])
    return marks


def on_the_eardrum(canal, middle):
    """The corners of the largest flat patch at the canal's inner end that faces inwards."""
    rim = cells(Field(canal.values & ~ndimage.binary_erosion(canal.values), canal.grid))
    rim = rim[np.linalg.norm(rim - nearest(rim, middle), axis=1) < 9]
    a, b, c = np.random.default_rng(0).choice(rim, (3, 600))
    normals = np.cross(b - a, c - a)
    normals /= np.linalg.norm(normals, axis=1, keepdims=True) + 1e-9
    on_plane = np.abs(rim @ normals.T - (a * normals).sum(axis=1)) < 0.4
    face = rim[on_plane[:, (on_plane.sum(axis=0) * (np.abs(normals[:, 0]) > 0.55)).argmax()]]
    first = furthest(face, face.mean(axis=0))
    second = furthest(face, first)
    third = face[np.linalg.norm(np.cross(face - first, second - first), axis=1).argmax()]
    return np.array([first, second, third])


def in_the_cranium(masks, middle, outwards):
    """The real ears have one label for dura and veins, so these go by where they usually lie."""
    points, bone = (cells(masks[name], 3) for name in ("sinus_and_dura", "bone"))
    room = cKDTree(bone).query(points)[0]
    lateral, anterior, superior = ((points - middle) * [outwards, 1, 1]).T

    def best(where, score):
        return points[where][score[where].argmax()]

    roomy = room > 2
    inside, dura = [], cells(masks["dura"], 2) if "dura" in masks else points[roomy]
    for offset in ([5 * outwards, 5, 14], [0, -16, 0]):
        at = nearest(dura, middle + offset)
        away = at - bone[np.argsort(np.linalg.norm(bone - at, axis=1))[:30]].mean(axis=0)
        inside.append(at + 2 * away / np.linalg.norm(away) if "dura" in masks else at)
    marks = {"dura": np.array(inside)}
    if "sigmoid_sinus" in masks:
        return marks | {n: centre_line(masks[n], 7, 2) for n in ("sigmoid_sinus", "jugular_bulb")}
    levels = [roomy & (anterior < -9) & (np.abs(superior - z) < 1) for z in (3, -3, -9, -15)]
    below = roomy & (superior < -5) & (np.hypot(lateral, anterior + 2) < 9)
    return marks | {
        "sigmoid_sinus": np.array([best(at, lateral + anterior / 2) for at in levels if at.any()]),
        "jugular_bulb": best(below, room + superior / 2)[None],
    }


def marks_from(anatomy, round_window, error=0.0, seed=0):
    """The side, and the marks, each off by `error` mm (a standard deviation) along each axis."""
    masks = merged_masks(anatomy)
    middle = cells(masks["bony_labyrinth"]).mean(axis=0)
    outwards = np.sign(cells(masks["malleus"])[:, 0].mean() - middle[0])
    canal = masks["external_auditory_canal"]
    marks = {
        "bony_labyrinth": in_the_labyrinth(masks["bony_labyrinth"], outwards),
        "round_window": np.array([round_window]),
        "facial_nerve": centre_line(masks["facial_nerve"], 2),
        "chorda_tympani": centre_line(masks["chorda_tympani"], 2),
        **on_the_ossicles(masks),
        "external_auditory_canal": centre_line(canal, 5, 3),
        "eardrum": on_the_eardrum(canal, middle),
        "internal_auditory_canal": centre_line(masks["internal_auditory_canal"], 5, 2),
        "internal_carotid_artery": centre_line(masks["internal_carotid_artery"], 5, 3),
        **in_the_cranium(masks, middle, outwards),
    }
    rng = np.random.default_rng(seed)
    marks = {name: at + rng.normal(0, error, at.shape) for name, at in marks.items()}
    return "right" if outwards > 0 else "left", marks


def dice_by_name(result, truth):
    """On the truth's voxels, for each structure that both have."""
    ours, scores = merged_masks(result), {}
    for name, true in merged_masks(truth).items():
        if name in ours:
            found = ours[name].padded().resampled(truth.grid)
            both = Field(found.values >= 0.5, found.grid)
            shared = np.count_nonzero(both.within(true.grid) & true.values)
            scores[name] = 2 * shared / (both.values.sum() + true.values.sum())
    return scores
