"""Reporting a mistake in a plugin at its author's own line."""

import os
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from pathlib import Path

import pluggy

from harness.errors import HarnessError


@contextmanager
def plugin_code(what: str) -> Iterator[None]:
    """Run a plugin's code in the command's own process. Its prints stay out of the results."""
    try:
        with redirect_stdout(sys.stderr):
            yield
    except HarnessError:
        raise
    except Exception as error:
        raise HarnessError(f"{what} failed: {one_line(error)}") from error


def one_line(error: BaseException) -> str:
    """The error, and the last line of the author's code that led to it."""
    ours = (str(Path(__file__).parent) + os.sep, str(Path(pluggy.__file__).parent), "<")
    frames = [
        frame
        for frame in traceback.extract_tb(error.__traceback__)
        if not frame.filename.startswith(ours)
        and not {"importlib", "contextlib.py"} & set(Path(frame.filename).parts)
    ]
    place = f" ({frames[-1].filename}, line {frames[-1].lineno})" if frames else ""
    return f"{type(error).__name__}: {error}{place}"
