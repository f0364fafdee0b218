"""The exact search, `finetune` and `ldc` on a GPU: python -m benchmarks.gpu"""

import tempfile
from collections.abc import Iterator
from itertools import chain, count
from pathlib import Path
from typing import Annotated, Any
from unittest.mock import patch

import numpy as np
import torch
import typer

import harness
from benchmarks import finetune
from benchmarks.common import Comparison, Inputs, K, all_points, timed
from harness import vision
from harness.arrays import Bytes, Ints
from harness.parallel import core_count, spans
from harness.runs.resources import open_device

_PEERS_DISTANCES = 1 << 30  # at once, which is 4 GB


def main(
    device: Annotated[str, typer.Option(help="cuda, cuda:N, mps or torch:cpu.")] = "cuda",
    queries: int = 100_000,
) -> None:
    """All of them use $HARNESS_DATA/finbenthic29."""
    name = open_device(device)
    with tempfile.TemporaryDirectory() as home:
        inputs = Inputs(None, Path(home), None, None, core_count())
        benchmark = harness.load_benchmark("finbenthic29")
        train, test = harness.fold_views(benchmark, 0, threads=inputs.threads)
        base, asked = all_points(train), all_points(test)[:queries]
        print(search(base, asked, name).row(), flush=True)
        for comparison in chain(whole_runs(device), finetune.run(inputs, name)):
            print(comparison.row(), flush=True)


def search(base: Bytes, asked: Bytes, device: str) -> Comparison:
    """From points in the computer's memory to their neighbours' ids there."""
    rows = max(1, _PEERS_DISTANCES // len(base))

    def ours() -> Ints:
        return vision.NeighbourIndex.flat(base).search(asked, K, device=device).ids

    def theirs() -> Ints:
        held, own = (torch.tensor(each, device=device).float() for each in coordinates)
        found = [torch.cdist(own[s], held).topk(K, largest=False)[1] for s in spans(len(own), rows)]
        return np.asarray(torch.cat(found).cpu().numpy())

    coordinates = vision.coordinates(base), vision.coordinates(asked)
    (our_seconds, our_ids), (peer_seconds, peer_ids) = timed(ours, 2), timed(theirs, 2)
    stage = f"{K} neighbours of {len(asked):,} among {len(base):,} on {device}"
    quality = f"{np.mean(np.sort(our_ids) == np.sort(peer_ids)):.2%} same neighbours"
    return Comparison(stage, "`torch.cdist`, `topk`", our_seconds, peer_seconds, quality)


def whole_runs(device: str) -> Iterator[Comparison]:
    """The descriptors are cached. Each run has its own seed, so it finds nothing else there."""
    seeds = count()

    def ldc(device: str, *settings: str, folds: list[int] | None = None) -> tuple[float, str]:
        options: dict[str, Any] = {"settings": settings, "folds": folds, "seed": next(seeds)}
        seconds, [run] = timed(
            lambda: harness.evaluate("ldc", "finbenthic29", device=device, **options)
        )
        return seconds, f"{run.score():.2%}"

    ldc("cpu", folds=[0])  # compiles the kernels
    (ours, right), (theirs, their_right) = ldc(device), ldc("cpu")
    peer = f"its approximate search on {core_count()} cores"
    yield Comparison("`ldc`", peer, ours, theirs, f"{right} right, theirs {their_right}")
    ours, right = ldc(device, "location_weight=1")
    with patch.object(harness.Benchmark, "training_parts", return_value=None):
        theirs, their_right = ldc(device, "location_weight=1")
    peer, quality = "folds that share no search", f"{right} right, theirs {their_right}"
    yield Comparison("`ldc` with `location_weight=1`", peer, ours, theirs, quality)


if __name__ == "__main__":
    typer.run(main)
