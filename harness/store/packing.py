"""Arrays as the compact blobs that the database holds."""

import io
import zlib
from typing import Any

import numpy as np

from harness import limits
from harness.arrays import Array, Floats, Ints
from harness.state.saving import StateError, read_state, write_state
from harness.stats.metrics import LEAST_PROBABILITY, are_probabilities
from harness.stats.specimens import specimen_scores
from harness.store.board import ClassScores
from harness.store.records import FoldResult

_BLUR = 0.003
_CHUNK = 1 << 14  # of a blob, which unpacks to at most 1,032 times as much
_LARGEST_STEP = int(np.float16(1).view(np.uint16))


def pack(value: object) -> bytes:
    file = io.BytesIO()
    write_state(value, file)
    return zlib.compress(file.getvalue())


def unpack(blob: bytes) -> Any:
    """Raises `StateError` for a damaged blob."""
    try:
        return read_state(io.BytesIO(zlib.decompress(blob)))
    except zlib.error as error:
        raise StateError("it does not match its checksum") from error


def is_intact(blob: bytes) -> bool:
    """By zlib's own checksum, which is much quicker than unpacking a large board."""
    try:
        zlib.decompress(blob)
    except zlib.error:
        return False
    return True


def check_size(blob: bytes, subject: object) -> None:
    """Refuse a blob from elsewhere that would unpack to too much. It is counted, and not kept."""
    inflater, size = zlib.decompressobj(), 0
    for start in range(0, len(blob), _CHUNK):
        size += len(inflater.decompress(blob[start : start + _CHUNK]))
        limits.PACKED_BYTES.check(size, subject)


def pack_answers(result: FoldResult) -> bytes:
    """A fold's predicted classes, with its novelties if it has any."""
    return pack(result.predicted if result.novelty is None else [result.predicted, result.novelty])


def unpack_answers(blob: bytes) -> dict[str, Any]:
    """Those fields of a `FoldResult`."""
    held = unpack(blob)
    predicted, novelty = held if isinstance(held, list) else (held, None)
    return {"predicted": predicted, "novelty": novelty}


def pack_scores(scores: ClassScores, specimens: Ints | None = None) -> bytes:
    """Two bytes a score: its distance below the row's best, as a share of the row's range.

    A row is kept whole where that would change its order, blur a distance or a probability by more
    than `_BLUR`, or change the answer for its specimen. So no metric depends on the packing.
    """
    values = scores.values.astype(np.float64)
    halves = values / 2  # so that no range overflows
    best, spread = halves.max(axis=1, keepdims=True), np.ptp(halves, axis=1, keepdims=True)
    below = _in_strict_order((best - halves) / np.where(spread > 0, spread, 1))
    parts = {"classes": scores.classes, "best": best, "spread": spread, "below": below}
    rounded = _values(parts)
    is_whole = np.any(np.abs(rounded / 2 - halves) > _BLUR * (best - halves), axis=1)
    is_whole |= np.any(_order(rounded) != _order(values), axis=1)
    if are_probabilities(values):
        is_whole |= np.any(
            np.abs(rounded - values) > _BLUR * values.clip(LEAST_PROBABILITY), axis=1
        )
    if specimens is not None:
        rounded[is_whole] = values[is_whole]
        before, after = (specimen_scores(own, specimens).argmax(1) for own in (values, rounded))
        is_whole |= np.isin(specimens, np.unique(specimens)[before != after])
    rows = np.flatnonzero(is_whole)
    return pack(parts | {"whole_rows": rows, "whole": scores.values[rows]})


def unpack_scores(blob: bytes) -> ClassScores:
    parts = unpack(blob)
    try:
        rows, columns = parts["below"].shape
        shapes = [parts[name].shape for name in ("best", "spread", "classes")]
        if shapes != [(rows, 1), (rows, 1), (columns,)]:
            raise ValueError(shapes)
        values = _values(parts)
        if "whole" in parts:  # an earlier harness rounded every row
            values[parts["whole_rows"]] = parts["whole"]
    except (ValueError, TypeError, LookupError, AttributeError) as error:
        raise StateError("it holds no scores") from error
    return ClassScores(parts["classes"], values)


def _values(parts: dict[str, Any]) -> Floats:
    return np.asarray(2 * (parts["best"] - parts["spread"] * parts["below"]))


def _order(values: Floats) -> Ints:
    return np.argsort(-values, axis=1, kind="stable")


def _in_strict_order(shares: Floats) -> Array:
    """As half-precision numbers. Those that rounding would make equal move one step apart."""
    order = np.argsort(shares, axis=1)
    ascending = np.take_along_axis(shares, order, axis=1)
    places = np.cumsum(np.diff(ascending, axis=1, prepend=0) > 0, axis=1)
    steps = ascending.astype(np.float16).view(np.uint16)  # positive floats count up as integers do
    apart = np.minimum(np.maximum.accumulate(steps - places, axis=1) + places, _LARGEST_STEP)
    codes = np.empty(shares.shape, np.uint16)
    np.put_along_axis(codes, order, apart, axis=1)
    return codes.view(np.float16)
