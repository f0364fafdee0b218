"""Saving a fitted method, and loading it without running code from the file."""

from pathlib import Path

from harness.container import StateError
from harness.errors import HarnessError
from harness.files import atomic_write
from harness.method import Method
from harness.registry import Registry, method_version
from harness.state import read_state, write_state


def save_fitted(method: Method, path: Path | str, *, registry: Registry | None = None) -> None:
    """Write the method's registered name, its parameters and its attributes that end in `_`."""
    document = {
        "method": method.name,
        "version": method_version((registry or Registry()).method(method.name)),
        "params": method.params,
        "fitted": method.fitted_state(),
    }
    with atomic_write(Path(path)) as file:
        write_state(document, file)


def load_fitted(path: Path | str, *, registry: Registry | None = None) -> Method:
    """The method that `save_fitted` wrote. Its plugin must be installed."""
    registry = registry or Registry()
    try:
        with Path(path).open("rb") as file:
            document = read_state(file)
    except (OSError, StateError) as error:
        raise HarnessError(f"Cannot open {path}: {error}.") from error
    match document:
        case {"method": str(name), "params": dict(params), "fitted": dict(fitted)} if all(
            isinstance(key, str) and key.endswith("_") and not key.startswith("_") for key in fitted
        ):
            method = registry.method(name).cls(**params)
            vars(method).update(fitted)
            return method
    raise HarnessError(f"Cannot open {path}: it does not hold a fitted method.")
