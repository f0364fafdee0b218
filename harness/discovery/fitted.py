"""Saving a fitted method, and loading it without running code from the file."""

from pathlib import Path
from typing import Any

from harness._utils.errors import HarnessError
from harness._utils.files import OutputKind, output_file
from harness.contracts.method import Method
from harness.discovery.registry import Registry, method_version
from harness.state.container import StateError, is_container
from harness.state.saving import read_state, write_state

MODEL_FILE = OutputKind("a model", lambda file: is_container(file.read(64)))


def save_fitted(method: Method, path: Path | str, *, registry: Registry | None = None) -> None:
    """Write the method's registered name, its parameters and its attributes that end in `_`."""
    version = method_version((registry or Registry()).method(method.name))
    with output_file(Path(path), MODEL_FILE) as file:
        write_state(fitted_document(method, version), file)


def fitted_document(method: Method, version: str) -> dict[str, Any]:
    fitted = method.fitted_state()
    return {"method": method.name, "version": version, "params": method.params, "fitted": fitted}


def load_fitted(path: Path | str, *, registry: Registry | None = None) -> Method:
    """The method that `save_fitted` or `train` wrote. Its plugin must be installed."""
    registry = registry or Registry()
    document = read_model_file(Path(path))
    cls = registry.method(document["method"]).cls.with_stages(document["params"], registry)
    method = cls(**document["params"])
    method.restore(document["fitted"])
    return method


def read_model_file(path: Path) -> dict[str, Any]:
    """Its document, with at least `method`, `params` and `fitted`."""
    try:
        with path.open("rb") as file:
            document = read_state(file)
    except (OSError, StateError) as error:
        cause = getattr(error, "strerror", None) or error
        raise HarnessError(f"Cannot open {path}: {cause}.") from error
    match document:
        case {"method": str(), "params": dict(), "fitted": dict(fitted)} if all(
            isinstance(key, str) and key.endswith("_") and not key.startswith("_") for key in fitted
        ):
            return dict(document)
    raise HarnessError(f"Cannot open {path}: it does not hold a fitted method.")
