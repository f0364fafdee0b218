"""Writing a file or a folder so that it is either whole or absent, and loses nothing.

Every file that a user names follows one rule: it replaces an earlier output of its own kind, or
an empty file, and never anything else.
"""

import hashlib
import os
import secrets
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from harness._utils.errors import HarnessError

PARTIAL_SUFFIX = ".partial"


@dataclass(frozen=True)
class OutputKind:
    """`name` is such as "a model". `recognises` says whether an open file is one that we wrote."""

    name: str
    recognises: Callable[[IO[bytes]], bool]


def seal(content: bytes) -> str:
    """A digest of a file that we wrote, by which a later edit of it is noticed."""
    return hashlib.sha256(content).hexdigest()[:32]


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
def output_file(path: Path, kind: OutputKind) -> Iterator[IO[bytes]]:
    """`atomic_write` to a file that the user named. A device or a pipe is written, not replaced."""
    check_output(path, kind)
    is_special = path.exists() and not path.is_file()
    with _explained(path), path.open("wb") if is_special else atomic_write(path.resolve()) as file:
        yield file


def check_output(path: Path, kind: OutputKind) -> None:
    """What `output_file` checks. Call it first, so that a wrong name is refused before the work."""
    folder = path.absolute().parent
    with _explained(path):
        if path.is_dir():
            raise HarnessError(f"{path} is a folder. Name a file.")
        if not folder.is_dir():
            raise HarnessError(f"Cannot write {path}: {folder} does not exist. Name another file.")
        if not os.access(place := path if path.exists() else folder, os.W_OK):
            raise HarnessError(f"Cannot write {path}: {place} is read-only. Name another file.")
        if path.is_file() and path.stat().st_size:
            with path.open("rb") as file:
                if not kind.recognises(file):
                    raise HarnessError(
                        f"{path} exists and is not {kind.name}. Name another file, or remove it."
                    )


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise HarnessError(f"Cannot write {path}: {error.strerror}.") from error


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
