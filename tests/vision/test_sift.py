import numpy as np
import pytest
from scipy import ndimage

from harness import vision


def picture(height=50, width=61):
    return ndimage.gaussian_filter(np.random.default_rng(0).random((height, width)) * 255, 1)


def raw_sift(image, patch, step):
    """The definition, one patch and one cell at a time."""
    cell = patch / 4
    dy, dx = np.gradient(image)
    turn = np.arctan2(dy, dx) / (2 * np.pi) * 8
    apart = np.abs((turn[..., None] - np.arange(8) + 4) % 8 - 4)
    planes = np.hypot(dx, dy)[..., None] * np.maximum(0, 1 - apart)
    reach = np.array([d for d in range(-patch, patch) if abs(d) < cell])
    taps = 1 - np.abs(reach) / cell
    pooled = ndimage.correlate(planes, np.outer(taps, taps)[..., None], mode="nearest")
    window = [
        np.exp(-(((reach + cell * (i - 1.5)) / (2 * cell)) ** 2) / 2).mean() for i in range(4)
    ]
    at = [int(i * cell + 0.5) for i in range(4)]
    return np.array(
        [
            np.ravel(
                [
                    [window[i] * window[j] * pooled[y + at[i], x + at[j]] for j in range(4)]
                    for i in range(4)
                ]
            )
            for y in range(0, image.shape[0] - at[3], step)
            for x in range(0, image.shape[1] - at[3], step)
        ]
    )


@pytest.mark.parametrize(("patch", "step"), [(16, 4), (16, 3), (36, 3), (10, 7), (4, 20), (24, 1)])
def test_matches_the_definition(patch, step):
    expected = vision.unit_length(
        np.minimum(vision.unit_length(raw_sift(picture(), patch, step)), 0.2)
    )
    values, _ = vision.dense_sift(picture(), patches=[patch], step=step, blur=False)
    assert values.dtype == np.uint8
    assert np.abs(values - np.minimum(512 * expected, 255)).max() < 0.6


def test_weak_patches_are_dropped_or_kept_short():
    image = picture() * np.linspace(0, 1, 61)
    contrast = raw_sift(image, 16, 4).sum(axis=1) / 13**2
    everything, _ = vision.dense_sift(image, blur=False)
    strong, _ = vision.dense_sift(image, min_contrast=5, blur=False)
    assert 0 < len(strong) < len(everything)
    assert np.array_equal(strong, everything[contrast >= 5])
    kept, _ = vision.dense_sift(image, min_contrast=5, keep_weak=True, blur=False)
    assert np.linalg.norm(kept / 512, axis=1) == pytest.approx(
        np.minimum(contrast / 5, 1), abs=0.02
    )


def test_patch_centres_lie_on_the_mask():
    mask = np.zeros((50, 61), bool)
    mask[10:30, 20:45] = True
    everything, centres = vision.dense_sift(picture(), patches=[16, 24])
    values, kept = vision.dense_sift(picture(), patches=[16, 24], mask=mask)
    inside = mask[centres[:, 1].astype(int), centres[:, 0].astype(int)]
    assert np.array_equal(values, everything[inside])
    assert np.array_equal(kept, centres[inside])


def test_a_flat_image_gives_zeros_and_a_tiny_one_nothing():
    assert not vision.dense_sift(np.full((40, 40), 200, np.uint8))[0].any()
    assert vision.dense_sift(np.ones((5, 90)))[0].shape == (0, 128)
