"""Turning a user's file into text."""

import logging
from dataclasses import dataclass
from pathlib import Path

from harness.errors import HarnessError

_LEGACY = "windows-1252"
_ACCEPTED = ("utf-8", "utf-16le", "utf-16be", _LEGACY)
ENCODING_REMEDY = (
    "Save it as UTF-8, or name its encoding with --encoding, such as cp1250 (Central European), "
    "cp1251 (Cyrillic), mac-roman, shift-jis or utf-16-le."
)

# Beautiful Soup logs the characters that it replaces. Such a file is refused here instead.
logging.getLogger("bs4.dammit").addHandler(logging.NullHandler())


@dataclass(frozen=True)
class Text:
    """`assumed` says that the file was not Unicode, and that nobody named its encoding."""

    content: str
    assumed: bool = False


def read_bytes(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise HarnessError(f"Cannot read {path}: {error.strerror}.") from error


def decode(path: Path, data: bytes, encoding: str | None = None) -> Text:
    """The text of `data`, which was read from `path`.

    It is decoded strictly as `encoding`. Without one, it must be UTF-8, UTF-16 with a byte-order
    mark, or Windows-1252.
    """
    text = _decode_usual(path, data) if encoding is None else _decode_as(path, data, encoding)
    return Text(text.content.lstrip("\ufeff"), text.assumed)


def assumed_encoding(path: Path, example: str) -> str:
    """What to tell of a file that was not Unicode. `example` is a part of it that is not ASCII."""
    return (
        f"{path} is not Unicode, so it was read as Windows-1252, which gives {example!r}. "
        f"Is that wrong? {ENCODING_REMEDY}"
    )


def _decode_usual(path: Path, data: bytes) -> Text:
    from bs4 import UnicodeDammit  # slow to import

    decoded = UnicodeDammit(data, user_encodings=["utf-8", _LEGACY])
    if decoded.unicode_markup == "":
        raise HarnessError(f"{path} is empty. Save it again.")
    if decoded.original_encoding not in _ACCEPTED or decoded.contains_replacement_characters:
        raise HarnessError(
            f"{path} is not text in UTF-8, UTF-16 or Windows-1252. {ENCODING_REMEDY}"
        )
    return Text(decoded.unicode_markup or "", assumed=decoded.original_encoding == _LEGACY)


def _decode_as(path: Path, data: bytes, encoding: str) -> Text:
    try:
        return Text(data.decode(encoding))
    except UnicodeDecodeError as error:
        line = data[: error.start].count(b"\n") + 1
        raise HarnessError(
            f"{path} is not in the encoding {encoding}: line {line} has the byte "
            f"0x{data[error.start]:02X}. Correct --encoding, or leave it out."
        ) from error
    except (LookupError, ValueError) as error:
        raise HarnessError(
            f"Cannot read {path}: there is no text encoding {encoding!r}. {ENCODING_REMEDY}"
        ) from error
