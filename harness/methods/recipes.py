"""Building a method, with its stages, descriptors and members, from its name and values."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from harness._utils.errors import HarnessError
from harness._utils.names import plain_name
from harness._utils.plugin_errors import plugin_code
from harness.methods.detection import Detector, describer_params, descriptor_params
from harness.methods.extraction import Extraction, own_descriptor
from harness.methods.method import Method, parameters_with
from harness.methods.parameters import Parameter, parameters_of
from harness.methods.recipe import Members, Recipe, member_parameters, member_values
from harness.methods.registry import Registry, method_version, run_version

Values = Mapping[str, Any]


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
    )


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
        defaults |= detector.params | describer_params([detector])
    for member in recipe.members:
        defaults |= {f"{member.name}.{key}": value for key, value in member.defaults.items()}
    return defaults
