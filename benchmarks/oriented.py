"""Oriented dense SIFT beside OpenCV's SIFT on the same oriented keypoints, a thread each."""

from collections.abc import Iterator
from functools import partial

import cv2
import numpy as np

from benchmarks.common import Comparison, Inputs, timed
from harness import vision
from harness.arrays import Bytes, Floats


def run(inputs: Inputs) -> Iterator[Comparison]:
    train = inputs.views[0]
    greys = [
        np.asarray(cv2.cvtColor(train.pixels(i), cv2.COLOR_RGB2GRAY), np.uint8) for i in range(20)
    ]
    for patch, step in ((16, 4), (32, 6)):
        yield _compare(greys, patch, step)


def _compare(greys: list[Bytes], patch: int, step: int) -> Comparison:
    peer, our_seconds, peer_seconds, cosines = cv2.SIFT.create(), 0.0, 0.0, []
    for grey in greys:
        centres = vision.grid(grey, patches=[patch], step=step, min_contrast=2).centres
        # Our time includes finding the directions, which OpenCV is handed.
        seconds, (ours, turns) = timed(partial(vision.oriented_sift, grey, centres, patch), 3)
        our_seconds += seconds
        keypoints = [
            cv2.KeyPoint(x, y, patch / 6, angle)  # its cell is 1.5 times the keypoint's size
            for (x, y), angle in zip(centres.tolist(), np.degrees(turns).tolist(), strict=True)
        ]
        seconds, (_, theirs) = timed(partial(peer.compute, grey, keypoints), 3)
        peer_seconds += seconds
        cosines.append((_unit(ours) * _unit(_clockwise(np.asarray(theirs)))).sum(axis=1))
    stage = f"Oriented SIFT, patch {patch}, step {step}, {len(greys)} images"
    quality = f"median cosine {np.median(np.concatenate(cosines)):.3f}"
    return Comparison(stage, "OpenCV `SIFT.compute`", our_seconds, peer_seconds, quality)


def _clockwise(values: Floats) -> Floats:
    """OpenCV counts its 8 directions the other way round."""
    return values.reshape(-1, 16, 8)[:, :, -np.arange(8)].reshape(-1, 128)


def _unit(values: Bytes | Floats) -> Floats:
    return vision.unit_length(values.astype(np.float32))
