"""Hessian-affine beside pyhesaff, a thread each: `python -m benchmarks.hessian_affine`.

It needs `stonefly9-sample` in HARNESS_DATA. The two have the same defaults, and run at them.
"""

import importlib
import os
import sys
from collections.abc import Callable
from functools import partial
from types import ModuleType

import cv2
import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.detectors import WARPS, cpu_timed, print_table, stability, stoneflies
from harness.arrays import Bytes
from harness.vision.hessian_affine import hessian_affine
from harness.vision.patches import region_sift
from harness.vision.regions import Regions, correspondences


def _peer_features(peer: ModuleType, grey: Bytes) -> tuple[Regions, Bytes]:
    points, values = peer.detect_feats_in_image(grey)
    # A point is x, y, the lower triangle of its measurement region's matrix, and an angle.
    shapes = np.zeros((len(points), 2, 2), np.float32)
    shapes[:, [0, 1, 1], [0, 0, 1]] = points[:, 2:5]
    return Regions(points[:, :2], shapes), values


def _upright_features(grey: Bytes) -> tuple[Regions, Bytes]:
    regions = hessian_affine(grey)
    return regions, region_sift(grey, regions, upright=True)


def _compare(peer: ModuleType) -> None:
    specimens = stoneflies("stonefly9-sample", 1280, 5)
    greys = [grey for grey, _ in specimens]
    theirs = partial(_peer_features, peer)
    jobs: dict[str, list[Callable[[Bytes], object]]] = {
        "Regions": [hessian_affine, peer.detect_num_feats_in_image],
        "Regions and upright SIFT": [_upright_features, theirs],
    }
    rows = []
    for job, contenders in jobs.items():
        seconds = [[cpu_timed(partial(each, grey))[0] for each in contenders] for grey in greys]
        our_ms, peer_ms = 1000 * np.mean(seconds, axis=0)
        ratio = f"{peer_ms / our_ms:.1f}x" + (" (missed)" if peer_ms < our_ms else "")
        rows.append([job, f"{our_ms:.0f}", f"{peer_ms:.0f}", ratio])
    print_table([f"Mean of {len(greys)} frames", "Ours, ms", "pyhesaff, ms", "Ratio"], rows)
    rows = [
        ["Ours", *stability(_upright_features, specimens)],
        ["pyhesaff", *stability(theirs, specimens)],
    ]
    print_table(["Detector", *WARPS], rows)
    found = [(hessian_affine(grey), theirs(grey)[0]) for grey in greys]
    counts = np.sum([(len(a), len(b), len(correspondences(a, b))) for a, b in found], axis=0)
    print("Regions: ours {}, pyhesaff's {}, in common {}.".format(*counts))


def main() -> None:
    if sys.platform == "linux":  # the peer's own OpenCV sizes its thread pool by this
        os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    try:
        peer = importlib.import_module("pyhesaff")
    except ImportError as error:
        sys.exit(f"Cannot import the peer ({error}). Run: pip install --no-deps pyhesaff ubelt")
    cv2.setNumThreads(1)
    with threadpool_limits(1):
        _compare(peer)


if __name__ == "__main__":
    main()
