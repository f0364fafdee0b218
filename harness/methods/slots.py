"""The parameters that a method gets from the stages in its slots."""

import typing
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Annotated

from pydantic import Field

from harness.methods.parameters import Parameter
from harness.methods.stages import Stage

Slots = Mapping[str, Stage]


def slot_parameters(method: type, preset: Slots, chosen: Slots) -> Iterator[Parameter]:
    """A parameter for each slot, which names its stage, and then that stage's own.

    A stage's parameter goes by its plain name, and answers to `KIND.name` too. If another stage
    or the method uses the name for something else, it goes by `KIND.name` alone.
    """
    for kind, stage in chosen.items():
        choice = Annotated[str, Field(title=f"the name of a {kind}"), "See `harness stages`."]
        yield Parameter(kind, choice, preset[kind].name, slot=kind)
        for parameter in stage.parameters.values():
            yield _named(replace(parameter, slot=kind), method, preset, chosen)


def _named(parameter: Parameter, method: type, preset: Slots, chosen: Slots) -> Parameter:
    name, kind = parameter.name, parameter.slot
    address = f"{kind}.{name}"
    expected_in = [other for other in preset if name in preset[other].parameters]
    if name in preset or (not expected_in and _is_the_methods_own(name, method)):
        return replace(parameter, name=address)
    users = [other for other in chosen if name in chosen[other].parameters]
    with_default = replace(parameter, default=getattr(method, name, parameter.default))
    if all(
        _is_shared(parameter, chosen[other].parameters[name]) for other in users if other != kind
    ):
        if expected_in and kind not in expected_in and len(users) == 1:
            # The method's default for this name belongs to another of its stages.
            with_default = parameter
        return replace(with_default, aliases=(address,) if len(users) == 1 else ())
    # The plain name, in a protocol's defaults or on the method, means the preset's parameter.
    if kind == next((other for other in users if other in expected_in), users[0]):
        return replace(with_default, name=address, aliases=(name,))
    return replace(parameter, name=address)


def _is_the_methods_own(name: str, method: type) -> bool:
    """Whether the method declares it. A plain value is only a default for a stage's parameter."""
    attribute = getattr(method, name, None)
    is_code = callable(attribute) or isinstance(attribute, property)
    return is_code or name in typing.get_type_hints(method)


def _is_shared(one: Parameter, other: Parameter) -> bool:
    """Two stages share a parameter by declaring it with one described type and one default."""
    is_alike = one.annotation == other.annotation and one.default == other.default
    return is_alike and bool(one.description)
