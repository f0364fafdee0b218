"""Errors and warnings that are addressed to the user."""


class HarnessError(Exception):
    """Bad usage or input. The message names the cause and the remedy; the command exits 2."""


class FileError(HarnessError):
    """An image or the cache cannot be used. No method could go on, so the command stops."""


class MethodError(Exception):
    """A method cannot work on this data with these settings. Its run fails; the others go on."""


class HarnessWarning(UserWarning):
    """Something about the data that a reader of the results should know."""


def some(names: list[str], limit: int = 5) -> str:
    """The first few names, and how many more there are."""
    more = f" and {len(names) - limit} more" if len(names) > limit else ""
    return ", ".join(names[:limit]) + more
