"""Finding the animals in a dish, and measuring their bodies."""

import csv

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from harness import HarnessError, vision
from harness.data import read_image, synthetic
from harness.data.synthetic_dishes import WHITE, curled, draw_dish

BROWN, FLOOR = (110, 70, 30), (225, 235, 235)


def larva(length, curl=0.0, seed=0):
    skin = synthetic.draw_specimen(synthetic.make_taxon(seed, 0), np.random.default_rng(seed))
    return curled(
        skin, curl * skin.shape[1] / synthetic.BODY_LENGTH, length / synthetic.BODY_LENGTH
    )


def dish(*bodies):
    """A round dish on a dark table. A body is its centre, its two half axes and its angle."""
    pixels = np.full((900, 1000, 3), 70, np.uint8)
    cv2.circle(pixels, (500, 450), 430, FLOOR, -1)
    for centre, axes, angle in bodies:
        cv2.ellipse(pixels, centre, axes, angle, 0, 360, BROWN, -1)
    return pixels


def holds(animal, x, y):
    height, width = animal.mask.shape
    x, y = x - animal.x, y - animal.y
    return 0 <= x < width and 0 <= y < height and bool(animal.mask[y, x])


def whole_mask(animal, shape):
    mask = np.zeros(shape[:2], np.bool_)
    mask[animal.y :, animal.x :][: len(animal.mask), : animal.mask.shape[1]] = animal.mask
    return mask


@pytest.mark.parametrize("floor", [WHITE, (0.31, 0.53, 0.94), (0.08, 0.08, 0.09)], ids=str)
def test_each_animal_is_found_once_and_no_rim_glare_label_bar_or_leg(floor):
    cut_outs = [larva(60 + 8 * n, n / 4, n) for n in range(8)]
    pixels, drawn = draw_dish(cut_outs, (1400, 1100), np.random.default_rng(1), floor=floor)
    found = [whole_mask(each, pixels.shape) for each in vision.find_animals(pixels)]
    assert len(found) == len(drawn)
    for mask in (whole_mask(each, pixels.shape) for each in drawn):
        assert max((mask & own).sum() / (mask | own).sum() for own in found) > 0.65


@pytest.mark.parametrize("light", [0.8, 0.5])
@pytest.mark.parametrize(
    ("centre", "radius", "blur"),
    [((1300, 450), 720, 8), ((1300, 450), 900, 14), ((700, 500), 170, 8), ((500, 900), 330, 8)],
)
def test_no_animal_is_lost_in_a_shadow_or_on_its_edge(centre, radius, blur, light):
    places = [(x, y) for x in range(260, 800, 105) for y in range(250, 700, 130)]
    shadow = cv2.circle(np.ones((900, 1000), np.float32), centre, radius, light, -1)
    pixels = dish(*((place, (28, 10), 40 * n) for n, place in enumerate(places)))
    found = vision.find_animals(
        np.uint8(pixels * cv2.GaussianBlur(shadow, (0, 0), blur)[..., None])
    )
    assert len(found) == len(places)
    assert all(any(holds(each, *place) for each in found) for place in places)


def test_a_smooth_white_body_is_in_doubt_and_a_round_spot_is_glare():
    pixels = np.full((1500, 2000, 3), 25, np.uint8)
    cv2.ellipse(pixels, (600, 700), (90, 24), 0, 0, 360, (250, 250, 250), -1)
    cv2.ellipse(pixels, (1000, 700), (90, 24), 0, 0, 360, (225, 210, 170), -1)
    cv2.circle(pixels, (1400, 700), 30, (255, 255, 255), -1)
    found = sorted(vision.find_animals(pixels), key=lambda each: each.x)
    assert [each.doubt for each in found] == ["may be glare", ""]


def test_a_pale_wing_and_a_thin_leg_stay_with_their_body_and_add_no_length():
    pixels = dish(((500, 450), (40, 14), 0))
    cv2.ellipse(pixels, (568, 450), (30, 9), 0, 0, 360, (200, 208, 200), -1)
    cv2.line(pixels, (500, 450), (470, 560), BROWN, 1)
    [animal] = vision.find_animals(pixels)
    assert (holds(animal, 590, 450), holds(animal, 470, 560), animal.doubt) == (True, True, "")
    assert vision.body_length(animal.solid) == pytest.approx(81, rel=0.05)


def test_animals_whose_legs_cross_are_parted_and_both_are_in_doubt():
    pixels = dish(((400, 450), (30, 18), 0), ((600, 450), (25, 15), 90))
    cv2.polylines(pixels, [np.array([(400, 450), (500, 380), (600, 450)])], False, BROWN, 3)
    left, right = sorted(vision.find_animals(pixels), key=lambda each: each.x)
    assert (holds(left, 400, 450), holds(right, 600, 450)) == (True, True)
    assert {left.doubt, right.doubt} == {"touches another"}


@pytest.mark.parametrize(
    "other",
    [((578, 450), (40, 12), 0), ((500, 500), (40, 12), 90), ((530, 470), (40, 12), 0)],
    ids=["end to end", "end to side", "side by side"],
)
def test_bodies_that_touch_never_pass_for_one_sure_animal(other):
    found = vision.find_animals(dish(((500, 450), (40, 12), 0), other))
    assert found
    assert all(each.doubt for each in found)


def test_an_animal_against_the_rim_and_a_thin_worm_are_counted():
    pixels = dish(((500, 34), (35, 13), 0))
    cv2.ellipse(pixels, (400, 500), (50, 50), 0, 20, 160, BROWN, 5)
    assert sorted(each.doubt for each in vision.find_animals(pixels)) == ["", "cut off by the rim"]


def test_two_dishes_in_one_photograph_are_both_searched():
    one = dish(((500, 450), (40, 14), 0))
    assert len(vision.find_animals(np.hstack([one, one]))) == 2


def test_heaps_of_animals_are_refused():
    random = np.random.default_rng(0)
    centres = np.repeat(random.integers(250, 700, (9, 2)), 10, axis=0)
    centres += random.integers(-36, 36, centres.shape)
    with pytest.raises(HarnessError, match="too crowded"):
        vision.find_animals(
            dish(*((own, (20, 6), n * 37) for n, own in enumerate(centres.tolist())))
        )


def test_a_dish_of_ants_is_not_taken_for_heaps():
    places = [(x, y) for x in range(250, 750, 130) for y in range(250, 700, 110)]
    parts = (-26, (9, 8)), (0, (15, 7)), (36, (17, 12)), (0, (30, 1))
    pixels = dish(*(((x + along, y), axes, 0) for x, y in places for along, axes in parts))
    assert len(vision.find_animals(pixels)) == len(places)


def test_real_dishes_are_counted_and_a_crowded_one_is_refused(real_data):
    folder = real_data("dishes")
    points = list(csv.DictReader((folder / "points.csv").read_text("utf-8").splitlines()))
    for name in {point["file"] for point in points}:
        own = [point for point in points if point["file"] == name]
        found = vision.find_animals(read_image(folder / name))
        assert sum(point["kind"] == "animal" for point in own) <= len(found) <= len(own) + 1
    with pytest.raises(HarnessError, match="too crowded"):
        vision.find_animals(read_image(folder / "crowded-larvae.png"))


@pytest.mark.parametrize("length", [50, 250])
@pytest.mark.parametrize("curl", [0, 1.5, -3])
def test_a_length_follows_the_curl_and_leaves_out_the_limbs(length, curl):
    lengths = [vision.body_length(larva(length, curl, 6 * n)[..., 3] > 0.5) for n in range(3)]
    assert np.median(lengths) == pytest.approx(length, rel=0.05)


@pytest.mark.parametrize("axes", [(30, 30), (40, 25), (60, 4)], ids=str)
def test_an_oval_is_as_long_as_its_axis(axes):
    mask = cv2.ellipse(np.zeros((150, 150), np.uint8), (75, 75), axes, 30, 0, 360, 1, -1) > 0
    assert vision.body_length(mask) == pytest.approx(2 * axes[0] + 1, rel=0.05)


@settings(max_examples=150)
@given(arrays(np.bool_, st.tuples(st.integers(1, 9), st.integers(1, 9))), st.integers(1, 20))
def test_any_mask_has_a_length_and_any_picture_can_be_searched(mask, times):
    mask = np.kron(mask, np.ones((times, times))) > 0
    assert mask.any() <= vision.body_length(mask) + 0.5 <= mask.size + 2
    pixels = np.where(np.pad(mask, 6 * times)[..., None], BROWN, FLOOR).astype(np.uint8)
    assert all(each.mask.any() for each in vision.find_animals(pixels))
