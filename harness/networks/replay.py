"""CUDA graphs. Starting a small network's kernels takes Python longer than they take to run."""

import warnings
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor


class Replayed:
    """Calls one function for the first inputs of each shape, and replays its kernels for the rest.

    The function must do the same for any values. Its results hold until the next call. One that
    waits for the GPU, or draws numbers on the CPU, cannot be replayed and is called every time.
    It comes with each call, since holding its owner's method would keep both from being freed.
    """

    def __init__(self, device: str) -> None:
        self._device = device
        self._pool, self._can_replay = torch.cuda.graph_pool_handle(), True
        self._recorded: dict[object, tuple[torch.cuda.CUDAGraph, tuple[Tensor, ...], Any]] = {}

    def __call__(self, function: Callable[..., Any], *inputs: Tensor) -> Any:
        shapes = tuple(each.shape for each in inputs)
        with torch.cuda.device(self._device):
            if shapes in self._recorded:
                graph, held, results = self._recorded[shapes]
                for place, values in zip(held, inputs, strict=True):
                    place.copy_(values)
                graph.replay()
                return results
            if not self._can_replay:
                return function(*inputs)
            results = self._watched(function, inputs)
            if self._can_replay:
                graph = torch.cuda.CUDAGraph()
                with torch.cuda.graph(graph, self._pool, torch.cuda.Stream()):  # runs no kernel
                    self._recorded[shapes] = graph, inputs, function(*inputs)
            return results

    def _watched(self, function: Callable[..., Any], inputs: tuple[Tensor, ...]) -> Any:
        numbers, mode = torch.get_rng_state(), torch.cuda.get_sync_debug_mode()
        with warnings.catch_warnings(record=True, action="always") as caught:
            torch.cuda.set_sync_debug_mode("warn")
            try:
                results = function(*inputs)
            finally:
                torch.cuda.set_sync_debug_mode(mode)
        waits = any("called a synchronizing" in str(each.message) for each in caught)
        self._can_replay = not waits and numbers.equal(torch.get_rng_state())
        return results
