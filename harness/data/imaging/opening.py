"""Opening an image file by its content, with one kind of error for all that can go wrong."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from PIL import Image

from harness.data.imaging.common_formats import open_common
from harness.data.imaging.formats import RAW, RAW_SUFFIXES, READABLE_FORMATS, format_of
from harness.data.imaging.picture import CONVERT, IS_RAW, TOO_LARGE, Picture, RefusalError
from harness.data.imaging.tiff import open_tiff
from harness.errors import UnreadableError

_REPLACE = "Replace it with a good copy, or move it out of the dataset."
_SAVE_AGAIN = "If another program opens it, save it from there as PNG. If not, replace it."


@contextmanager
def opened(path: Path) -> Iterator[Picture]:
    """The file's picture. A failure to open or to decode it raises `UnreadableError`."""
    failure, kind = f"Cannot decode the image {path}", None
    try:
        with path.open("rb") as file:
            kind = format_of(file)
            yield _picture(file, kind, path)
    except RefusalError as error:
        raise UnreadableError(failure, *error.args) from error
    except Image.DecompressionBombError as error:
        raise UnreadableError(failure, *TOO_LARGE) from error
    except MemoryError as error:
        raise UnreadableError(failure, "it does not fit into memory", "Shrink it.") from error
    except Exception as error:  # decoders raise every kind of error on content they do not expect
        if kind is None and isinstance(error, OSError):
            raise UnreadableError(failure, str(error.strerror), _REPLACE) from error
        detail = " ".join(str(error).split()).rstrip(".")[:200] or type(error).__name__
        cause = f"its {kind} data cannot be read ({detail})"
        raise UnreadableError(failure, cause, _SAVE_AGAIN) from error


def _picture(file: BinaryIO, kind: str | None, path: Path) -> Picture:
    # Many RAW files are TIFFs whose first page is a small preview, so they are told by suffix.
    if kind == RAW or (kind in ("TIFF", None) and path.suffix.lower() in RAW_SUFFIXES):
        raise RefusalError(*IS_RAW)
    if kind is None and not file.read(1):
        raise RefusalError("the file is empty", _REPLACE)
    if kind is None:
        raise RefusalError(f"its content is not {', '.join(READABLE_FORMATS)}", _SAVE_AGAIN)
    if kind not in (*READABLE_FORMATS, "HEIC"):
        raise RefusalError(f"its format is {kind}, which harness does not read", CONVERT)
    return open_tiff(file) if kind == "TIFF" else open_common(file, kind)
