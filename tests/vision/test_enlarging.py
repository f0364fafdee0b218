import numpy as np
from PIL import Image

from harness.vision.pictures import enlarged


def test_the_pixels_are_exactly_pillows():
    random = np.random.default_rng(0)
    shapes = [(1, 1), (1, 9), (2, 3), (256, 256), *random.integers(1, 90, (150, 2)).tolist()]
    for height, width in shapes:
        pixels = random.integers(256, size=(height, width, 3), dtype=np.uint8)
        pixels[::3] = 255 * (pixels[::3] > 127)  # hard edges overshoot, and must be clipped
        size = width + int(random.integers(200)), height + int(random.integers(200))
        expected = Image.fromarray(pixels).resize(size, Image.Resampling.BICUBIC)
        assert np.array_equal(enlarged(pixels, size), expected), (pixels.shape, size)
