"""The neighbour search on each x86 instruction set: python -m benchmarks.instructions

Numba is held to each set in a process of its own. Sets that this CPU lacks are left out.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Annotated

import numpy as np
import typer
from llvmlite.binding import get_host_cpu_features

from benchmarks.common import Inputs, all_points, timed
from harness import vision

_K, _EFFORT = 11, 16
_FEATURES = {
    "AVX-512 VNNI": "+avx2,+avx512f,+avx512bw,+avx512vl,+avx512dq,+avx512vnni",
    "VNNI on 256 bits": "+avx2,+avx512f,+avx512vl,+avx512vnni",
    "AVX2": "+avx2",
    "Portable": "",
}


def main(
    data: Annotated[Path | None, typer.Option(help="Default: $HARNESS_DATA/flowers17.")] = None,
    images: Annotated[int, typer.Option(help="Training images in the index.")] = 85,
    faiss: Annotated[
        bool, typer.Option(help="Instead, a whole split beside faiss, on AVX2.")
    ] = False,
    points: Annotated[Path | None, typer.Option(hidden=True)] = None,
    held: Annotated[bool, typer.Option(hidden=True)] = False,
) -> None:
    if faiss:
        given = ["--data", str(data)] if data else []
        print(_beside_faiss(data) if held else _held_to("+avx2", "--faiss", "--held", *given))
        return
    if points:
        print(_seconds(points))
        return
    with tempfile.TemporaryDirectory() as home:
        train, file = Inputs(data, Path(home), None, None, 1).views[0], Path(home, "points.npy")
        np.save(file, found := all_points(train, images))
        print(f"{len(found):,} descriptors\n\n| Kernel | Seconds | Ratio |\n|---|---|---|")
        seconds: list[float] = []
        for name, features in _available().items():
            seconds.append(float(_held_to(features, "--points", str(file))))
            print(f"| {name} | {seconds[-1]:.1f} | {seconds[-1] / seconds[0]:.1f} |", flush=True)


def _available() -> dict[str, str]:
    own = set(get_host_cpu_features().flatten().split(",")) | {""}
    return {name: needs for name, needs in _FEATURES.items() if set(needs.split(",")) <= own}


def _held_to(features: str, *options: str) -> str:
    """The output of this script in a process that uses only these instructions."""
    held = {"NUMBA_CPU_NAME": "x86-64", "NUMBA_CPU_FEATURES": features}
    held |= {"FAISS_SIMD_LEVEL": "AVX2", "OPENBLAS_CORETYPE": "Haswell", "OMP_NUM_THREADS": "1"}
    command = [sys.executable, "-m", "benchmarks.instructions", *options]
    return subprocess.check_output(command, env=os.environ | held, text=True)


def _beside_faiss(data: Path | None) -> str:
    """On one thread, against the index that wins in `python -m benchmarks search`."""
    from benchmarks import search

    with tempfile.TemporaryDirectory() as home:
        [comparison] = search.run(
            Inputs(data, Path(home), None, None, 1), search.FAISS_INDEXES[-1:]
        )
    return comparison.row()


def _seconds(file: Path) -> float:
    """To build an index and find each point's neighbours, on one thread."""
    points = np.load(file)
    vision.build_index(points[:9999]).search(points[:9], _K, effort=1)  # compile
    return timed(lambda: vision.build_index(points).search(points, _K, effort=_EFFORT))[0]


if __name__ == "__main__":
    typer.run(main)
