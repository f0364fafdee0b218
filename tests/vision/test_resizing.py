import numpy as np
from PIL import Image

from harness.vision.resizing import enlarged, resized_mask


def test_the_pixels_are_exactly_pillows():
    random = np.random.default_rng(0)
    shapes = [(1, 1), (1, 9), (2, 3), (256, 256), *random.integers(1, 90, (150, 2)).tolist()]
    for height, width in shapes:
        pixels = random.integers(256, size=(height, width, 3), dtype=np.uint8)
        pixels[::3] = 255 * (pixels[::3] > 127)  # hard edges overshoot, and must be clipped
        size = width + int(random.integers(200)), height + int(random.integers(200))
        expected = Image.fromarray(pixels).resize(size, Image.Resampling.BICUBIC)
        assert np.array_equal(enlarged(pixels, size), expected), (pixels.shape, size)


def test_a_resized_mask_is_pillows_to_the_last_pixel():
    random = np.random.default_rng(0)
    for trial in range(600):
        height, width = random.integers(1, 90, 2).tolist()
        scale = random.choice([0.1, 0.25, 1 / 3, 0.5, 1, 2, 2.5, random.uniform(0.05, 3)])
        size = max(1, round(width * scale)), max(1, round(height * scale))
        mask = np.zeros((height, width), bool)
        box = tuple(slice(*np.sort(random.integers(side + 1, size=2))) for side in mask.shape)
        mask[box] = random.random(mask[box].shape) < (0.5, 1)[trial % 2]
        levels = Image.fromarray(mask * np.uint8(255))
        for step in ((size[0], height), size):  # Pillow's own order differs between its versions
            levels = levels.resize(step, Image.Resampling.BILINEAR)
        assert np.array_equal(resized_mask(mask, size), np.asarray(levels) > 127), trial
