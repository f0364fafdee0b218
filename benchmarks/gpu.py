"""Exact search on a PyTorch device, beside `torch.cdist` with `topk`: python -m benchmarks.gpu"""

import tempfile
from pathlib import Path
from typing import Annotated

import numpy as np
import torch
import typer

from benchmarks.common import Comparison, Inputs, all_points, timed
from benchmarks.search import K
from harness import vision
from harness.arrays import Ints
from harness.parallel import core_count, spans
from harness.runs.resources import open_device


def main(
    data: Annotated[Path | None, typer.Option(help="Default: $HARNESS_DATA/flowers17.")] = None,
    device: Annotated[str, typer.Option(help="cuda, cuda:N or torch:cpu.")] = "cuda",
    images: Annotated[int, typer.Option(help="Training images in the index.")] = 680,
    queries: int = 100_000,
) -> None:
    with tempfile.TemporaryDirectory() as home:
        train, test = Inputs(data, Path(home), None, None, core_count()).views
        base, asked = all_points(train, images), all_points(test, 30)[:queries]
    name = open_device(device)
    rows = max(1, (1 << 28) // len(base))

    def ours() -> Ints:
        return vision.NeighbourIndex.flat(base).search(asked, K, device=name).ids

    def theirs() -> Ints:
        held, own = (
            torch.tensor(vision.coordinates(p), device=name).float() for p in (base, asked)
        )
        found = [torch.cdist(own[s], held).topk(K, largest=False)[1] for s in spans(len(own), rows)]
        return np.asarray(torch.cat(found).cpu().numpy())

    (our_seconds, our_ids), (peer_seconds, peer_ids) = timed(ours, 2), timed(theirs, 2)
    stage = f"{K} neighbours of {len(asked):,} among {len(base):,} on {name}"
    quality = f"{np.mean(np.sort(our_ids) == np.sort(peer_ids)):.2%} same neighbours"
    print(Comparison(stage, "`torch.cdist`, `topk`", our_seconds, peer_seconds, quality).row())


if __name__ == "__main__":
    typer.run(main)
