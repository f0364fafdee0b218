"""The neighbour search on each x86 instruction set: python -m benchmarks.instructions

Numba is held to each set in a process of its own. This CPU must have AVX-512 VNNI to run them all.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Annotated

import numpy as np
import typer

from benchmarks.common import Inputs, timed
from harness import vision

_K, _EFFORT = 11, 16
_FEATURES = {
    "AVX-512 VNNI": "+avx2,+avx512f,+avx512bw,+avx512vl,+avx512dq,+avx512vnni",
    "AVX2": "+avx2",
    "Portable": "",
}


def main(
    data: Annotated[Path | None, typer.Option(help="Default: $HARNESS_DATA/flowers17.")] = None,
    images: Annotated[int, typer.Option(help="Training images in the index.")] = 85,
    points: Annotated[Path | None, typer.Option(hidden=True)] = None,
) -> None:
    if points:
        print(_seconds(points))
        return
    with tempfile.TemporaryDirectory() as home:
        train, file = Inputs(data, Path(home), None, None, 1).views[0], Path(home, "points.npy")
        found = [vision.as_points(train.descriptors(i), location_weight=1) for i in range(images)]
        np.save(file, np.concatenate(found))
        print(
            f"{sum(map(len, found)):,} descriptors\n\n| Kernel | Seconds | Ratio |\n|---|---|---|"
        )
        seconds: list[float] = []
        for name, features in _FEATURES.items():
            held = os.environ | {"NUMBA_CPU_NAME": "x86-64", "NUMBA_CPU_FEATURES": features}
            command = [sys.executable, "-m", "benchmarks.instructions", "--points", str(file)]
            seconds.append(float(subprocess.check_output(command, env=held)))
            print(f"| {name} | {seconds[-1]:.1f} | {seconds[-1] / seconds[0]:.1f} |", flush=True)


def _seconds(file: Path) -> float:
    """To build an index and find each point's neighbours, on one thread."""
    points = np.load(file)
    vision.build_index(points[:9999]).search(points[:9], _K, effort=1)  # compile
    return timed(lambda: vision.build_index(points).search(points, _K, effort=_EFFORT))[0]


if __name__ == "__main__":
    typer.run(main)
