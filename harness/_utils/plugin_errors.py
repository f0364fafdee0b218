"""Reporting a mistake in a plugin at its author's own line."""

import inspect
import os
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from typing import Any

import pluggy

from harness._utils.errors import HarnessError
from harness._utils.plugin_sources import authors_files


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
    ours = (str(Path(__file__).parents[1]) + os.sep, str(Path(pluggy.__file__).parent), "<")
    frames = [
        frame
        for frame in traceback.extract_tb(error.__traceback__)
        if not frame.filename.startswith(ours)
        and not {"importlib", "contextlib.py"} & set(Path(frame.filename).parts)
    ]
    frames = _by_authors(frames) or frames
    place = f" ({frames[-1].filename}, line {frames[-1].lineno})" if frames else ""
    return f"{type(error).__name__}: {error}{place}"


def with_traceback(error: BaseException) -> str:
    """The error at the author's line, then the calls from the author's first to the error."""
    frames = traceback.extract_tb(error.__traceback__)
    if not (own := _by_authors(frames)):
        return "".join(traceback.format_exception(error)).rstrip()
    calls = traceback.format_list(frames[frames.index(own[0]) :])
    return f"{one_line(error)}\nTraceback (most recent call last):\n{''.join(calls)}".rstrip()


def defined_at(definition: Any) -> str:
    """(file, line N) of a function or a class, for a mistake that raises nothing there."""
    definition = inspect.unwrap(definition)
    try:
        return (
            f"({inspect.getsourcefile(definition)}, line {inspect.getsourcelines(definition)[1]})"
        )
    except (OSError, TypeError):
        return ""


def _by_authors(frames: list[traceback.FrameSummary]) -> list[traceback.FrameSummary]:
    return [frame for frame in frames if frame.filename in authors_files]
