import cv2
import numpy as np
import pytest

from harness import vision
from harness.data.decoding import read_image, read_mask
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


@pytest.mark.parametrize(
    ("background", "body"),
    [
        ((80, 135, 240), (150, 100, 50)),
        ((80, 135, 240), (30, 25, 30)),
        ((240, 240, 240), (70, 70, 70)),
    ],
)
def test_segmentation_needs_no_fixed_colour_and_ignores_dark_edges(background, body):
    pixels = np.where(tadpole(20)[..., None], body, background).astype(np.uint8)
    pixels[:, :12] //= 4
    assert overlap(vision.segment(pixels), tadpole(20)) > 0.9


def test_nothing_is_found_in_an_empty_frame():
    assert not vision.segment(np.full((90, 120, 3), (80, 135, 240), np.uint8)).any()
    assert not vision.segment(np.zeros((1, 500, 3), np.uint8)).any()


def test_segmentation_agrees_with_the_publishers_masks(real_data, load):
    samples = load("stonefly9", data=real_data("stonefly9-sample")).samples.items
    overlaps = [
        overlap(vision.segment(read_image(sample.path)), read_mask(sample.mask, (960, 1280)))
        for sample in samples
        if sample.mask
    ]
    assert len(overlaps) == 36
    assert np.median(overlaps) > 0.85
    assert min(overlaps) > 0.6
