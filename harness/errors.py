"""What the user is told when something is wrong: errors, problems and mistakes in plugins."""

import inspect
import os
import sys
import traceback
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path
from typing import Any, TypeVar

from harness.text import relative_path, some

authors_files: set[str] = set()
"""The source files of outside plugins: a mistake is reported at its last line in one of them."""
_PACKAGE = str(Path(__file__).parent) + os.sep
_MOST_CONFLICTS = 200


class HarnessError(Exception):
    """Bad usage or input. The message names the cause and the remedy; the command exits 2."""


class FileError(HarnessError):
    """An image, the cache or the device is unusable. No method could go on: the command stops."""


class UnreadableError(FileError):
    """One file cannot be read, which `--skip-unreadable` and `predict` can pass over."""

    def __init__(self, failure: str, cause: str, remedy: str) -> None:
        super().__init__(f"{failure}: {cause}. {remedy}")
        self.cause, self.remedy = cause, remedy


class MethodError(Exception):
    """A method cannot work on this data with these settings. Its run fails; the others go on."""


class HarnessWarning(UserWarning):
    """Something about the data that a reader of the results should know."""


@dataclass(frozen=True)
class Problem:
    """Something that is wrong with an input, or that a reader of the result should know.

    Attributes:
        kind: a word or two, under which `data check` groups it.
        message: what is wrong and why, in full sentences.
        remedy: what the user can do about it.
        files: where it is.
        stops: whether going on would give a wrong result.
    """

    kind: str
    message: str
    remedy: str = ""
    files: Sequence[Path | str] = ()
    stops: bool = False

    def names(self, root: Path) -> list[str]:
        """Its files' paths from `root`."""
        return [relative_path(Path(file), root) for file in self.files]

    def report(self, root: Path | None = None) -> None:
        """Raise `HarnessError` if it stops the command, and otherwise issue a `HarnessWarning`.

        Args:
            root: if given, the first few of its files are named, from this folder.
        """
        files = root and self.files and f"Files ({len(self.files)}): {some(self.names(root))}."
        text = " ".join(filter(None, [self.message, str(files or ""), self.remedy]))
        if self.stops:
            raise HarnessError(text)
        warnings.warn(text, HarnessWarning, stacklevel=_callers_level())


class Conflicts(list[str]):
    """Gathers the errors of several steps, so that a user can mend them all before trying again."""

    @contextmanager
    def noting(self) -> Iterator[None]:
        try:
            yield
        except HarnessError as error:
            self.append(str(error))

    def stop_if_any(self) -> None:
        if len(found := list(dict.fromkeys(self))) == 1:
            raise HarnessError(found[0])
        if found:
            more = [f"and {len(found) - _MOST_CONFLICTS} more."] * (len(found) > _MOST_CONFLICTS)
            lines = [f"{len(found)} things must be put right.", *found[:_MOST_CONFLICTS], *more]
            raise HarnessError("\n  ".join(lines))


def _callers_level() -> int:
    """The `stacklevel` of the first code outside the package, which a warning should point to."""
    frames = (frame for frame, _ in traceback.walk_stack(sys._getframe(1)))
    return 1 + len(list(takewhile(lambda f: f.f_code.co_filename.startswith(_PACKAGE), frames)))


@contextmanager
def reworded(change: Callable[[str], str]) -> Iterator[None]:
    """Rename the options that messages suggest, for a command that calls them otherwise."""
    try:
        with warnings.catch_warnings(record=True, action="always") as caught:
            yield
    except HarnessError as error:
        error.args = (change(str(error)),)
        raise
    finally:
        for each in caught:
            message = each.message
            if isinstance(message, HarnessWarning):
                message = type(message)(change(str(message)))
            warnings.warn_explicit(message, each.category, each.filename, each.lineno)


@contextmanager
def plugin_code(what: str) -> Iterator[None]:
    """Run a plugin's code in the command's own process. Its prints stay out of the results.

    Args:
        what: starts the message of the `HarnessError` that any error of the code becomes.

    Returns:
        A context manager.
    """
    try:
        with redirect_stdout(sys.stderr):
            yield
    except HarnessError:
        raise
    except Exception as error:
        raise HarnessError(f"{what} failed: {one_line(error)}") from error


def one_line(error: BaseException) -> str:
    """The error, and the last line of the author's code that led to it."""
    import pluggy  # not at the top, so that `harness --help` starts sooner

    ours = (_PACKAGE, str(Path(pluggy.__file__).parent), "<")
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
    """Say where something is written, for a message about a mistake that raises nothing there.

    Args:
        definition: a function or a class.

    Returns:
        "(file, line N)", or an empty string if it has no source file.
    """
    definition = inspect.unwrap(definition)
    try:
        return (
            f"({inspect.getsourcefile(definition)}, line {inspect.getsourcelines(definition)[1]})"
        )
    except (OSError, TypeError):
        return ""


def _by_authors(frames: list[traceback.FrameSummary]) -> list[traceback.FrameSummary]:
    return [frame for frame in frames if frame.filename in authors_files]


Value = TypeVar("Value")


def one_for_each(
    datasets: Sequence[object], values: Sequence[Value], option: str
) -> Sequence[Value | None]:
    if values and len(values) != len(datasets):
        raise HarnessError(
            f"There are {len(datasets)} of --dataset and {len(values)} of {option}. Give {option} "
            "once for each dataset, in the same order, or not at all."
        )
    return values or [None] * len(datasets)
