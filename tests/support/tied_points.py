"""Points for comparing searches: extreme bytes, and many ties."""

import numpy as np

from harness import vision


def points(count, width, seed, place_digits=1):
    random = np.random.default_rng(seed)
    values = random.choice(np.array([0, 1, 200, 255], np.uint8), (count, width))
    values[count // 2 :] = values[: count - count // 2]
    found = vision.Descriptors(values, random.random((count, 2)).round(place_digits))
    return vision.as_points(found, location_weight=16)
