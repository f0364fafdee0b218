"""Where the harness keeps its files."""

import os
from pathlib import Path

import platformdirs

from harness.errors import FileError

_APP = "specimen-harness"


def home() -> Path:
    return _from_environment("HARNESS_HOME") or platformdirs.user_data_path(_APP, False)


def cache_folder() -> Path:
    chosen = _from_environment("HARNESS_HOME")
    return chosen / "cache" if chosen else platformdirs.user_cache_path(_APP, False)


def database() -> Path:
    return home() / "results.db"


def data_folder() -> Path:
    """Holds a folder per dataset."""
    return _from_environment("HARNESS_DATA") or home() / "data"


def make_folder(folder: Path, remedy: str = "Set HARNESS_HOME to a writable folder.") -> Path:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise FileError(f"Cannot create {folder}: {error.strerror}. {remedy}") from error
    return folder


def _from_environment(name: str) -> Path | None:
    value = os.environ.get(name)
    return Path(value).expanduser().absolute() if value else None
