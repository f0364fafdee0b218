"""Where the harness keeps its files, and how much room it may take."""

import os
from contextlib import suppress
from pathlib import Path

import platformdirs

from harness.errors import FileError, HarnessError

_APP = "specimen-harness"


def home() -> Path:
    """`HARNESS_HOME`, or the user's own folder for the database and generated data."""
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
    """Create a folder and those above it, or stop with the cause and the `remedy`."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise FileError(f"Cannot create {folder}: {error.strerror}. {remedy}") from error
    return folder


def gigabytes(variable: str, default: float) -> float:
    """A size that the environment may set, in bytes."""
    text = os.environ.get(variable) or str(default)
    with suppress(ValueError):
        if float(text) >= 0:
            return float(text) * 1e9
    raise HarnessError(f"{variable} is {text!r}. Set it to a number of gigabytes.")


def _from_environment(name: str) -> Path | None:
    value = os.environ.get(name)
    return Path(value).expanduser().absolute() if value else None
