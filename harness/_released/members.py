"""Released attributes of `Method` and `Workspace`, which those classes inherit from here.

Some of them look up the installed plugins. They do it through the public `harness.Registry`, as a
user's program would, since no registry is passed to them.
"""

from collections.abc import Mapping
from contextlib import AbstractContextManager
from typing import Any, ClassVar

import harness


def installed_stage(kind: str, name: str) -> "harness.Stage":
    """For a method that is made by hand with the name of a stage."""
    return harness.Registry().stage(kind, name)


class ReleasedMethod:
    stages: ClassVar[tuple[str, ...]] = ()
    """The released name of `routines`."""

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        for base in cls.__mro__:  # the nearest class that sets either name decides both
            if own := [vars(base)[name] for name in ("routines", "stages") if name in vars(base)]:
                # Inherited values are not copied down, or a mixin would hide those of later bases.
                if base is cls or len(own) == 1:
                    cls.stages = cls.routines = own[0]  # type: ignore[attr-defined]
                return

    @classmethod
    def with_stages(
        cls, values: Mapping[str, Any], registry: "harness.Registry | None" = None
    ) -> Any:
        """What stands for this class with the stages that `values` names. Call it as the class."""
        preset = getattr(cls, "slots")  # noqa: B009
        if all(values.get(kind, stage.name) == stage.name for kind, stage in preset.items()):
            return cls
        return _WithStages(cls, (registry or harness.Registry()).slots(preset, values))


class _WithStages:
    def __init__(self, method: type, slots: Mapping[str, Any]) -> None:
        self._method, self.slots = method, slots

    def __call__(self, **values: Any) -> Any:
        for kind, stage in self.slots.items():
            if values.get(kind, stage.name) == stage.name:
                values[kind] = stage
        return self._method(**values)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._method, name)

    def _instance_parameters(self) -> Any:
        bare: Any = object.__new__(self._method)
        bare.slots = self.slots
        return bare._instance_parameters()


class ReleasedWorkspace:
    def stage(self: Any, name: str) -> AbstractContextManager[None]:
        """The released name of `phase`."""
        return self.phase(name)  # type: ignore[no-any-return]
