"""Our masks of stoneflies, and the regions found on them: `python -m benchmarks.detectors`.

It needs `stonefly9-sample` and `stonefly9-small` in HARNESS_DATA.
"""

import time
import warnings
from collections.abc import Callable
from functools import partial
from typing import TypeVar

import cv2
import numpy as np

import harness
from harness import Sample, locations
from harness.arrays import Bools, Bytes
from harness.data.imaging.masks import read_mask
from harness.data.imaging.reading import read_image
from harness.vision.hessian_affine import hessian_affine
from harness.vision.patches import region_sift
from harness.vision.pcbr import pcbr
from harness.vision.regions import Regions, correspondences, warped
from harness.vision.salient_regions import salient_regions
from harness.vision.segmentation import segment
from harness.vision.specimens import cut_out, without_specks

Result = TypeVar("Result")
Features = Callable[[Bytes], tuple[Regions, Bytes]]
Specimen = tuple[Bytes, Bools]

DETECTORS: dict[str, Callable[..., Regions]] = {
    "Hessian-affine": hessian_affine,
    "Kadir-Brady": salient_regions,
    "PCBR": pcbr,
}
WARPS = {
    "Turned 30°": {"degrees": 30.0},
    "Scaled 0.7": {"scale": 0.7},
    "Turned 60°, scaled 1.4": {"degrees": 60.0, "scale": 1.4},
    "Squeezed 0.7": {"squeeze": 0.7},
}


def _samples(copy: str) -> list[Sample]:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "This copy of")
        benchmark = harness.load_benchmark("stonefly9", data=locations.data_folder() / copy)
    return list(benchmark.samples.items)


def stoneflies(copy: str, frame: int, every: int) -> list[Specimen]:
    """Grey frames and our masks."""
    frames = (read_image(sample.path, frame=frame) for sample in _samples(copy)[::every])
    return [(np.asarray(cv2.cvtColor(f, cv2.COLOR_RGB2GRAY), np.uint8), segment(f)) for f in frames]


def cpu_timed(function: Callable[[], Result]) -> tuple[float, Result]:
    """The lesser CPU time of two calls, since the first may compile, and the result."""
    seconds = []
    for _ in range(2):
        start = time.process_time()
        result = function()
        seconds.append(time.process_time() - start)
    return min(seconds), result


def stability(features: Features, specimens: list[Specimen]) -> list[str]:
    """Per warp: repeatability / matching score (correspondences), of regions on the specimens."""
    counts = np.zeros((len(WARPS), 3))
    for frame, frame_mask in specimens:
        # The wide margin keeps the image's edge, which detectors treat differently, out of it.
        cut = cut_out(frame, frame_mask, turn=False, margin=96)
        regions, values = _on(cut.mask, *features(cut.pixels))
        for row, settings in zip(counts, WARPS.values(), strict=True):
            image, affine = warped(cut.pixels, **settings)
            others, other_values = features(image)
            back = np.asarray(cv2.invertAffineTransform(affine), np.float64)
            others, other_values = _on(cut.mask, others.mapped(back), other_values)
            pairs = correspondences(regions, others)
            if len(pairs):
                matches = cv2.BFMatcher().match(values[pairs[:, 0]], other_values)
                row[1] += np.count_nonzero([match.trainIdx for match in matches] == pairs[:, 1])
            row[[0, 2]] += len(pairs), min(len(regions), len(others))
    return [f"{n / total:.1%} / {matched / total:.1%} ({n:.0f})" for n, matched, total in counts]


def _on(mask: Bools | None, regions: Regions, values: Bytes) -> tuple[Regions, Bytes]:
    kept = regions.centred_on(mask)
    return regions[kept], values[kept]


def described(detector: Callable[..., Regions], grey: Bytes) -> tuple[Regions, Bytes]:
    regions = detector(grey)
    return regions, region_sift(grey, regions)


def print_table(header: list[str], rows: list[list[str]]) -> None:
    for row in (header, ["---"] * len(header), *rows):
        print(f"| {' | '.join(row)} |")
    print(flush=True)


def _costs(detector: Callable[..., Regions], specimens: list[Specimen], margin: int) -> list[str]:
    counts, seconds = [], []
    for grey, mask in specimens:
        cut = cut_out(grey, mask, turn=True, margin=margin)
        finding, regions = cpu_timed(partial(detector, cut.pixels, mask=cut.mask))
        counts.append(len(regions))
        seconds.append((finding, cpu_timed(partial(region_sift, cut.pixels, regions))[0]))
    finding, describing = 1000 * np.mean(seconds, axis=0)
    spread = f"{np.median(counts):.0f} ({min(counts)}-{max(counts)})"
    return [spread, f"{finding:.0f} + {describing:.0f}"]


def _mask_agreement(samples: list[Sample], frame: int) -> list[str]:
    rows = []
    for sample in samples:
        if sample.mask is None:
            continue
        pixels = read_image(sample.path, frame=frame)
        theirs = without_specks(read_mask(sample.mask, (pixels.shape[0], pixels.shape[1])))
        if theirs.any():
            seconds, ours = cpu_timed(partial(segment, pixels))
            rows.append(((ours & theirs).sum() / (ours | theirs).sum(), 1000 * seconds))
    shared, times = np.transpose(rows)
    quantiles = [f"{value:.3f}" for value in np.quantile(shared, (0.5, 0.05, 0))]
    return [str(len(rows)), *quantiles, f"{times.mean():.0f}"]


def main() -> None:
    cv2.setNumThreads(1)
    held_out = [sample for sample in _samples("stonefly9-small") if "set1" in sample.path.parts]
    rows = [
        ["1280 x 960", *_mask_agreement(_samples("stonefly9-sample"), 1280)],
        ["128 x 96 at 320 px, `set1`", *_mask_agreement(held_out, 320)],
    ]
    print_table(["Images", "Masks", "Median IoU", "5th percentile", "Lowest", "ms"], rows)
    large, small = stoneflies("stonefly9-sample", 1280, 5), stoneflies("stonefly9-small", 320, 27)
    rows = []
    for name, detector in DETECTORS.items():
        whole = [1000 * cpu_timed(partial(detector, grey))[0] for grey, _ in large]
        costs = [*_costs(detector, large, 64), *_costs(detector, small, 16)]
        rows.append([name, f"{np.mean(whole):.0f} ({max(whole):.0f})", *costs])
    print(f"{len(large)} images at 1280 px and {len(small)} at 320 px\n")
    header = ["Whole frame, ms (slowest)", "Regions, 1280 px", "ms", "Regions, 320 px", "ms"]
    print_table(["Detector", *header], rows)
    rows = [[name, *stability(partial(described, d), large)] for name, d in DETECTORS.items()]
    print_table(["Detector", *WARPS], rows)


if __name__ == "__main__":
    main()
