"""Variants of SIFT: its square root, and the planes of colour that it can describe."""

import numpy as np

from harness.arrays import Bytes, Floats


def root_sift(values: Bytes) -> Bytes:
    """Turn SIFT into RootSIFT, whose distances are Hellinger's (Arandjelović & Zisserman 2012).

    Args:
        values: SIFT descriptors, (n, 128).

    Returns:
        The square roots of each descriptor's shares, at the length that it had.
    """
    floats = values.astype(np.float32)
    squares = np.einsum("ij,ij->i", floats, floats)
    floats *= (squares / np.maximum(floats.sum(axis=1), 1))[:, None]
    return np.asarray(np.minimum(np.rint(np.sqrt(floats)), 255), np.uint8)


def opponent_planes(pixels: Bytes) -> tuple[Floats, Floats]:
    """Split an image's colour into two opponent planes (van de Sande, Gevers & Snoek 2010).

    Args:
        pixels: an RGB image.

    Returns:
        Red against green, and yellow against blue.
    """
    red, green, blue = pixels.transpose(2, 0, 1).astype(np.float32)
    return (red - green) / 2, (red + green) / 4 - blue / 2
