"""Writing a file or a folder so that it is either whole or absent."""

import io
import os
import secrets
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from harness._utils.errors import HarnessError

PARTIAL_SUFFIX = ".partial"


@contextmanager
def atomic_write(path: Path) -> Iterator[IO[bytes]]:
    partial = path.with_name(f".{path.name}.{secrets.token_hex(4)}{PARTIAL_SUFFIX}")
    try:
        with partial.open("xb") as file:
            yield file
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


@contextmanager
def output_file(path: Path) -> Iterator[IO[bytes]]:
    """`atomic_write` to a file that the user named. A device or a pipe is written, not replaced."""
    is_special = path.exists() and not path.is_file()
    try:
        with path.open("wb") if is_special else atomic_write(path.resolve()) as file:
            yield file
    except OSError as error:
        raise HarnessError(f"Cannot write {path}: {error.strerror}.") from error


def check_writable(path: Path) -> None:
    """So that a wrong name is refused before the work, and not after it."""
    folder = path.absolute().parent
    if path.is_dir():
        raise HarnessError(f"{path} is a folder. Name a file.")
    if not folder.is_dir() or not os.access(path if path.exists() else folder, os.W_OK):
        cause = "is read-only" if folder.is_dir() else "does not exist"
        raise HarnessError(f"Cannot write {path}: {folder} {cause}. Name another file.")


def refuse_to_replace(path: Path, what: str, is_ours: Callable[[bytes], bool]) -> None:
    """An output may replace an earlier one, told by its first bytes, and no other file."""
    try:
        with path.open("rb") if path.is_file() else io.BytesIO() as file:
            start = file.read(1 << 16)
    except OSError as error:
        raise HarnessError(f"Cannot write {path}: {error.strerror}.") from error
    if start and not is_ours(start):
        raise HarnessError(f"{path} exists and is not {what}. Name another file, or remove it.")


@contextmanager
def atomic_folder(target: Path) -> Iterator[Path]:
    """An empty folder that becomes `target` if the block succeeds. `target` must hold nothing."""
    with tempfile.TemporaryDirectory(dir=target.parent, prefix=f".{target.name}-") as scratch:
        staged = Path(scratch) / target.name
        staged.mkdir()
        yield staged
        if target.exists():
            target.rmdir()
        staged.rename(target)


def is_occupied(folder: Path) -> bool:
    return folder.exists() and (not folder.is_dir() or any(folder.iterdir()))
