import numpy as np
import pytest

from harness.networks.regime import Canvas, Variation
from harness.vision.specimens import Prepared


def bar(width, height):
    """White, off the middle of a black frame, and grey at its left end."""
    mask = np.zeros((300, 500), bool)
    mask[20 : 20 + height, 40 : 40 + width] = True
    pixels = np.repeat(mask[..., None] * np.uint8(255), 3, axis=2)
    pixels[20 : 20 + height, 40 : 40 + width // 4] = 200
    return Prepared(pixels, mask)


def extent(shown):
    rows, columns = np.nonzero(shown[..., 0] > 90)
    return columns.min(), columns.max() + 1, rows.min(), rows.max() + 1


def test_specimens_are_centred_at_one_scale_and_only_the_largest_shrink():
    canvas = Canvas(32, 64, 0.5)
    assert extent(canvas.show(bar(80, 20))) == (12, 52, 11, 21)
    assert extent(canvas.show(bar(40, 20))) == (22, 42, 11, 21)
    assert extent(canvas.show(bar(256, 40))) == (0, 64, 11, 21)


def test_a_variation_flips_turns_and_lights():
    canvas, image = Canvas(64, 64, 0.5), bar(80, 20)
    plain = canvas.show(image)
    assert np.array_equal(canvas.show(image, Variation(flips=(-1, 1))), plain[:, ::-1])
    assert np.array_equal(canvas.show(image, Variation(turn=90)), np.rot90(plain, -1))
    assert canvas.show(image, Variation(gain=0.5)) == pytest.approx(plain / 2, abs=0.5)


def test_the_canvas_has_the_shape_of_most_specimens():
    boxes = np.array([[200, 100]] * 9 + [[900, 900]])
    assert Canvas.for_boxes(boxes, 128, lambda h, w: (round(h), round(w))) == (64, 128, 0.64)
