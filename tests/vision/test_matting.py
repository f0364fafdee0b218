import numpy as np
import pytest

from harness.vision.segmentation import bayesian_matte

RAMP = np.tile(np.clip((np.arange(60) - 22) / 16, 0, 1), (120, 1))


def mixed(front, back, noise=0.0):
    pixels = RAMP[..., None] * front + (1 - RAMP[..., None]) * back
    pixels = pixels + np.random.default_rng(0).normal(0, noise, pixels.shape)
    return np.clip(pixels, 0, 255).round().astype(np.uint8)


@pytest.mark.parametrize("back", [(80, 135, 240), (240, 240, 240)])
def test_a_noisy_ramp_of_opacity_is_recovered(back):
    alpha = bayesian_matte(mixed((150, 100, 50), back, noise=3), RAMP == 1, RAMP == 0)
    assert np.abs(alpha - RAMP).max() < 0.1
    assert np.abs(alpha - RAMP).mean() < 0.01


def test_colour_models_are_local():
    """The top's foreground colour is the bottom's background colour."""
    top = (np.arange(120) < 60)[:, None, None]
    red, blue = (200, 40, 40), (40, 40, 200)
    pixels = mixed(np.where(top, red, blue), np.where(top, blue, red))
    errors = np.abs(bayesian_matte(pixels, RAMP == 1, RAMP == 0) - RAMP)
    assert max(errors[:20].max(), errors[100:].max()) < 0.1


def test_shading_keeps_a_shadow_from_counting_as_a_dark_specimen():
    back = np.array((80, 135, 240))
    pixels = mixed((60, 40, 20), back)
    pixels[:, 10:15] = 0.7 * back
    background = RAMP == 0
    background[:, 10:15] = False
    assert bayesian_matte(pixels, RAMP == 1, background)[:, 10:15].min() > 0.2
    assert bayesian_matte(pixels, RAMP == 1, background, shading=0.3)[:, 10:15].max() < 0.1


def test_with_one_side_unknown_the_trimap_is_returned():
    pixels, nothing = mixed((0, 0, 0), (255, 255, 255)), np.zeros(RAMP.shape, np.bool_)
    assert not bayesian_matte(pixels, nothing, RAMP == 0).any()
    assert np.array_equal(bayesian_matte(pixels, RAMP == 1, nothing), RAMP == 1)
