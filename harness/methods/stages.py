"""Swappable stages: plain functions that a method calls, and that `--set` chooses by name."""

import inspect
import typing
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Annotated, Any

from pydantic import Field

from harness.digests import routine_versions
from harness.errors import HarnessError
from harness.methods.parameters import Parameter

Function = Callable[..., Any]


@dataclass(eq=False)
class Stage:
    """A swappable function with its parameters, as `stage` makes it."""

    kind: str
    name: str
    function: Function
    learn: Function | None = None
    check: Callable[[Mapping[str, Any]], None] | None = None
    gives: tuple[str, ...] = ()
    refuses: tuple[str, ...] = ()
    removes: tuple[str, ...] = ()
    uses: tuple[str, ...] = ()
    version: int = 1
    pretrained: bool = False
    identity: Callable[[Mapping[str, Any]], Mapping[str, Any]] | None = None
    source_hash: str | None = field(default=None, init=False)
    """Set when a plugin provides it: empty for a built-in, or the hash of the outside code."""

    def __call__(self, *arguments: Any, **values: Any) -> Any:
        return self.function(*arguments, **values)

    @property
    def code(self) -> str:
        """Changes whenever the code behind its output does."""
        own = f"{self.version}+{self.source_hash}" if self.source_hash else self.version
        shared = "".join(f",{name}.{n}" for name, n in sorted(routine_versions(*self.uses).items()))
        return f"{self.kind}:{self.name}.{own}{shared}"

    @property
    def summary(self) -> str:
        return (self.function.__doc__ or "").strip().split("\n")[0]

    @cached_property
    def parameters(self) -> dict[str, Parameter]:
        functions = filter(None, (self.learn, self.function))
        return {p.name: p for function in functions for p in _keyword_parameters(function)}

    def values(self, given: Mapping[str, Any]) -> dict[str, Any]:
        """Those of a method's values that are this stage's."""
        addresses = {name: f"{self.kind}.{name}" for name in self.parameters}
        return {
            name: given[address if address in given else name]
            for name, address in addresses.items()
            if address in given or name in given
        }

    def run(self, given: Mapping[str, Any], *inputs: Any) -> Any:
        return _call(self.function, self.values(given), inputs)

    def learned(self, given: Mapping[str, Any], *inputs: Any) -> Any:
        return _call(self.learn, self.values(given), inputs) if self.learn else None


def stage(
    kind: str,
    name: str | None = None,
    *,
    learn: Function | None = None,
    check: Callable[[Mapping[str, Any]], None] | None = None,
    gives: Iterable[str] = (),
    refuses: Iterable[str] = (),
    removes: Iterable[str] = (),
    uses: Iterable[str] = (),
    version: int = 1,
    pretrained: bool = False,
    identity: Callable[[Mapping[str, Any]], Mapping[str, Any]] | None = None,
) -> Callable[[Function], Stage]:
    """Make a function a stage: a part of a method, or of the work that comes before one.

    Its positional arguments are its inputs, of which it may leave out the last ones. Its arguments
    with defaults are typed parameters.

    Args:
        kind: finder, detector, descriptor, dictionary, coder, pooling or classifier.
        name: what `--set` calls it. The default is the function's name, with hyphens.
        learn: fits what the function needs on the training fold; that becomes its last input.
        check: given all the method's values, raises `HarnessError` if they do not go together.
        gives, refuses, removes: traits of the data, such as "negative values". A stage that refuses
            what an earlier one gives, and no other removes, cannot follow it.
        uses: the shared routines that its output depends on, as in `Method.routines`.
        version: raised when a built-in stage's output changes.
        pretrained: whether it has learned from images outside the dataset. Its runs are marked.
        identity: for a finder, detector or descriptor whose values name something other than a
            path, such as a download. Given its values, it returns what stands for those, by name,
            in run ids and cache keys.

    Returns:
        A decorator that turns the function into a `Stage`.

    Examples:
        >>> @harness.stage("pooling")
        ... def summed(codes, xy, *, power: float = 1.0):
        ...     return np.ravel(codes.matrix().sum(axis=0)) ** power
        >>> summed.name, list(summed.parameters)
        ('summed', ['power'])
    """
    if not isinstance(kind, str):
        raise TypeError('@stage needs a kind: write @stage("coder")')

    def make(function: Function) -> Stage:
        own_name = name or function.__name__.replace("_", "-")
        return Stage(
            kind,
            own_name,
            function,
            learn=learn,
            check=check,
            gives=tuple(gives),
            refuses=tuple(refuses),
            removes=tuple(removes),
            uses=tuple(uses),
            version=version,
            pretrained=pretrained,
            identity=identity,
        )

    return make


def check_chain(stages: Iterable[Stage], values: Mapping[str, Any]) -> None:
    """Refuse stages that make no sense one after the other."""
    givers: dict[str, Stage] = {}
    for each in stages:
        for trait in givers.keys() & set(each.refuses):
            giver = givers[trait]
            raise HarnessError(
                f"{each.kind}={each.name} cannot take the {trait} that {giver.kind}={giver.name} "
                f"gives. Choose another {each.kind} or {giver.kind}: `harness stages` lists them."
            )
        givers = {trait: giver for trait, giver in givers.items() if trait not in each.removes}
        givers |= dict.fromkeys(each.gives, each)
        if each.check:
            each.check({**values, **each.values(values)})


def _is_parameter(argument: inspect.Parameter) -> bool:
    return argument.kind is argument.KEYWORD_ONLY or argument.default is not argument.empty


def _keyword_parameters(function: Function) -> list[Parameter]:
    declared = []
    for name, argument in inspect.signature(function).parameters.items():
        if not _is_parameter(argument):
            continue
        if argument.default is argument.empty:
            raise TypeError(f"the parameter {name} of {function.__name__} needs a default")
        kind = argument.annotation
        if isinstance(kind, str):
            kind = typing.get_type_hints(function, include_extras=True)[name]
        kind = type(argument.default) if kind is argument.empty else kind
        declared.append(Parameter(name, kind, argument.default))
    return declared


def _call(function: Function, given: Mapping[str, Any], inputs: tuple[Any, ...]) -> Any:
    arguments = inspect.signature(function).parameters
    values = {name: given[name] for name, argument in arguments.items() if _is_parameter(argument)}
    return function(*inputs[: len(arguments) - len(values)], **values)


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
