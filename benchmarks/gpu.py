"""The exact search and `finetune` on a GPU, each beside plain PyTorch: python -m benchmarks.gpu"""

import tempfile
from pathlib import Path
from typing import Annotated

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
    """Both use the first fold of $HARNESS_DATA/finbenthic29."""
    name = open_device(device)
    with tempfile.TemporaryDirectory() as home:
        inputs = Inputs(None, Path(home), None, None, core_count())
        benchmark = harness.load_benchmark("finbenthic29")
        train, test = harness.fold_views(benchmark, 0, threads=inputs.threads)
        base, asked = all_points(train), all_points(test)[:queries]
        print(search(base, asked, name).row(), flush=True)
        for comparison in finetune.run(inputs, name):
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


if __name__ == "__main__":
    typer.run(main)
