"""Preparing images beside an earlier release, and enlarging them beside Pillow, a thread each."""

import json
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from PIL import Image

from benchmarks.common import Comparison, Inputs, timed
from harness import locations, vision

_IMAGES = 300
_ROUNDS = 3
# Both releases run this, so it uses only names that both have.
_PREPARE = """
import hashlib, json, pathlib, sys, time
import cv2
from harness.vision import segment
from harness.vision.specimens import cut_out
try:
    from harness.data.imaging.reading import read_image
except ImportError:  # 0.2 and earlier
    from harness.data.decoding import read_image

cv2.setNumThreads(1)
seconds, digests = [], []
for name in json.load(sys.stdin):
    start = time.thread_time()
    pixels = read_image(pathlib.Path(name), frame=320)
    image = cut_out(pixels, segment(pixels), turn=True, margin=16)
    seconds.append(time.thread_time() - start)
    digests.append(hashlib.sha256(image.pixels.tobytes() + image.mask.tobytes()).hexdigest())
json.dump([seconds, digests], sys.stdout)
"""


def run(inputs: Inputs) -> Iterator[Comparison]:
    folder = locations.data_folder() / "finbenthic29"
    files = sorted(folder.resolve().rglob("*.jpg"))
    if not files:
        print(f"Skipped: there are no images in {folder}.")
        return
    files = files[:: max(1, len(files) // _IMAGES)][:_IMAGES]
    yield _enlarging(files)
    if inputs.release is None:
        print("Skipped: install an earlier harness elsewhere, and give its Python with --release.")
        return
    yield _preparing(files, inputs.release.absolute(), inputs.home)


def _enlarging(files: list[Path]) -> Comparison:
    images, size = [Image.open(file).convert("RGB") for file in files], (320, 320)
    our_seconds, ours = timed(
        lambda: [vision.enlarged(np.asarray(image), size) for image in images], _ROUNDS
    )
    peer_seconds, theirs = timed(
        lambda: [np.asarray(image.resize(size, Image.Resampling.BICUBIC)) for image in images],
        _ROUNDS,
    )
    quality = f"{sum(map(np.array_equal, ours, theirs))} identical"
    stage = f"Enlarging {len(files)} images"
    return Comparison(stage, "Pillow", our_seconds, peer_seconds, quality)


def _preparing(files: list[Path], release: Path, home: Path) -> Comparison:
    """The releases take turns, and each image counts with its least time."""
    names = json.dumps([str(file) for file in [files[0], *files]])
    seconds, digests = np.full((2, len(files)), np.inf), {}
    for _ in range(_ROUNDS):
        for side, python in enumerate((sys.executable, str(release))):
            output = subprocess.check_output(
                [python, "-c", _PREPARE], input=names, text=True, cwd=home
            )
            times, hashes = json.loads(output)
            # The first image also loads the kernels.
            seconds[side], digests[side] = np.minimum(seconds[side], times[1:]), hashes[1:]
    our_seconds, peer_seconds = seconds.sum(axis=1)
    same = sum(ours == theirs for ours, theirs in zip(digests[0], digests[1], strict=True))
    stage = f"Decoding, segmenting and turning {len(files)} images"
    quality = f"{same} identical in pixels and mask"
    return Comparison(stage, "the earlier release", our_seconds, peer_seconds, quality)
