"""Arrays as the compact blobs that the database holds."""

import io
import zlib
from typing import Any

import numpy as np

from harness.state.saving import read_state, write_state
from harness.store.records import ClassScores


def pack(value: object) -> bytes:
    file = io.BytesIO()
    write_state(value, file)
    return zlib.compress(file.getvalue())


def unpack(blob: bytes) -> Any:
    return read_state(io.BytesIO(zlib.decompress(blob)))


def pack_scores(scores: ClassScores) -> bytes:
    """Two bytes a score: its distance below the row's best, as a share of the row's range.

    That keeps three digits whatever the scores' offset and scale, and the most near the top.
    """
    halves = scores.values.astype(np.float64) / 2  # so that no range overflows
    best, spread = halves.max(axis=1, keepdims=True), np.ptp(halves, axis=1, keepdims=True)
    below = ((best - halves) / np.where(spread > 0, spread, 1)).astype(np.float16)
    return pack({"classes": scores.classes, "best": best, "spread": spread, "below": below})


def unpack_scores(blob: bytes) -> ClassScores:
    parts = unpack(blob)
    return ClassScores(parts["classes"], 2 * (parts["best"] - parts["spread"] * parts["below"]))
