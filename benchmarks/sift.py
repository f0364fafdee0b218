"""Dense SIFT beside VLFeat, a thread each."""

import ctypes.util
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import cv2
import numpy as np

from benchmarks.common import Comparison, Inputs, Skipped, timed
from benchmarks.vlfeat import VlFeat
from harness import vision


def run(inputs: Inputs) -> Iterator[Comparison]:
    library = inputs.vlfeat or ctypes.util.find_library("vl")
    if library is None:
        raise Skipped("Install conda-forge's vlfeat, and give its libvl.so with --vlfeat.")
    peer, train = VlFeat(Path(library)), inputs.views[0]
    greys = [cv2.cvtColor(train.pixels(i), cv2.COLOR_RGB2GRAY) for i in range(min(100, len(train)))]
    our_seconds = peer_seconds = 0.0
    cosines = []
    for grey in greys:
        # VLFeat is handed a blurred float image; our time includes making one.
        blurred = cv2.GaussianBlur(
            grey.astype(np.float32), (0, 0), 4 / 6, borderType=cv2.BORDER_REPLICATE
        )
        seconds, (ours, _) = timed(partial(vision.dense_sift, grey, patches=[16], step=4), 3)
        our_seconds += seconds
        seconds, theirs = timed(partial(peer.dense_sift, blurred, patch=16, step=4), 3)
        peer_seconds += seconds
        cosines.append((vision.unit_length(ours.astype(np.float32)) * theirs).sum(axis=1))
    quality = f"median cosine {np.median(np.concatenate(cosines)):.5f}"
    stage = f"Dense SIFT, {len(greys)} images"
    yield Comparison(stage, "VLFeat `vl_dsift`, flat window", our_seconds, peer_seconds, quality)
