"""The plain background of a frame: how far each pixel is from it, and the dish's walls."""

import cv2
import numpy as np

from harness.arrays import Array, Bools, Bytes, Floats
from harness.vision._jit import kernel

_EDGE = 0.08
_DARK_OFFSET = 8  # added to each channel, or noise would give near-black any hue
_WALL_TOLERANCE = 24  # grey levels


def middle_of(shape: tuple[int, ...]) -> tuple[slice, slice]:
    """The rows and columns of a frame without its rim."""
    top, left = (int(side * _EDGE) for side in shape)
    return slice(top, shape[0] - top), slice(left, shape[1] - left)


def unlike_background(pixels: Bytes) -> Floats:
    """Distance from the background's colour, with brightness counting for less than hue.

    Shadows change brightness alone. The background is read at the rim of the frame, which even
    a large specimen leaves mostly free.
    """
    shape = pixels.shape[:2]
    planes = cv2.split(pixels)
    colour = np.array([_rim(plane) for plane in planes]) + np.float32(_DARK_OFFSET)
    brightness = colour.sum(axis=0)
    hue = np.array([_median(channel / brightness) for channel in colour])
    # On white or grey there is no hue to lose, so brightness has to count for more.
    weight = np.interp(np.ptp(hue), (0.03, 0.15), (0.6, 0.12))
    every_brightness = np.arange(3 * 255 + 1, dtype=np.float32) + 3 * _DARK_OFFSET
    brightness_change = weight * np.log(every_brightness / _median(brightness))
    difference = np.empty(shape, np.float32)
    red, green, blue = planes
    _colour_distance(red, green, blue, hue, brightness_change, difference)
    return difference


def _rim(plane: Array) -> Array:
    rows, columns = middle_of(plane.shape)
    above, beside, below = plane[: rows.start], plane[rows], plane[rows.stop :]
    parts = above, beside[:, : columns.start], beside[:, columns.stop :], below
    return np.concatenate(parts, axis=None)


def _median(values: Floats) -> np.float32:
    """As `np.median`, which is ten times slower: NumPy vectorises a partition at one place only."""
    half = len(values) // 2
    parted = np.partition(values, half)
    if len(values) % 2:
        return np.float32(parted[half])
    return np.float32((parted[:half].max() + parted[half]) / 2)


@kernel
def _colour_distance(
    red: Array, green: Array, blue: Array, hue: Array, brightness_change: Array, out: Array
) -> None:
    offset, usual_red, usual_green, usual_blue = np.float32(_DARK_OFFSET), hue[0], hue[1], hue[2]
    height, width = out.shape
    of_brightness = np.empty(width)
    for y in range(height):
        for x in range(width):  # a look-up would keep the next loop from being vectorised
            of_brightness[x] = brightness_change[red[y, x] + green[y, x] + blue[y, x]]
        for x in range(width):
            r, g, b = red[y, x] + offset, green[y, x] + offset, blue[y, x] + offset
            total = r + g + b
            r, g, b = r / total - usual_red, g / total - usual_green, b / total - usual_blue
            of_hue = np.float64(np.float32(2.5) * np.sqrt(r * r + g * g + b * b))
            out[y, x] = np.sqrt(of_hue * of_hue + of_brightness[x] * of_brightness[x])


def walls(pixels: Bytes, found: Bools) -> Bools:
    """The dish's walls and their shadows, which run along the frame.

    They are the outer rows and columns that stand out for most of their length, and the outer
    pixels that have the usual colour of their row or column.
    """
    marked = found.view(np.uint8)
    across = _level_walls(pixels, marked)
    upright = _level_walls(cv2.transpose(pixels), cv2.transpose(marked))
    return np.asarray(cv2.bitwise_or(across, cv2.transpose(upright))).view(np.bool_)


def _level_walls(pixels: Array, found: Array) -> Bytes:
    height, width = found.shape
    share = cv2.reduce(found, 1, cv2.REDUCE_SUM, dtype=cv2.CV_32S).ravel() / width
    from_edge = np.minimum(np.arange(height), np.arange(height)[::-1])
    reach = int(height * _EDGE)
    wall = np.zeros(found.shape, np.uint8)
    wall[(from_edge < reach) & (share > 0.6)] = 1
    # Where more stands out, the usual colour may be the specimen's.
    rows = np.flatnonzero((from_edge < 2 * reach) & (share < 0.45))
    _mark_usual_colour(np.ascontiguousarray(pixels).reshape(height, -1), rows, wall)
    return wall


@kernel
def _mark_usual_colour(lines: Array, rows: Array, out: Array) -> None:
    """Mark the pixels of `rows` that are near their row's median. A line is R, G, B, R, ..."""
    width = out.shape[1]
    counts, twice_median = np.empty((3, 256), np.int32), np.empty(3, np.int32)
    for row in rows:
        line, marks = lines[row], out[row]
        counts.fill(0)
        for x in range(width):
            for channel in range(3):
                counts[channel, line[3 * x + channel]] += 1
        for channel in range(3):
            level, reached = 0, counts[channel, 0]
            twice_median[channel] = 0
            for rank in ((width - 1) // 2, width // 2):
                while reached <= rank:
                    level += 1
                    reached += counts[channel, level]
                twice_median[channel] += level
        red, green, blue = twice_median[0], twice_median[1], twice_median[2]
        for x in range(width):
            marks[x] = (
                (abs(2 * line[3 * x] - red) < 2 * _WALL_TOLERANCE)
                & (abs(2 * line[3 * x + 1] - green) < 2 * _WALL_TOLERANCE)
                & (abs(2 * line[3 * x + 2] - blue) < 2 * _WALL_TOLERANCE)
            )
