"""PyTorch's errors of memory, as one message."""

from collections.abc import Iterator
from contextlib import contextmanager

from harness.errors import MethodError

_SIGNS = ("out of memory", "can't allocate memory", "not enough memory")


@contextmanager
def memory_errors(remedy: str) -> Iterator[None]:
    try:
        yield
    except (RuntimeError, MemoryError) as error:
        # On the CPU it raises a plain RuntimeError.
        if isinstance(error, RuntimeError) and not any(sign in str(error) for sign in _SIGNS):
            raise
        raise MethodError(f"The network ran out of memory. {remedy}.") from error
