"""What a method is."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import replace
from functools import cache
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Self, cast

from pydantic import Field

from harness.arrays import Floats
from harness.contracts.footprint import Footprint, Workload
from harness.contracts.parameters import Parameter, Parameterised
from harness.contracts.stages import Stage, check_chain

if TYPE_CHECKING:
    from harness.contracts.images import Images, TrainingImages
    from harness.discovery.registry import Registry


class Method(Parameterised, ABC):
    """An image classifier.

    Parameters are annotated class attributes with defaults. Whatever `fit` learns goes into
    attributes that end in `_`, which the harness can then save.
    """

    name: ClassVar[str]
    citation: ClassVar[str] = ""
    version: ClassVar[int] = 1
    """Raised when a built-in's results change. A plugin's source is hashed as well."""
    stages: ClassVar[tuple[str, ...]] = (
        "images",
        "descriptors",
        "kmeans",
        "neighbours",
        "coding",
        "lasso",
        "trees",
        "svm",
        "tuning",
    )
    """The shared stages that its results depend on. A new version of one outdates its runs."""
    requires: ClassVar[Mapping[str, str]] = {}
    """Optional modules that it imports, each with what `pip install` takes to provide it."""
    slots: ClassVar[Mapping[str, Stage]] = {}
    """Its swappable stages by kind, in order. Each kind is a parameter, as are the stage's own.

    An attribute named like one of a stage's parameters replaces its default.
    """
    pretrained: ClassVar[bool] = False
    """Whether it has learned from images outside the dataset. Its runs are marked."""

    def __new__(cls, *_: object, **values: object) -> Self:
        return super().__new__(cls.with_stages(values))

    def __init__(self, **values: object) -> None:
        super().__init__(**values | {kind: stage.name for kind, stage in self.slots.items()})
        check_chain(self.slots.values(), vars(self))

    @classmethod
    def with_stages(
        cls, values: Mapping[str, Any], registry: "Registry | None" = None
    ) -> type[Self]:
        """This class with the stages that `values` names, and so with their parameters."""
        others = [k for k, stage in cls.slots.items() if values.get(k, stage.name) != stage.name]
        if not others:
            return cls
        from harness.discovery.registry import Registry  # which imports this module

        registry = registry or Registry()
        chosen = {**cls.slots, **{kind: registry.stage(kind, str(values[kind])) for kind in others}}
        return cast(type[Self], _variant(cls, tuple(chosen.items())))

    @classmethod
    def further_parameters(cls) -> list[Parameter]:
        declared = []
        for kind, stage in cls.slots.items():
            choice = Annotated[str, Field(title=f"the name of a {kind}"), "See `harness stages`."]
            declared.append(Parameter(kind, choice, stage.name))
            for name, parameter in stage.parameters.items():
                declared.append(replace(parameter, default=getattr(cls, name, parameter.default)))
        return declared

    @abstractmethod
    def fit(self, train: "TrainingImages") -> None:
        """Learn from the training fold."""

    @abstractmethod
    def scores(self, images: "Images") -> Floats:
        """(images, classes), finite, higher for likelier. Column c is for label c of `fit`."""

    def identity(self) -> dict[str, Any]:
        """What a run's id holds of the parameters. Put a file's digest in place of its path."""
        return self.params

    def footprint(self, workload: Workload) -> Footprint | None:
        """A rough, low estimate of what one fold needs, if the method can give one."""
        return None

    def cached_stages(self, train: "TrainingImages") -> list[str]:
        """For `--dry-run`: the stages that `fit` would find in the cache. It computes nothing."""
        return []

    def restore(self, fitted: dict[str, Any]) -> None:
        """Take up a saved `fitted_state`, which an earlier version may have written."""
        vars(self).update(fitted)

    def fitted_state(self) -> dict[str, Any]:
        return {
            name: value
            for name, value in vars(self).items()
            if name.endswith("_") and not name.startswith("_")
        }


@cache
def _variant(cls: type[Method], slots: tuple[tuple[str, Stage], ...]) -> type[Method]:
    names = {"slots": dict(slots), "__module__": cls.__module__, "__doc__": cls.__doc__}
    return type(cls.__name__, (cls,), names)
