"""Whole pictures: whether one has a plain background, and which are copies."""

import cv2
import numpy as np

from harness.arrays import Array, Bytes

_THUMBNAIL = 32
_CANDIDATES = 3
_WAVES = 6
_ROUGH_SIDE = 256
_LEAST_DETAIL = 2.5
_RIM = 10  # within which blurring makes detail out of a smooth slope
_MOST_SHIFT = 20


def has_plain_background(pixels: Bytes) -> bool:
    """Tell an object on a plain background from a scene.

    Args:
        pixels: an RGB image.

    Returns:
        Whether the rim of the frame is nearly free of detail, and the middle is not.
    """
    smooth = cv2.GaussianBlur(pixels.astype(np.float32), (0, 0), 1)
    detail = np.abs(smooth - cv2.GaussianBlur(smooth, (0, 0), 2)).max(axis=2)
    top, left = (side // 5 for side in detail.shape)
    rim = np.ones(detail.shape, np.bool_)
    rim[top : len(rim) - top, left : rim.shape[1] - left] = False
    if not rim.any():
        return False
    return bool(np.quantile(detail[rim], 0.6) < 1.5 and np.quantile(detail[~rim], 0.98) > 3)


def thumbnail(pixels: Bytes) -> Bytes:
    """Shrink an image for `copies`.

    Args:
        pixels: an RGB image.

    Returns:
        A grey image of 32 x 32.
    """
    grey = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)
    return np.asarray(
        cv2.resize(grey, (_THUMBNAIL, _THUMBNAIL), interpolation=cv2.INTER_AREA), np.uint8
    )


def copies(thumbnails: Bytes) -> list[tuple[int, int]]:
    """Find the pairs that seem to show one picture, resized or saved again.

    Each image is compared with a few others only. `alike_everywhere` confirms a pair.

    Args:
        thumbnails: each image's `thumbnail`, stacked.

    Returns:
        Pairs of row numbers.
    """
    if len(thumbnails) < 2:
        return []
    from scipy.spatial import KDTree  # slow to import

    # The longest waves survive any saving. The first is the brightness, which may shift a little.
    waves = [cv2.dct(each.astype(np.float32))[:_WAVES, :_WAVES].ravel()[1:] for each in thumbnails]
    # A copy is far nearer than any other image, so a rough search finds it.
    _, nearest = KDTree(waves).query(waves, min(_CANDIDATES + 1, len(waves)), eps=2)
    pairs = {
        (min(i, j), max(i, j)) for i, row in enumerate(nearest.tolist()) for j in row if i != j
    }
    return [(i, j) for i, j in sorted(pairs) if _may_be_copies(thumbnails[i], thumbnails[j])]


def alike_everywhere(first: Bytes, second: Bytes) -> bool:
    """Confirm that two images show one picture.

    Thumbnails are not enough: a small animal is a few pixels there, and a scale bar that all the
    images share outweighs it.

    Args:
        first, second: RGB images, of any sizes.

    Returns:
        Whether they have some detail, and agree in it and in colour at every place.
    """
    size = np.minimum(first.shape[1::-1], second.shape[1::-1])
    rough = np.ceil(size * min(1, _ROUGH_SIDE / size.max())).astype(int)
    # Small animals in wide frames need a closer look, at which true copies differ more too.
    return _agree(first, second, rough, 1.5) and _agree(first, second, size, 2)


def _agree(first: Bytes, second: Bytes, size: Array, slack: float) -> bool:
    resized = (cv2.resize(x, size.tolist(), interpolation=cv2.INTER_AREA) for x in (first, second))
    one, other = (cv2.cvtColor(each, cv2.COLOR_RGB2YCrCb).astype(np.float32) for each in resized)
    # A copy may have been saved in grey.
    channels = 3 if all(np.any(each[..., 1:] != 128) for each in (one, other)) else 1
    if np.abs(_blurred(one - other, 4)[..., :channels]).max() > slack * _MOST_SHIFT:
        return False
    most_detail = 0.0
    for channel, blur in enumerate((1, 2, 2)[:channels]):  # JPEG keeps colour at half the size
        planes = one[..., channel], other[..., channel]
        a, b = (_blurred(each, blur) - _blurred(each, 3 * blur) for each in planes)
        change, detail = (np.sqrt(_blurred(x, 4)) for x in ((a - b) ** 2, (a * a + b * b) / 2))
        # JPEG changes the detail by up to 2 levels, and resizing by a share of it.
        if (change > slack * (2 + 0.4 * detail)).any():
            return False
        most_detail = max(most_detail, detail[_RIM:-_RIM, _RIM:-_RIM].max(initial=0))
    return bool(most_detail > _LEAST_DETAIL)


def _may_be_copies(first: Bytes, second: Bytes) -> bool:
    """A lenient test of two thumbnails, which spares most pairs the reading of their files."""
    one, other = (each - _blurred(each, 1.5) for each in np.array([first, second], np.float32))
    return bool(np.std(one - other) < 0.8 + 0.3 * max(one.std(), other.std()))


def _blurred(values: Array, sigma: float) -> Array:
    return cv2.GaussianBlur(values, (0, 0), sigma)
