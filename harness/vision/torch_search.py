"""Exact neighbour search in PyTorch, for a GPU. It finds the same integers as the CPU's kernels."""

import os
import threading
import weakref
from collections.abc import Callable
from functools import cache, cached_property
from importlib.util import find_spec
from typing import Any

import numpy as np
import torch

from harness.arrays import Array, Bytes, Ints
from harness.errors import FileError, Problem
from harness.parallel import spans, turns_on
from harness.vision._scan import NOTHING

# Bytes less 128 multiply and add exactly in float32, up to this many of them.
_EXACT_COLUMNS = 512
_BARRED = 2**31 - 1
_FUSED_POINTS, _FUSED_BYTES = 1 << 20, 1 << 28  # in one launch, whose offsets are int32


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
        with turns_on(self._device.type):
            self._refuse_if_inexact()

    def _refuse_if_inexact(self) -> None:
        """Apple's GPU sorts 64-bit integers as floats on some systems."""
        points = np.random.default_rng(0).integers(32, size=(64, 132), dtype=np.uint8)
        ids = np.arange(len(points), dtype=np.int32)
        trial = points, np.stack([ids, ids + 9], 1), points[ids // 4], ids  # with ties
        found = []
        for device in (self._device, "cpu"):
            best = torch.full((len(points), 11), NOTHING, device=device)
            self._merge_plainly(best, *(torch.as_tensor(each, device=device) for each in trial))
            found.append(best.cpu())
        if not torch.equal(*found):
            raise FileError(
                f"PyTorch {torch.__version__} finds wrong neighbours on {self._device}. "
                "Upgrade it, or use --device cpu."
            )

    def __call__(self, blocks: Array, ids: Ints, queries: Bytes, barred: Ints, k: int) -> Array:
        """From an index's arrays, (n, k) keys as in `_scan`: squared distance << 32 | id."""
        with self._lock, turns_on(self._device.type):
            blocks, ids = self._held(blocks, ids)
            asked, limits = self._put(queries), self._put(barred)
            best = torch.full((len(queries), k), NOTHING, dtype=torch.int64, device=self._device)
            per_block = blocks.shape[2]
            if merge := self._fused_for(k):
                at_once = min(_FUSED_POINTS, _FUSED_BYTES // queries.shape[1])
            else:
                merge, at_once = self._merge_plainly, 8 * int(self._tile**0.5)
            for span in spans(len(blocks), max(1, at_once // per_block)):
                own = self._put(ids[span.start * per_block : span.stop * per_block])
                packed = self._put(blocks[span])[:, :-1].transpose(1, 2).reshape(len(own), -1)
                points, own = packed.contiguous().view(torch.uint8)[own >= 0], own[own >= 0]
                if len(own):
                    merge(best, asked, limits, points, own)
            return np.asarray(best.cpu().numpy())

    def _merge_plainly(
        self,
        best: torch.Tensor,
        queries: torch.Tensor,
        barred: torch.Tensor,
        points: torch.Tensor,
        ids: torch.Tensor,
    ) -> None:
        k, bars_any = best.shape[1], bool(barred.any())
        for rows in spans(len(queries), max(1, self._tile // len(points))):
            distances = _squared_distances(queries[rows], points)
            if bars_any:
                skipped = (ids >= barred[rows, :1]) & (ids < barred[rows, 1:])
                distances.masked_fill_(skipped, _BARRED)
            keys = distances.long() << 32 | ids
            nearest = keys.topk(min(k, len(ids)), largest=False).values
            best[rows] = torch.cat([best[rows], nearest], 1).topk(k, largest=False).values

    def _fused_for(self, k: int) -> Callable[..., None] | None:
        if not self.is_fused:
            return None
        from harness.vision import triton_search

        return triton_search.merge_nearest if k <= triton_search.MOST_NEIGHBOURS else None

    @cached_property
    def is_fused(self) -> bool:
        """Whether Triton's kernel runs here. It must first agree with the plain search."""
        can_run = self._device.type == "cuda" or os.environ.get("TRITON_INTERPRET") == "1"
        if not can_run or not find_spec("triton"):
            return False
        points = np.random.default_rng(0).integers(256, size=(300, 132), dtype=np.uint8)
        points[:, -4:] %= 32  # locations are below 2**13
        ids = np.arange(len(points), dtype=np.int32)
        trial = [self._put(each) for each in (points, np.stack([ids, ids + 9], 1), points, ids)]
        plain, fused = torch.full((2, len(points), 11), NOTHING, device=self._device)
        self._merge_plainly(plain, *trial)
        try:
            from harness.vision import triton_search

            triton_search.merge_nearest(fused, *trial)
            if torch.equal(plain, fused):
                return True
            cause = "it found other neighbours"
        except Exception as error:  # such as an old GPU, or no C compiler for Triton's launcher
            cause = f"{type(error).__name__}: {error}".splitlines()[0]
        message = f"Triton's search does not work here ({cause}), so a slower one is used."
        Problem("slow search", message).report()
        return False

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
