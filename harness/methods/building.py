"""Building a method with its stages, descriptors and members: by name, or from a saved file."""

import inspect
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import IO, Any

from harness.errors import HarnessError, plugin_code
from harness.methods.extraction import (
    Detector,
    Extraction,
    descriptor_params,
    own_descriptor,
    stage_params,
)
from harness.methods.method import Method, parameters_with
from harness.methods.parameters import Parameter, parameters_of
from harness.methods.recipe import Members, Recipe, member_parameters, member_values
from harness.methods.registry import Registry, method_version, run_version
from harness.output import OutputKind, output_file
from harness.state.saving import StateError, is_container, read_state, write_state
from harness.text import plain_name

Values = Mapping[str, Any]
_HUB_NAME = re.compile(r"(hf-hub:)?[\w-]{1,96}/[\w.-]{1,96}(@[\w./-]{1,96})?")


def make_recipe(
    registry: Registry,
    method: str,
    values: Values,
    *,
    descriptors: Values | None = None,
    protocol: Values | None = None,
) -> Recipe:
    """Values that nothing declares are passed over.

    Args:
        values: by the names that `Recipe.params` has. They win over everything below.
        protocol: a protocol's defaults, for the method and its members.
        descriptors: the descriptor settings to start from. A method's parameter that is named
            like one of them replaces it.
    """
    registered = registry.method(method)
    cls, protocol = registered.cls, protocol or {}
    own = {n: p.default for n, p in parameters_of(cls).items() if n in parameters_of(Extraction)}
    usual = {**(descriptors or {}), **own, **protocol}
    slots = registry.slots(cls.slots, {**own, **protocol, **values})
    declared = parameters_with(cls, slots)
    if own_descriptor(declared):
        usual.pop("descriptor", None)
    given = {**usual, **values}
    plain = {"descriptor": Extraction.descriptor} if own_descriptor(declared) else {}
    extraction, detectors = describe_by(registry, given | plain)
    described = descriptor_params(extraction, detectors)
    taken = {name: given[name] for p in declared.values() for name in p.names if name in given}
    for parameter in member_parameters(cls):
        taken[parameter.name] = Members(
            *(
                _member(registry, cls, label, name, values, described, protocol)
                for label, name in parameter.value_in(given).names
            )
        )
    with plugin_code(f"Setting up {registered.name}"):
        built = cls(**taken | slots)
    recipe = Recipe(registered.name, built, extraction, detectors)
    return replace(
        recipe,
        code=f"{registered.name} {method_version(registered)}",
        version=run_version(registry, registered, recipe.params),
        defaults=_defaults(registry, recipe, declared, usual),
        backbones=_backbone_names(built) if registered.plugin.loads_backbones else (),
    )


def _backbone_names(method: Method) -> list[str]:
    """The hub's names among its values, and in those of its functions that load a backbone."""
    texts = [*method.params.values()]
    for _, each in inspect.getmembers_static(type(method), inspect.isfunction):
        function = inspect.unwrap(each)
        if "load_backbone" in (used := function.__code__.co_names):
            texts += [*function.__code__.co_consts, *map(function.__globals__.get, used)]
    names = {text for text in texts if isinstance(text, str) and _HUB_NAME.fullmatch(text)}
    return [name for name in names if not Path(name).exists()]


def describe_by(registry: Registry, values: Values) -> tuple[Extraction, list[Detector]]:
    """The descriptor settings among `values`, and the detectors that they name."""
    settings = {name: p.value_in(values) for name, p in parameters_of(Extraction).items()}
    detectors = registry.detectors(settings["detectors"], values)
    settings["detectors"] = [each.name for each in detectors]
    names = [each.stage.name for each in registry.describers(values)]
    settings["descriptor"] = names if names[1:] else names[0]
    return Extraction(**settings), detectors


def _member(
    registry: Registry,
    holder: type[Method],
    label: str,
    name: str,
    values: Values,
    described: Values,
    protocol: Values,
) -> Recipe:
    """A member's recipe. Its descriptor settings start from those of its holder."""
    if plain_name(label) in map(plain_name, holder.slots):
        raise HarnessError(
            f"{label} names a stage of {holder.name}. Give the member another label."
        )
    for_methods = {key: value for key, value in protocol.items() if key not in described}
    own_values = member_values(values, label)
    member = make_recipe(registry, name, own_values, descriptors=described, protocol=for_methods)
    return replace(member, name=member.name if label == name else label).reading_from(described)


def _defaults(
    registry: Registry, recipe: Recipe, declared: Mapping[str, Parameter], usual: Values
) -> dict[str, Any]:
    both = {**parameters_of(Extraction), **declared}
    defaults = {name: p.as_json(p.value_in(usual)) for name, p in both.items()}
    defaults["detectors"] = [each.name for each in registry.detectors(defaults["detectors"])]
    chosen = {**usual, "descriptor": recipe.extraction.descriptor}
    for detector in registry.detectors(recipe.extraction.detectors, chosen):
        defaults |= stage_params([detector])
    for member in recipe.members:
        defaults |= {f"{member.name}.{key}": value for key, value in member.defaults.items()}
    return defaults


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
    with open_model_file(Path(path)) as file:
        document = read_fitted_document(file, str(path))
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


@contextmanager
def open_model_file(path: Path) -> Iterator[IO[bytes]]:
    try:
        with path.open("rb") as file:
            yield file
    except OSError as error:
        raise HarnessError(f"Cannot open {path}: {error.strerror or error}.") from error


def read_fitted_document(file: IO[bytes], name: str) -> dict[str, Any]:
    """What a file holds, with at least `method`, `params` and `fitted`."""
    try:
        document = read_state(file)
    except StateError as error:
        raise HarnessError(f"Cannot open {name}: {error}.") from error
    match document:
        case {"method": str(), "params": dict(), "fitted": dict(fitted)} if all(
            isinstance(key, str) and key.endswith("_") and not key.startswith("_") for key in fitted
        ):
            return dict(document)
    raise HarnessError(f"Cannot open {name}: it does not hold a fitted method.")
