import cv2
import numpy as np
import pytest

from harness import vision
from harness.data.imaging.masks import read_mask
from harness.data.imaging.reading import read_image
from harness.vision.specimens import cut_out, without_specks


def tadpole(degrees):
    mask = np.zeros((240, 320), np.uint8)
    cv2.circle(mask, (110, 120), 25, 1, -1)
    cv2.fillPoly(mask, [np.array([(110, 97), (240, 120), (110, 143)])], 1)
    return cv2.warpAffine(mask, cv2.getRotationMatrix2D((160, 120), degrees, 1), (320, 240)) > 0


def overlap(first, second):
    return (first & second).sum() / (first | second).sum()


@pytest.mark.parametrize("degrees", [0, 37, 90, 180, 251])
def test_any_pose_becomes_level_with_the_heavy_end_left(degrees):
    mask = tadpole(degrees)
    posed = cut_out(np.dstack([mask * np.uint8(255)] * 3), mask, turn=True, margin=8)
    height, width = posed.mask.shape
    assert (height, width) == pytest.approx((51 + 16, 156 + 16), abs=5)
    assert posed.mask[:, : width // 2].sum() > 2 * posed.mask[:, width // 2 :].sum()
    assert overlap(posed.pixels[..., 0] > 127, posed.mask) > 0.97


def test_without_turning_the_pixels_are_only_cropped():
    pixels = np.random.default_rng(0).integers(256, size=(240, 320, 3), dtype=np.uint8)
    posed = cut_out(pixels, tadpole(37), turn=False, margin=8)
    assert np.array_equal(posed.pixels[posed.mask], pixels[tadpole(37)])
    corners = np.array([[7.5, 7.5], np.array(posed.mask.shape[::-1]) - 8.5], np.float32)
    assert posed.relative(corners).tolist() == [[0, 0], [1, 1]]


def test_dust_is_taken_off_a_mask():
    dusty = tadpole(0)
    dusty[3:6, 3:6] = True
    assert np.array_equal(without_specks(dusty), tadpole(0))


BLUE, WHITE = (80, 135, 240), (240, 240, 240)


def dish(background, size=(320, 240)):
    """An empty dish: uneven light, a wall, shadows at the edges, bubbles, dust and noise."""
    random = np.random.default_rng(0)
    y, x = np.mgrid[:240, :320]
    light = 1 - 0.1 * y / 240 - 0.5 * np.exp(-(((x - 319) / 22) ** 2))
    light *= 1 - 0.35 * np.exp(-((x - 60) ** 2 / 3000 + y**2 / 500))
    light[:, :10] = 0.25
    pixels = light[..., None] * background
    for centre, radius in (((50, 200), 11), ((255, 40), 7), ((150, 190), 5)):
        cv2.circle(pixels, centre, radius, np.multiply(background, 0.55).tolist(), 1)
        cv2.circle(pixels, centre, radius // 3, (255, 255, 255), -1)
    for centre in random.integers((320, 240), size=(25, 2)).tolist():
        cv2.circle(pixels, centre, 1, (60, 50, 40), -1)
    pixels = cv2.resize(pixels, size)
    return pixels + random.normal(0, 2, pixels.shape)


def composite(front, alpha, back):
    alpha = alpha[..., None].astype(np.float32)
    return np.clip(alpha * front + (1 - alpha) * back, 0, 255).round().astype(np.uint8)


@pytest.mark.parametrize("size", [(128, 96), (320, 240), (1280, 960)])
@pytest.mark.parametrize(
    ("background", "body"),
    [
        (BLUE, (150, 100, 50)),
        (BLUE, (30, 25, 30)),
        (BLUE, (235, 225, 200)),
        (WHITE, (70, 70, 70)),
        (WHITE, (190, 150, 90)),
        ((60, 170, 80), (150, 100, 50)),
    ],
)
def test_segmentation_needs_no_fixed_colour_and_ignores_clutter(background, body, size):
    alpha = cv2.resize(tadpole(20).astype(np.float32), size, interpolation=cv2.INTER_AREA)
    pixels = composite(np.array(body), alpha, dish(background, size))
    mask, flaw = vision.find_specimen(pixels)
    assert overlap(mask, alpha > 0.5) > 0.93
    assert flaw is None


@pytest.mark.parametrize("background", [BLUE, WHITE])
def test_a_specimen_against_the_wall_is_parted_from_it(background):
    mask = np.roll(tadpole(0), -75, axis=1)
    pixels = composite(np.array((150, 100, 50)), mask, dish(background))
    assert overlap(vision.segment(pixels), mask) > 0.93


def test_the_matte_gives_a_translucent_fin_its_opacity():
    alpha = tadpole(0).astype(np.float32)
    alpha[88:96, 100:120] = 0.25
    found = vision.matte(composite(np.array((150, 100, 50)), alpha, np.array(BLUE)))
    assert found[94:96, 106:114] == pytest.approx(alpha[94:96, 106:114], abs=0.07)
    assert np.abs(found - alpha).mean() < 0.002


@pytest.mark.parametrize("shape", [(90, 120), (1, 500), (1, 1), (2000, 3)])
def test_nothing_is_found_in_an_empty_frame(shape):
    pixels = np.random.default_rng(0).normal(BLUE, 2, (*shape, 3)).astype(np.uint8)
    mask = vision.segment(pixels)
    assert mask.shape == shape
    assert not mask.any()
    assert not vision.matte(pixels).any()


@pytest.fixture
def masked_stoneflies(real_data, load):
    samples = load("stonefly9", data=real_data("stonefly9-sample")).samples.items
    return [sample for sample in samples if sample.mask]


def test_segmentation_agrees_with_the_publishers_masks(masked_stoneflies):
    overlaps = [
        overlap(vision.segment(read_image(sample.path)), read_mask(sample.mask, (960, 1280)))
        for sample in masked_stoneflies
    ]
    assert len(overlaps) == 36
    assert np.median(overlaps) > 0.895
    assert min(overlaps) > 0.7


def test_real_specimens_are_found_on_white(masked_stoneflies):
    overlaps, white = [], dish(WHITE)
    for sample in masked_stoneflies:
        mask = without_specks(read_mask(sample.mask, (240, 320)))
        pixels = composite(read_image(sample.path, frame=320), mask, white)
        overlaps.append(overlap(vision.segment(pixels), mask))
    assert np.median(overlaps) > 0.9
    assert min(overlaps) > 0.7
