import numpy as np
import pytest
from scipy import ndimage
from scipy.spatial import KDTree

from surgical_planning.errors import InputError
from surgical_planning.phantom import temporal_bone

RADIUS = 0.5
MARGINS = {"facial_nerve": 0.4}
MARGINS |= dict.fromkeys(("chorda_tympani", "malleus", "incus", "stapes", "cochlea"), 0.3)
MARGINS |= dict.fromkeys(("semicircular_canals", "external_auditory_canal"), 0.3)
MARGINS |= dict.fromkeys(("sigmoid_sinus", "jugular_bulb", "internal_carotid_artery", "dura"), 0.5)


@pytest.fixture(scope="module", params=[(0, 0.25, "right"), (1, 0.25, "left"), (2, 0.35, "right")])
def an_ear(request):
    return temporal_bone(*request.param)


def mask(phantom, name):
    (part,) = phantom.anatomy[name].parts
    return part.layer.labels == part.value


def centres(phantom, name):
    return phantom.anatomy.grid.to_ras(np.argwhere(mask(phantom, name))[:, ::-1])


def distance_to_centres(phantom, name, points):
    return KDTree(centres(phantom, name)).query(points, distance_upper_bound=3)[0].min()


def lies_in(phantom, name, point):
    return mask(phantom, name)[tuple(np.rint(phantom.anatomy.grid.to_ijk(point)).astype(int)[::-1])]


@pytest.mark.parametrize("route", ["cochlea", "cochlea_straight", "retrolabyrinthine"])
def test_a_drill_fits_along_each_route(an_ear, route):
    points = an_ear.routes[route]
    step = np.linalg.norm(points[1] - points[0])
    unseen = np.linalg.norm(an_ear.anatomy.grid.spacing) / 2 + step
    beyond_contact = points[
        np.linalg.norm(points - an_ear.round_window.position, axis=1) > 3 - step
    ]
    for name, margin in MARGINS.items():
        guarded = beyond_contact if name == "cochlea" else points
        assert distance_to_centres(an_ear, name, guarded) - unseen >= RADIUS + margin, name
    curvature = np.linalg.norm(np.diff(points, 2, axis=0), axis=1).max() / step**2
    assert curvature <= (1e-9 if route == "cochlea_straight" else 0.047)


def test_no_straight_line_leads_from_the_entry_to_the_round_window(an_ear):
    line = np.linspace(an_ear.entry.position, an_ear.round_window.position, 300)
    assert distance_to_centres(an_ear, "facial_nerve", line) < RADIUS + MARGINS["facial_nerve"]


def test_landmarks_lie_on_their_structures_and_point_along_their_routes(an_ear):
    for landmark, route, name in (
        (an_ear.entry, "cochlea", "bone"),
        (an_ear.straight_entry, "cochlea_straight", "bone"),
        (an_ear.retrolabyrinthine_entry, "retrolabyrinthine", "bone"),
    ):
        position, direction = np.array(landmark)
        assert lies_in(an_ear, name, position + 0.6 * direction)
        assert not lies_in(an_ear, name, position - 0.6 * direction)
        chord = an_ear.routes[route][1] - position
        assert chord @ direction / np.linalg.norm(chord) > 0.99999
    position, direction = np.array(an_ear.round_window)
    assert lies_in(an_ear, "cochlea", position + 0.6 * direction)
    assert not lies_in(an_ear, "cochlea", position - 0.6 * direction)
    assert lies_in(an_ear, "internal_auditory_canal", np.array(an_ear.internal_canal.position))


@pytest.mark.parametrize("name", ["facial_nerve", "chorda_tympani", "cochlea", "stapes"])
def test_a_fine_structure_is_in_one_piece(an_ear, name):
    assert ndimage.label(mask(an_ear, name), np.ones((3, 3, 3)))[1] == 1


@pytest.mark.parametrize(("side", "lateral"), [("right", 1), ("left", -1)])
def test_the_ear_lies_as_in_a_patient(side, lateral):
    ear = temporal_bone(spacing=0.35, side=side)
    middle = {name: centres(ear, name).mean(axis=0) for name in ear.anatomy.structures}
    x, y, z = ({name: point[axis] for name, point in middle.items()} for axis in range(3))
    assert lateral * x["external_auditory_canal"] > lateral * x["malleus"] > lateral * x["cochlea"]
    assert lateral * x["cochlea"] > 0
    assert y["internal_carotid_artery"] > y["cochlea"] > y["semicircular_canals"]
    assert z["semicircular_canals"] > z["cochlea"] > z["jugular_bulb"]


def test_the_seed_decides_the_ear():
    first, again, other = (mask(temporal_bone(seed, 0.35), "cochlea") for seed in (5, 5, 6))
    assert (first == again).all()
    assert (first != other).any()


@pytest.mark.parametrize("options", [{"seed": -1}, {"spacing": 0}, {"side": "both"}])
def test_an_impossible_option_is_refused(options):
    with pytest.raises(InputError, match=next(iter(options))):
        temporal_bone(**options)
