"""Exact neighbour search in PyTorch, for a GPU. It finds the same integers as the CPU's kernels."""

import threading
import weakref
from functools import cache
from typing import Any

import numpy as np
import torch

from harness._utils.parallel import spans
from harness.arrays import Array, Bytes, Ints
from harness.vision._scan import NOTHING

# Bytes less 128 multiply and add exactly in float32, up to this many of them.
_EXACT_COLUMNS = 512
_BARRED = 2**31 - 1


class TorchSearch:
    """`tile` bounds the distances held at once. The index stays on the device if it is small."""

    def __init__(self, device: str, *, tile: int | None = None, resident_bytes: int | None = None):
        self._device = torch.device(device)
        on_gpu = self._device.type == "cuda"
        self._tile = tile or (1 << 27 if on_gpu else 1 << 20)
        if resident_bytes is None:
            resident_bytes = torch.cuda.mem_get_info(self._device)[0] // 4 if on_gpu else 0
        self._room = resident_bytes
        self._resident: dict[int, Any] = {}
        self._lock = threading.Lock()  # one search at a time, or threads would multiply the memory

    def __call__(self, blocks: Array, ids: Ints, queries: Bytes, barred: Ints, k: int) -> Array:
        """From an index's arrays, (n, k) keys as in `_scan`: squared distance << 32 | id."""
        with self._lock:
            blocks, ids = self._held(blocks, ids)
            asked, limits = self._put(queries), self._put(barred) if barred.any() else None
            best = torch.full((len(queries), k), NOTHING, dtype=torch.int64, device=self._device)
            per_block = blocks.shape[2]
            n_blocks = max(1, min(len(blocks), 8 * int(self._tile**0.5) // per_block))
            for span in spans(len(blocks), n_blocks):
                own = self._put(ids[span.start * per_block : span.stop * per_block])
                packed = self._put(blocks[span])[:, :-1].transpose(1, 2).reshape(len(own), -1)
                points, own = packed.contiguous().view(torch.uint8)[own >= 0], own[own >= 0]
                for rows in spans(
                    len(queries) if len(own) else 0, max(1, self._tile // len(packed))
                ):
                    distances = _squared_distances(asked[rows], points)
                    if limits is not None:
                        skipped = (own >= limits[rows, :1]) & (own < limits[rows, 1:])
                        distances.masked_fill_(skipped, _BARRED)
                    keys = distances.long() << 32 | own
                    nearest = keys.topk(min(k, len(own)), largest=False).values
                    best[rows] = torch.cat([best[rows], nearest], 1).topk(k, largest=False).values
            return np.asarray(best.cpu().numpy())

    def _put(self, array: Any) -> torch.Tensor:
        return torch.as_tensor(array, device=self._device)

    def _held(self, blocks: Array, ids: Ints) -> tuple[Any, Any]:
        key, size = id(blocks), blocks.nbytes + ids.nbytes
        if key not in self._resident and size <= self._room:
            self._resident[key] = self._put(blocks), self._put(ids)
            self._room -= size
            weakref.finalize(blocks, self._release, key, size)
        held: tuple[Any, Any] = self._resident.get(key, (blocks, ids))
        return held

    def _release(self, key: int, size: int) -> None:
        del self._resident[key]
        self._room += size


@cache
def search_on(device: str) -> TorchSearch:
    """One for each device, since it keeps account of that device's memory."""
    return TorchSearch(device)


def _squared_distances(queries: torch.Tensor, points: torch.Tensor) -> torch.Tensor:
    """Both are rows of point bytes. Returns int32."""
    left, right = (rows[:, -4:].contiguous().view(torch.int16).int() for rows in (queries, points))
    distances = (left[:, :1] - right[:, 0]).square_() + (left[:, 1:] - right[:, 1]).square_()
    for columns in spans(queries.shape[1] - 4, _EXACT_COLUMNS):
        a, b = queries[:, columns].float() - 128, points[:, columns].float() - 128
        distances += (a @ (-2 * b).T).int()
        distances += a.square().sum(1, keepdim=True).int() + b.square().sum(1).int()
    return distances
