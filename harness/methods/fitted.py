"""Saving a fitted method, and loading it without running code from the file."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from harness._utils.errors import HarnessError
from harness._utils.files import OutputKind, output_file
from harness.methods.method import Method
from harness.methods.recipe import Recipe
from harness.methods.recipes import make_recipe
from harness.methods.registry import Registry, method_version
from harness.state.container import StateError, is_container
from harness.state.saving import read_state, write_state

MODEL_FILE = OutputKind("a model", lambda file: is_container(file.read(64)))


def save_fitted(method: Method, path: Path | str, *, registry: Registry | None = None) -> None:
    """Write a method's registered name, its parameters and its attributes that end in `_`.

    Args:
        method: a fitted method.
        path: the file to write.
        registry: must hold the method's plugin. The default is the installed plugins.
    """
    version = method_version((registry or Registry()).method(method.name))
    with output_file(Path(path), MODEL_FILE) as file:
        write_state(fitted_document(Recipe.of(method), version), file)


def fitted_document(recipe: Recipe, version: str) -> dict[str, Any]:
    described = {"method": recipe.method.name, "version": version, "params": recipe.method_params}
    return described | recipe.state()


def load_fitted(path: Path | str, *, registry: Registry | None = None) -> Method:
    """Read a fitted method, without running any code from its file.

    Args:
        path: a file that `save_fitted` or `train` wrote.
        registry: must hold the method's plugin. The default is the installed plugins.

    Returns:
        The method, ready for `scores`.
    """
    # Loading the plugins declares the classes that the file may name.
    registry = registry or Registry()
    document = read_model_file(Path(path))
    params = saved_params(registry, document)
    return make_recipe(registry, document["method"], params).restore(document).method


def saved_params(registry: Registry, document: Mapping[str, Any]) -> dict[str, Any]:
    """A file's values, as `make_recipe` takes them."""
    params = {**document.get("descriptors", {}), **document["params"]}
    for kind, stage in registry.slots(
        registry.method(document["method"]).cls.slots, params
    ).items():
        # Stages that use one name for two parameters once had one value for both.
        shared = {f"{kind}.{name}": params[name] for name in stage.parameters if name in params}
        params = shared | params
    return params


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
