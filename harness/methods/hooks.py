"""The hooks that a plugin implements. Its module is named in the entry-point group `harness`."""

from collections.abc import Iterable

import pluggy

from harness.methods.conventions import Conventions
from harness.methods.dataset import Dataset
from harness.methods.method import Method
from harness.methods.stages import Stage

GROUP = "harness"
hookimpl = pluggy.HookimplMarker(GROUP)
_hookspec = pluggy.HookspecMarker(GROUP)


@_hookspec
def provide_methods() -> Iterable[type[Method]]:
    """The plugin's method classes."""
    return ()


@_hookspec
def provide_datasets() -> Iterable[type[Dataset]]:
    """The plugin's dataset classes."""
    return ()


@_hookspec
def provide_stages() -> Iterable[Stage]:
    """The plugin's functions that are marked `@stage`."""
    return ()


@_hookspec
def provide_conventions() -> Iterable[Conventions]:
    """What the core's jobs should know about the plugin's methods and parameters."""
    return ()
