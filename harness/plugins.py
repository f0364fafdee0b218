"""Loading plugins, each under its own guard."""

import hashlib
import importlib.util
import inspect
import sys
import traceback
from collections.abc import Callable, Iterable, Iterator
from contextlib import redirect_stdout
from dataclasses import dataclass, field
from functools import cached_property, partial
from importlib import metadata
from pathlib import Path
from typing import Any

import pluggy

from harness import hooks
from harness.dataset import Dataset
from harness.errors import HarnessError
from harness.hashing import digest
from harness.method import Method
from harness.parameters import parameters_of
from harness.versions import stage_versions

DISTRIBUTION = "specimen-harness"


@dataclass
class Plugin:
    name: str
    origin: str
    """Its distribution and version, or its file."""
    built_in: bool = False
    methods: list[type[Method]] = field(default_factory=list)
    datasets: list[type[Dataset]] = field(default_factory=list)
    error: str | None = None
    modules: set[str] = field(default_factory=set)

    @cached_property
    def source_hash(self) -> str:
        """A digest of the Python files in each package that its methods come from."""
        files = sorted({file for module in self.modules for file in _package_files(module)})
        # Line endings differ between checkouts of the same code.
        texts = (file.read_bytes().replace(b"\r\n", b"\n") for file in files)
        return digest(sorted(hashlib.sha256(text).hexdigest() for text in texts))[:12]


def load_plugins(files: Iterable[Path] = ()) -> Iterator[Plugin]:
    """Every installed plugin, then each loose file. Only a broken loose file is an error."""
    for entry in sorted(metadata.entry_points(group=hooks.GROUP), key=lambda e: (e.name, e.value)):
        dist = entry.dist
        origin = f"{dist.name} {dist.version}" if dist else entry.value
        built_in = dist is not None and dist.name == DISTRIBUTION
        yield _guarded(Plugin(entry.name, origin, built_in), entry.load)
    for file in dict.fromkeys(file.resolve() for file in files):
        if not file.is_file() or file.suffix != ".py":
            raise HarnessError(f"--plugin takes a Python file, and {file} is not one.")
        plugin = _guarded(Plugin(file.stem, file.name), partial(_import_file, file))
        if plugin.error:
            raise HarnessError(f"The plugin {file} does not load: {plugin.error}")
        yield plugin


def _guarded(plugin: Plugin, load: Callable[[], Any]) -> Plugin:
    try:
        with redirect_stdout(sys.stderr):  # standard output is for results
            module = load()
            manager = pluggy.PluginManager(hooks.GROUP)
            manager.add_hookspecs(hooks)
            manager.register(module)
            manager.check_pending()
            methods = [cls for group in manager.hook.provide_methods() for cls in group]
            datasets = [cls for group in manager.hook.provide_datasets() for cls in group]
        if not manager.get_hookcallers(module):
            raise TypeError("it has no @hookimpl named provide_methods or provide_datasets")
        for method in methods:
            _check_class(method, Method)
            stage_versions(*method.stages)
            for parameter in parameters_of(method).values():
                parameter.validate(parameter.default)
        for dataset in datasets:
            _check_class(dataset, Dataset)
            if not getattr(dataset, "protocols", None):
                raise TypeError(f"{dataset.__name__} needs at least one protocol")
    except (Exception, SystemExit) as error:
        plugin.error = _one_line(error)
        return plugin
    plugin.methods, plugin.datasets = methods, datasets
    plugin.modules = {
        base.__module__
        for method in methods
        for base in method.__mro__
        if issubclass(base, Method) and base is not Method
    }
    if not plugin.built_in:
        _ = plugin.source_hash  # now, while the files are those that were loaded
    return plugin


def _check_class(provided: Any, base: type) -> None:
    if not (isinstance(provided, type) and issubclass(provided, base)):
        raise TypeError(f"{provided!r} is not a subclass of harness.{base.__name__}")
    name = getattr(provided, "name", None)
    if not isinstance(name, str) or not name or name == "all" or set(name) & set(",.= "):
        raise TypeError(f"{provided.__name__} needs a `name`, without spaces, dots or commas")
    if inspect.isabstract(provided):
        missing = " and ".join(sorted(vars(provided)["__abstractmethods__"]))
        raise TypeError(f"{provided.__name__} does not define {missing}")


def _import_file(file: Path) -> Any:
    name = f"harness_plugin_{file.stem.replace('.', '_')}"
    spec = importlib.util.spec_from_file_location(name, file)
    assert spec is not None
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    # From the text: stale bytecode would not match the source hash.
    exec(compile(file.read_bytes(), file, "exec", dont_inherit=True), vars(module))
    return module


def _package_files(module: str) -> list[Path]:
    parts = module.split(".")
    for depth in range(1, len(parts) + 1):  # passes over namespace packages
        if location := getattr(sys.modules.get(".".join(parts[:depth])), "__file__", None):
            file = Path(location)
            return list(file.parent.rglob("*.py")) if file.stem == "__init__" else [file]
    return []


def _one_line(error: BaseException) -> str:
    """The error, and the last line of the author's code that led to it."""
    ours = (str(Path(__file__).parent), str(Path(pluggy.__file__).parent), "<")
    frames = [
        frame
        for frame in traceback.extract_tb(error.__traceback__)
        if not frame.filename.startswith(ours) and "importlib" not in Path(frame.filename).parts
    ]
    place = f" ({frames[-1].filename}, line {frames[-1].lineno})" if frames else ""
    return f"{type(error).__name__}: {error}{place}"
