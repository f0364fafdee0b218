"""The byte format of all saved state: a JSON document, raw arrays and a checksum.

    "HARNESS" | format (1 byte) | JSON length (8) | JSON | each array's bytes | CRC-32 (4)

Integers are big-endian. Unlike `.npz`, a small file reads in microseconds, and a run reads
tens of thousands of them.
"""

import io
import json
import math
import zlib
from collections.abc import Sequence
from typing import IO, Any

import numpy as np

from harness.arrays import Array
from harness.errors import HarnessError

FORMAT = 1
_MAGIC = b"HARNESS"
PLAIN_KINDS = "biufcSU"
"""The dtype kinds that hold no pointers."""


class StateError(HarnessError):
    """State that cannot be saved, or a file that does not hold any."""


def write_container(document: object, arrays: Sequence[Array], file: IO[bytes]) -> None:
    shapes = [(array.dtype.str, array.shape) for array in arrays]
    text = json.dumps({"arrays": shapes, "value": document}).encode()
    header = _MAGIC + bytes([FORMAT]) + len(text).to_bytes(8) + text
    file.write(header)
    checksum = zlib.crc32(header)
    for array in arrays:
        content = _bytes_of(np.ascontiguousarray(array))
        file.write(content)
        checksum = zlib.crc32(content, checksum)
    file.write(checksum.to_bytes(4))


def read_container(file: IO[bytes]) -> tuple[Any, list[Array]]:
    size = file.seek(0, io.SEEK_END)
    file.seek(0)
    start = file.read(16)
    if len(start) < 16 or not start.startswith(_MAGIC):
        raise StateError("it is not a harness file")
    if start[7] > FORMAT:
        raise StateError("a newer harness wrote it; upgrade to open it")
    text = file.read(min(int.from_bytes(start[8:]), size))
    try:
        header = json.loads(text)
        layouts = [(np.dtype(dtype), shape) for dtype, shape in header["arrays"]]
        expected = sum(dtype.itemsize * math.prod(shape) for dtype, shape in layouts)
        plain = all(d.kind in PLAIN_KINDS and min(shape, default=0) >= 0 for d, shape in layouts)
        if not plain or len(start) + len(text) + expected + 4 != size:
            raise ValueError
        document, arrays = header["value"], [np.empty(shape, dtype) for dtype, shape in layouts]
    except (ValueError, TypeError, KeyError, SyntaxError, RecursionError) as error:
        raise StateError("it is damaged or cut short") from error
    checksum = zlib.crc32(start + text)
    for array in arrays:
        file.readinto(_bytes_of(array))  # type: ignore[attr-defined]
        checksum = zlib.crc32(_bytes_of(array), checksum)
    if file.read(4) != checksum.to_bytes(4):
        raise StateError("it is damaged: its checksum is wrong")
    return document, arrays


def is_container(start: bytes) -> bool:
    return start.startswith(_MAGIC)


def _bytes_of(array: Array) -> memoryview:
    return array.reshape(-1).view(np.uint8).data
