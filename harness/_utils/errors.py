"""Errors and warnings that are addressed to the user."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager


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


def some(names: list[str], limit: int = 5) -> str:
    """The first few names, and how many more there are."""
    more = f" and {len(names) - limit} more" if len(names) > limit else ""
    return ", ".join(names[:limit]) + more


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
