"""Loading plugins, each under its own guard."""

import importlib.util
import inspect
import json
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import redirect_stdout
from dataclasses import dataclass, field
from functools import cache, partial
from importlib import metadata
from pathlib import Path
from typing import Any

import pluggy

from harness.digests import routine_versions
from harness.errors import HarnessError, defined_at, one_line
from harness.methods import hooks
from harness.methods.code_digest import source_hash, source_texts
from harness.methods.dataset import Counts, Dataset, Download, Protocol
from harness.methods.extraction import FEATURE_KINDS, Extraction
from harness.methods.hooks import Conventions
from harness.methods.method import Method
from harness.methods.parameters import parameters_of
from harness.methods.recipe import member_parameters
from harness.methods.stages import Stage
from harness.stats.answers import Metric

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
    source_hash: str = ""
    """Of an outside plugin's code, taken as it loads."""
    reads_memory_budget: bool = False
    """Whether that code mentions `memory_budget`, whose value its results may then rest on."""
    loads_backbones: bool = False
    """Whether it mentions `load_backbone`."""
    stages: list[Stage] = field(default_factory=list)
    conventions: list[Conventions] = field(default_factory=list)
    metrics: list[Metric] = field(default_factory=list)


def installed_plugins() -> Iterator[Plugin]:
    """Load the installed plugins. A broken one is listed with its error, and stops nothing."""
    describe = cache(_distribution)  # each reading of its metadata parses a whole README
    for entry in sorted(metadata.entry_points(group=hooks.GROUP), key=lambda e: (e.name, e.value)):
        name, origin = describe(entry.dist) if entry.dist else ("", entry.value)
        yield _guarded(Plugin(entry.name, origin, built_in=name == DISTRIBUTION), entry.load)


def _distribution(distribution: metadata.Distribution) -> tuple[str, str]:
    """Its name, and its name with its version."""
    facts = distribution.metadata
    return facts["Name"], f"{facts['Name']} {facts['Version']}"


def loose_plugin(file: Path) -> Plugin:
    """Load a plugin file. The user has named it, so it is an error if it is broken."""
    if not file.is_file() or file.suffix != ".py":
        raise HarnessError(f"--plugin takes a Python file, and {file} is not one.")
    plugin = _guarded(Plugin(file.stem, file.name), partial(_import_file, file), file)
    if plugin.error:
        raise HarnessError(f"The plugin {file} does not load: {plugin.error}")
    return plugin


def _guarded(plugin: Plugin, load: Callable[[], Any], file: Path | None = None) -> Plugin:
    try:
        with redirect_stdout(sys.stderr):  # standard output is for results
            methods, datasets, stages, metrics, conventions = _provided(module := load())
            for method in methods:
                _check_method(method)
            for dataset in datasets:
                _check_dataset(dataset)
            for stage in stages:
                _check_stage(stage)
            for each in metrics:
                if not isinstance(each, Metric):
                    name = getattr(each, "__name__", each)
                    raise TypeError(f'{name} needs @harness.metric("Its title") above it')
            if not all(isinstance(each, Conventions) for each in conventions):
                raise TypeError("provide_conventions must return a list of harness.Conventions")
        if not plugin.built_in:
            bases = {base for cls in methods for base in cls.__mro__ if issubclass(base, Method)}
            parts: list[Any] = [*bases - {Method}, *(stage.function for stage in stages)]
            modules = {part.__module__ for part in parts}
            texts = source_texts(modules, file)
            # A class that has no file comes with a digest of its code.
            plugin.source_hash = getattr(module, "CODE_DIGEST", None) or source_hash(texts)
            own = source_texts((name for name in modules if not name.startswith("harness.")), file)
            plugin.reads_memory_budget = any(b"memory_budget" in text for text in own)
            plugin.loads_backbones = any(b"load_backbone" in text for text in own)
    except (Exception, SystemExit) as error:
        plugin.error = one_line(error)
    else:
        plugin.methods, plugin.datasets, plugin.stages = methods, datasets, stages
        plugin.metrics, plugin.conventions = metrics, conventions
        for stage in stages:
            stage.source_hash = plugin.source_hash
    return plugin


def _provided(module: Any) -> list[list[Any]]:
    manager = pluggy.PluginManager(hooks.GROUP)
    manager.add_hookspecs(hooks)
    manager.register(module)
    manager.check_pending()
    if not manager.get_hookcallers(module):
        raise TypeError(
            "it has no @hookimpl named provide_methods, provide_datasets, provide_stages or "
            "provide_metrics"
        )

    def items(answers: list[Any]) -> list[Any]:
        return [item for each in answers for item in ([each] if callable(each) else each)]

    hook = manager.hook
    kinds = hook.provide_methods, hook.provide_datasets, hook.provide_stages, hook.provide_metrics
    return [items(provide()) for provide in (*kinds, hook.provide_conventions)]


def _check_method(method: type[Method]) -> None:
    _check_class(method, Method)
    routine_versions(*method.routines)
    if not isinstance(method.requires, Mapping):
        raise TypeError(f"{method.__name__}.requires must map each module to what installs it")
    defaults = {name: parameter.default for name, parameter in parameters_of(method).items()}
    json.dumps(method(**defaults).params)
    for parameter in member_parameters(method):
        if not parameter.validate(parameter.default).are_names:
            raise TypeError(f"{method.__name__}.{parameter.name} must default to names of methods")
    for name, setting in parameters_of(Extraction).items():
        if name in defaults and name != "descriptor" and not setting.accepts(defaults[name]):
            raise TypeError(
                f"{method.__name__}.{name} is named like a descriptor setting: rename it"
            )


def _check_stage(stage: Any) -> None:
    if not isinstance(stage, Stage):
        raise TypeError(
            f'{getattr(stage, "__name__", stage)} needs @harness.stage("coder") above it'
        )
    try:
        if not stage.name or set(stage.name) & set(",.=:[] "):
            raise TypeError(f"the stage {stage.name!r} needs a name without spaces or commas")
        routine_versions(*stage.uses)
        for name, parameter in stage.parameters.items():
            json.dumps(parameter.as_json(parameter.validate(parameter.default)))
            taken = name in parameters_of(Extraction) or hasattr(Method, name) or name == "name"
            if taken and name != "descriptor" and stage.kind not in FEATURE_KINDS:
                raise TypeError(f"the harness uses the name of the parameter {name}: rename it")
    except (TypeError, HarnessError) as error:
        raise TypeError(f"{error} {defined_at(stage.function)}") from None


def _check_dataset(dataset: type[Dataset]) -> None:
    _check_class(dataset, Dataset)
    protocols = getattr(dataset, "protocols", None)
    if not isinstance(protocols, Sequence) or {type(p) for p in protocols} != {Protocol}:
        raise TypeError(f"{dataset.__name__}.protocols must be a list of at least one Protocol")
    if not isinstance(dataset.expected, Counts | None):
        raise TypeError(f"{dataset.__name__}.expected must be a Counts")
    if not all(isinstance(download, Download) for download in dataset.downloads):
        raise TypeError(f"{dataset.__name__}.downloads must be a list of Download")


def _check_class(provided: Any, base: type) -> None:
    if not (isinstance(provided, type) and issubclass(provided, base)):
        raise TypeError(f"{provided!r} is not a subclass of harness.{base.__name__}")
    name = getattr(provided, "name", None)
    if not isinstance(name, str) or not name or name == "all" or set(name) & set(",.= "):
        raise TypeError(
            f"{provided.__name__} needs a `name`, without spaces, dots or commas "
            f"{defined_at(provided)}"
        )
    if inspect.isabstract(provided):
        missing = " and ".join(sorted(vars(provided)["__abstractmethods__"]))
        raise TypeError(f"{provided.__name__} does not define {missing} {defined_at(provided)}")


def _import_file(file: Path) -> Any:
    name = f"harness_plugin_{file.stem.replace('.', '_')}"
    spec = importlib.util.spec_from_file_location(name, file)
    assert spec is not None
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    if str(file.parent) not in sys.path:
        sys.path.append(str(file.parent))  # last, so that its neighbours shadow nothing
    # From the text: stale bytecode would not match the source hash.
    exec(compile(file.read_bytes(), file, "exec", dont_inherit=True), vars(module))
    return module
