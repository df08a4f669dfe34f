import numpy as np
import pytest

import surgical_planning as sp
from damage import damaged
from surgical_planning.anatomy.fields import Field
from surgical_planning.anatomy.isosurface import filled
from surgical_planning.anatomy.overlap import dice
from surgical_planning.anatomy.packing import masks_of, structure_of
from surgical_planning.segmentation.regularising import Regulariser
from surgical_planning.segmentation.shapes.building import Specimen, build_shape
from surgical_planning.segmentation.shapes.evidence import Evidence
from surgical_planning.segmentation.shapes.pasm import to_evidence
from surgical_planning.segmentation.shapes.placing import placed
from surgical_planning.segmentation.shapes.statistics import principal_components
from toy_body import toy_body


def genus(triangles):
    return 1 - (len(np.unique(triangles)) - len(triangles) // 2) // 2


def test_shapes_keep_their_loops_and_their_sides(toy_model):
    shapes = toy_model.shapes
    assert [genus(shapes[name].net.triangles) for name in ("vessel", "ring")] == [0, 1]
    assert shapes["gland_right"].mean == pytest.approx(shapes["gland_left"].mean * (-1, 1, 1))
    assert all(shape.volume > 0 for shape in shapes.values())


def test_principal_components_find_the_one_way_in_which_shapes_differ(toy_model):
    template, rng = toy_model.shapes["gland_left"], np.random.default_rng(0)
    amounts = rng.normal(0, 0.1, 12)
    shapes = np.array([template.mean * (1, 1, 1 + a) + rng.normal(0, 30, 3) for a in amounts])
    model, quality = principal_components(template, shapes, 1.0)
    assert quality.compactness == pytest.approx((1.0,), abs=1e-3)
    assert quality.generalisation < 0.01
    assert 0 < quality.specificity < 0.5
    assert np.abs(model.modes[0, :, 2]) == pytest.approx(
        np.abs(template.mean[:, 2]) * amounts.std(ddof=1), abs=0.03
    )


def test_the_smoothest_departure_solves_its_equations(toy_model):
    net, rng = toy_model.shapes["gland_left"].net, np.random.default_rng(0)
    pulls, weights, adjacent = (
        rng.normal(size=(net.size, 3)),
        rng.random(net.size),
        net.neighbours.toarray(),
    )
    matrix = np.diag(weights + 7 * adjacent.sum(1)) - 7 * adjacent
    assert net.smoothest(pulls, weights, 7) == pytest.approx(np.linalg.solve(matrix, pulls))


@pytest.mark.parametrize("start", ["nonrigid", "rigid"])
def test_breaks_are_bridged_and_islands_set_apart_but_no_voxel_is_lost(toy_model, start):
    _, truth = toy_body(110)
    broken = damaged(truth, np.random.default_rng(0), islands=2)
    result = sp.regularize(broken, toy_model, start=start)
    masks = {name: mask.within(truth.grid) for name, mask in masks_of(result.anatomy).items()}
    for name, score in sp.score_segmentation(result.anatomy, truth).items():
        assert (score.pieces, score.dice > 0.93) == (1, True), (name, score)
        assert "bridged" in " ".join(result.findings[name].doubts)
        given = masks_of(broken)[name].within(truth.grid)
        assert not (given & ~masks[name] & ~masks[f"{name}_fragment"]).any()
    assert genus(result.meshes["ring"].triangles) == 1


def test_whole_labels_are_not_doubted_and_other_segments_pass_through(toy_model):
    _, truth = toy_body(111)
    masks = masks_of(truth)
    names = {"Gland Left": "gland_left", "Main pipe": "vessel", "tumour": "ring"}
    anatomy = sp.Anatomy.of(
        (structure_of(new, masks[old]) for new, old in names.items()), truth.grid
    )
    result = sp.regularize(anatomy, toy_model, names={"main pipe": "vessel"})
    statuses = {name: finding.status for name, finding in result.findings.items()}
    assert statuses == {
        "gland_left": "found",
        "main_pipe": "found",
        "ring": "missing",
        "gland_right": "missing",
    }
    assert sp.score_segmentation(result.anatomy, anatomy)["tumour"].dice == 1


@pytest.mark.parametrize(("chance", "kept"), [(0.97, True), (0.7, False)])
def test_an_island_is_kept_and_flagged_just_if_the_networks_are_sure(toy_model, chance, kept):
    _, truth = toy_body(112)
    belief = masks_of(truth)["gland_left"].within(truth.grid) * np.float32(0.99)
    belief[32:35, 32:35, 32:35] = chance
    organ = next(each for each in toy_model.description.structures if each.name == "gland_left")
    outcome = Regulariser(toy_model, truth.grid)(organ, Field(belief, truth.grid))
    assert outcome.mask.within(truth.grid)[32:35, 32:35, 32:35].sum() == 27 * kept
    assert ("was kept, near RAS (27, 27, 27)" in " ".join(outcome.finding.doubts)) == kept


def test_a_structure_that_the_scan_cuts_off_ends_with_the_scan(toy_model):
    _, truth = toy_body(113, height=44)
    result = sp.regularize(truth, toy_model)
    assert all(s.dice > 0.95 for s in sp.score_segmentation(result.anatomy, truth).values())
    assert "edge of the scan" in result.findings["vessel"].notes[0]
    assert result.meshes["vessel"].vertices[:, 2].max() == pytest.approx(4, abs=0.3)


@pytest.mark.parametrize(
    ("name", "loops"), [("bony_labyrinth", 3), ("facial_nerve", 0), ("chorda_tympani", 0)]
)
def test_a_model_of_right_ears_fits_a_real_left_one(shared, name, loops):
    ears = [
        sp.read_anatomy(shared / "data" / "temporal_bone" / f"{ear}.seg.nrrd")
        for ear in ("rt138", "rt143", "lt151")
    ]
    *right, left = (Specimen(masks_of(ear, [name])[name], ear.grid) for ear in ears)
    shape, _ = build_shape(right, 0.4, True, lambda *_: None)
    evidence = Evidence.of(left.mask, left.scanned, shape)
    fit = to_evidence(placed([shape, shape.mirrored], evidence), evidence).fit
    assert genus(shape.net.triangles) == loops
    assert dice(filled(fit.mesh, left.scanned), left.mask) > 0.85
    assert fit.shape is shape.mirrored or name == "chorda_tympani"  # which is nearly straight


def test_a_fragment_is_avoided_but_does_not_pass_for_the_nerve():
    matching = sp.match_segments(["facial_nerve_fragment"], "cochlea")
    assert "facial_nerve" in matching.missing
    assert matching.matches[0].use == "avoid"
