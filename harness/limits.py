"""The limits on the size, the nesting and the count of what users bring. See docs/limits.md."""

import io
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from harness.errors import FileError
from harness.text import format_bytes

Value = TypeVar("Value")


class LimitError(FileError):
    """Input is past one of the limits. It stops the command, even from inside a fold."""


@dataclass(frozen=True)
class Limit:
    """At most so many of `unit`, in what `of` names."""

    most: int
    unit: str
    of: str
    remedy: str = "It is probably damaged."

    def __str__(self) -> str:
        return format_bytes(self.most) if self.unit == "bytes" else f"{self.most:,} {self.unit}"

    def check(self, amount: float, subject: object) -> None:
        """`subject` starts the message, and is usually a path."""
        if amount > self.most:
            raise self.error(subject)

    def error(self, subject: object) -> LimitError:
        return LimitError(f"{subject} has more than {self}, the limit for {self.of}. {self.remedy}")

    def read(self, path: Path) -> bytes:
        """The file's bytes. A pipe does not tell its size, so they are counted too."""
        data = io.BytesIO()
        try:
            with path.open("rb") as file:
                self.check(path.stat().st_size, path)
                while data.write(file.read(1 << 20)):
                    self.check(data.tell(), path)
        except OSError as error:
            raise FileError(f"Cannot read {path}: {error.strerror}.") from error
        return data.getvalue()

    def nested(self, make: Callable[[], Value], subject: object) -> Value:
        """What `make` parses or builds, unless its lists and tables lie too deep in each other."""
        try:
            value = make()
        except RecursionError:
            raise self.error(subject) from None
        level: list[Any] = [value]
        for _ in range(self.most + 1):
            if not (level := [each for each in level if isinstance(each, dict | list | tuple)]):
                return value
            level = [v for each in level for v in (each.values() if type(each) is dict else each)]
        raise self.error(subject)


_MB, _GB = 10**6, 10**9
_TRIM = "Remove what is not needed, or split it."
_AS_CSV = "Save its sheet as CSV."
_FEWER = "Sweep fewer values or seeds at a time."
_IN_PARTS = "Export fewer runs at a time, with --dataset or --run."
_BY_HAND = "If you trust it, unpack it yourself and import the folder."

TABLE_BYTES = Limit(2 * _GB, "bytes", "a table", _TRIM)
TABLE_LINES = Limit(20_000_000, "lines", "a table", _TRIM)
TABLE_COLUMNS = Limit(100_000, "columns", "a table", _TRIM)
TABLE_CELLS = Limit(200_000_000, "cells", "a table", _TRIM)
CELL = Limit(131_072, "characters", "a cell", "Shorten it, or close a quote that it opens.")
WORKBOOK_BYTES = Limit(500 * _MB, "bytes", "an unzipped workbook", _AS_CSV)
WORKBOOK_ELEMENTS = Limit(15_000_000, "elements (2 or 3 for each cell)", "a workbook", _AS_CSV)

RUN_FILE_BYTES = Limit(_MB, "bytes", "a run file", _TRIM)
NESTING = Limit(32, "levels of nesting", "a run file, a setting or an export", "Flatten it.")
SETTINGS = Limit(1000, "settings", "a run", _TRIM)
SETTING_LENGTH = Limit(100_000, "characters", "one --set", _FEWER)
RUNS = Limit(10_000, "runs", "a sweep or a run file", _FEWER)
MEMBERS = Limit(8, "levels of members", "a method", "Its members go on without end.")

EXPORT_BYTES = Limit(4 * _GB, "bytes", "an export", _IN_PARTS)
PACKED_BYTES = Limit(_GB, "bytes", "one board, or one fold's scores, in an export")
STATE_BYTES = Limit(250 * _GB, "bytes", "a model or a companion file")
STATE_TEXT = Limit(_GB, "bytes", "the text in a model or a companion file")
STATE_NESTING = Limit(500, "levels of nesting", "a model or a companion file", "Flatten it.")

ARCHIVE_BYTES = Limit(500 * _GB, "bytes", "an unpacked archive", _BY_HAND)
ARCHIVE_FILES = Limit(2_000_000, "files", "an archive", _BY_HAND)
ARCHIVE_NESTING = Limit(4, "other archives around it", "an archive", _BY_HAND)
PIXELS = Limit(170_000_000, "pixels", "an image", "Shrink it.")
ANIMALS = Limit(10_000, "animals", "a dish", "Spread the sample over more dishes.")
DESCRIPTOR_BYTES = Limit(500 * _MB, "bytes", "one image's given descriptors", "Keep fewer.")
