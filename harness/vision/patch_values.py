"""Variants of SIFT: its square root, and the planes of colour that it can describe."""

import numpy as np

from harness.arrays import Bytes, Floats


def root_sift(values: Bytes) -> Bytes:
    """The square roots of each descriptor's shares, at the length that it had.

    Distances are then Hellinger's between the histograms (Arandjelović & Zisserman 2012).
    """
    floats = values.astype(np.float32)
    squares = np.einsum("ij,ij->i", floats, floats)
    floats *= (squares / np.maximum(floats.sum(axis=1), 1))[:, None]
    return np.asarray(np.minimum(np.rint(np.sqrt(floats)), 255), np.uint8)


def opponent_planes(pixels: Bytes) -> tuple[Floats, Floats]:
    """Red against green, and yellow against blue (van de Sande, Gevers & Snoek 2010)."""
    red, green, blue = pixels.transpose(2, 0, 1).astype(np.float32)
    return (red - green) / 2, (red + green) / 4 - blue / 2
