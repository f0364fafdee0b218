"""What a command asks for, checked and resolved into runs before any of them starts."""

import shlex
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from importlib.util import find_spec
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from harness import limits
from harness.data.loading import Benchmark, as_benchmark
from harness.data.taxonomy_tables import class_lineages
from harness.errors import HarnessError, Problem, plugin_code
from harness.features.describing import detect
from harness.features.preparing import prepare
from harness.methods.building import make_recipe
from harness.methods.extraction import Detector, Extraction
from harness.methods.live import Methods, with_classes
from harness.methods.memory import share_of_budget
from harness.methods.method import Method
from harness.methods.parameters import format_value
from harness.methods.recipe import Recipe, member_parameters
from harness.methods.registry import Plugins, Registered, Registry, as_registry
from harness.methods.samples import Fold
from harness.runs.identity import board_of, in_order, protocol_descriptors, run_spec
from harness.runs.resources import Resources
from harness.runs.room import settle_budget
from harness.runs.settings import Setting, Settings, Sweeper, parse_settings
from harness.runs.task import Task
from harness.store.records import JOINS_VIEWS, RunSpec
from harness.store.results import Store
from harness.text import plain_name
from harness.vision.descriptors import Descriptors


@dataclass(frozen=True)
class Plan:
    """The runs of one command on one benchmark.

    Attributes:
        recipes: by its id, each run's one recipe, or those that `--tune` chooses among.
        budgets: by its id, the memory that each run plans for.
        acted: the addresses of the settings that bear on some run.
    """

    benchmark: Benchmark
    registry: Registry
    runs: list[RunSpec]
    recipes: Mapping[str, list[Recipe]]
    budgets: Mapping[str, float]
    folds: set[int]
    resources: Resources
    acted: set[tuple[str, ...]]

    def to_do(self, store: Store, force: bool = False) -> list[tuple[RunSpec, int]]:
        """The folds that the store lacks or holds damaged, or all that are asked for."""

        def finished(spec: RunSpec) -> set[int]:
            return set() if force else store.intact_folds(spec.id)

        return [(run, fold) for run in self.runs for fold in sorted(self.folds - finished(run))]

    def only_run(self, command: str, remedy: str = "Name one") -> RunSpec:
        if len(self.runs) > 1:
            raise HarnessError(
                f"{command} takes one method with one value for each setting, and this makes "
                f"{len(self.runs)} runs. {remedy}."
            )
        return self.runs[0]

    def task(self, run: RunSpec, fold: int | Fold) -> Task:
        """The task that evaluates a run on one of the benchmark's folds, or on any other."""
        benchmark, samples = self.benchmark, self.benchmark.samples
        rows = benchmark.folds[fold] if isinstance(fold, int) else fold
        trained = benchmark.training(rows.train)
        known: dict[str, Any] = {"judges_novelty": benchmark.withholds_taxa}
        if JOINS_VIEWS in run.marks or benchmark.withholds_taxa:
            # By their first images, so that the numbers tell nothing else.
            tested = samples.specimens[benchmark.scoring_order(rows.test)]
            _, first, owner = np.unique(tested, return_index=True, return_inverse=True)
            known["groups"] = first[owner].tolist()
        if any(each.reads_taxonomy for each in self.recipes[run.id]):
            known["lineages"] = {s.label: self._lineages[s.label] for s in trained}
        return Task.of(
            self.recipes[run.id],
            self.registry,
            kind="evaluate",
            train=trained,
            parts=benchmark.training_parts(rows.train) if isinstance(fold, int) else None,
            test=benchmark.unseen(rows.test),
            validation=samples.at(benchmark.scoring_order(rows.validation)),
            metric=benchmark.protocol.metric,
            seed=run.seed,
            device=self.resources.device,
            memory_budget=self.budgets[run.id],
            **known,
        )

    @cached_property
    def _lineages(self) -> dict[str, dict[str, str]]:
        return class_lineages(self.benchmark)


def make_plan(
    method: Methods,
    dataset: str | Path | Benchmark,
    *,
    folds: Iterable[int] | None = None,
    settings: Settings = (),
    shared: Sequence[Setting] = (),
    seed: int | Iterable[int] = 0,
    tune: bool = False,
    plugins: Plugins = (),
    resources: Resources | None = None,
    for_model: bool = False,
    **loading: Any,
) -> Plan:
    """`loading` has the options of `load_benchmark`. Unknown settings stop it before it is read.

    The `shared` settings are for other plans too, so they may go unused, and yield to `settings`.
    With `for_model`, the folds shrink to fit the memory as a fit on all the samples will.
    """
    given = list(islice(seed, limits.RUNS.most + 1)) if isinstance(seed, Iterable) else [seed]
    limits.RUNS.check(len(given), "The list of seeds")
    seeds = sorted(set(map(int, given)))
    if not seeds or not 0 <= seeds[0] <= seeds[-1] < 2**32:
        raise HarnessError(f"--seed must be from 0 to {2**32 - 1}.")
    names, registry = with_classes(method, as_registry(plugins))
    resources = resources or Resources()
    preferred = {} if resources.device == "cpu" else registry.conventions.on_device
    methods = find_methods(names, registry)
    own = parse_settings(settings)
    by_address = {each.address: each for each in (*shared, *own)}
    sweeper = Sweeper([*by_address.values()], registry, preferred)
    swept = {each.name: sweeper.sweep(each.cls, len(seeds)) for each in methods}
    sweeper.refuse_unknown(own)

    benchmark = as_benchmark(dataset, registry, resources.jobs, **loading)
    wanted = _wanted_folds(benchmark, folds)
    if "all" in map(plain_name, _listed(names)):
        for name in _without_views(methods, benchmark):
            del swept[name]
    groups: list[list[Recipe]] = []
    for name, combinations in swept.items():
        recipes = sweeper.recipes(combinations, partial(_recipe, benchmark, registry, name))
        groups += [recipes] if tune else [[each] for each in recipes]
    sweeper.refuse_idle(own)
    family = [member for group in groups for recipe in group for member in recipe.family()]
    refuse_unused_descriptors(benchmark, family)
    _refuse_unfit(benchmark, [recipe for group in groups for recipe in group])
    if tune and benchmark.common_protocol == "1-shot":
        raise HarnessError(
            "--tune holds specimens out, and 1-shot has none to spare. Leave it out."
        )
    if tune and all(len(group) == 1 for group in groups):
        raise HarnessError("--tune chooses among values. Give several, as in --set KEY=1,2.")
    largest = benchmark.samples.at(max(benchmark.folds, key=lambda fold: len(fold.train)).train)
    fitted = benchmark.samples.items if for_model else largest
    runs, by_id, budgets = [], {}, {}
    for group in map(in_order, groups):
        budget = share_of_budget(settle_budget(group, fitted, registry), len(largest), len(fitted))
        for spec in (run_spec(benchmark, registry, group, each, budget) for each in seeds):
            runs.append(spec)
            by_id[spec.id], budgets[spec.id] = group, budget
    return Plan(benchmark, registry, runs, by_id, budgets, wanted, resources, sweeper.acted)


def make_method(
    name: str, benchmark: Benchmark, *, settings: Settings = (), plugins: Plugins = ()
) -> Recipe:
    """Build a method by name as a run would, for trying it by hand on `fold_views`.

    Args:
        name: the method's.
        benchmark: gives the protocol's defaults and descriptors.
        settings: as for `evaluate`, with one value for each key.
        plugins: loose plugin files, or a `Registry`.

    Returns:
        The method with its stages, descriptors and members, ready for `fit` and `scores`.
    """
    plan = make_plan(name, benchmark, settings=settings, plugins=plugins)
    [recipe] = plan.recipes[plan.only_run("make_method").id]
    return recipe.reading_from(protocol_descriptors(benchmark, plan.registry))


def _without_views(methods: Sequence[Registered[Method]], benchmark: Benchmark) -> list[str]:
    """Those that would have nothing to join."""
    has_views = board_of(benchmark).has_views
    idle = [each.name for each in methods if each.cls.joins_views and not has_views]
    for name in idle:
        Problem("no views", f"Skipping {name}: {benchmark.dataset} has no views to join.").report()
    return idle


def _refuse_unfit(benchmark: Benchmark, recipes: Sequence[Recipe]) -> None:
    items = benchmark.samples.items
    for recipe in recipes:
        if recipe.joins_views and any(sample.outline for sample in items):
            raise HarnessError(
                f"{recipe.name} joins views, and an animal in a dish has only one. Choose another "
                "method."
            )
        if items[0].inputs and not recipe.reads_inputs and benchmark.common_protocol == "1-shot":
            raise HarnessError(
                f"To weigh --input-column with the scores of {recipe.name}, some training "
                "specimens must be held out, and 1-shot has none to spare. Leave out either."
            )


def _wanted_folds(benchmark: Benchmark, folds: Iterable[int] | None) -> set[int]:
    existing = set(range(len(benchmark.folds)))
    wanted = set(folds or ()) or existing
    if wanted - existing:
        raise HarnessError(
            f"There is no fold {min(wanted - existing)}. This copy of {benchmark.dataset} has "
            f"folds 0 to {max(existing)}."
        )
    return wanted


def _recipe(benchmark: Benchmark, registry: Registry, name: str, values: dict[str, Any]) -> Recipe:
    described, defaults = benchmark.extraction.params, benchmark.protocol.defaults
    recipe = make_recipe(registry, name, values, descriptors=described, protocol=defaults)
    for member in recipe.family():
        refuse_if_lacking(type(member.method))
    return recipe


def find_methods(names: str | Sequence[str], registry: Registry) -> list[Registered[Method]]:
    """The methods in a comma-separated list. `all` stands for every one."""
    if not (listed := _listed(names)):
        raise HarnessError("No method is named. `harness methods` lists them.")
    found = []
    for name in listed:
        found += _runnable(registry) if plain_name(name) == "all" else [_named(name, registry)]
    return list({method.name: method for method in found}.values())


def _listed(names: str | Sequence[str]) -> list[str]:
    joined = names if isinstance(names, str) else ",".join(names)
    return [name.strip() for name in joined.split(",") if name.strip()]


def _named(name: str, registry: Registry) -> Registered[Method]:
    method = registry.method(name)
    refuse_if_lacking(method.cls)
    return method


def refuse_if_lacking(method: type[Method]) -> None:
    if lacking := _lacking(method):
        raise HarnessError(f"Cannot run {method.name}. {lacking}")


def _runnable(registry: Registry) -> list[Registered[Method]]:
    """Every method that can run, with a warning for each that cannot."""
    runnable = []
    for method in map(registry.method, sorted(entry.name for entry in registry.methods)):
        if lacking := lacking_for(method.name, registry):
            Problem("not installed", f"Skipping {method.name}.", lacking).report()
        else:
            runnable.append(method)
    for plugin in registry.plugins:
        if plugin.error:
            message = f"Skipping the broken plugin {plugin.name}: {plugin.error}"
            Problem("broken plugin", message).report()
    return runnable


def lacking_for(name: str, registry: Registry) -> str | None:
    """What to install before a method can run with its usual members, if anything."""
    method = registry.method(name).cls
    members = (held for p in member_parameters(method) for _, held in p.value_in({}).names)
    known = {entry.name for entry in registry.methods}  # a wrong name is reported when it runs
    family = [method, *(registry.method(held).cls for held in members if held in known)]
    return next(filter(None, map(_lacking, family)), None)


def _lacking(method: type[Method]) -> str | None:
    missing = {m: spec for m, spec in method.requires.items() if not find_spec(m.split(".")[0])}
    command = shlex.join(["pip", "install", *dict.fromkeys(missing.values())])
    return f"It needs {', '.join(missing)}: run `{command}`." if missing else None


def refuse_unused_descriptors(benchmark: Benchmark, recipes: Sequence[Recipe]) -> None:
    """The protocol's descriptor yields to those that are supplied. A chosen one cannot."""
    usual = (benchmark.extraction.descriptor, Extraction.descriptor)
    for recipe in (each for each in recipes if each.extraction.descriptor not in usual):
        chosen = recipe.extraction.descriptor
        supplied = [d.name for d in recipe.detectors if _supplies(benchmark, recipe, d)]
        finds_own = any(d.stage and d.name in supplied for d in recipe.detectors)
        if len(supplied) == len(recipe.detectors) or (finds_own and not isinstance(chosen, str)):
            raise HarnessError(
                f"descriptor={format_value(chosen)} has nothing to describe in "
                f"detectors={format_value(supplied)}, where the descriptors come ready made. "
                "Leave descriptor out, or set detectors=[grid]."
            )


def _supplies(benchmark: Benchmark, recipe: Recipe, detector: Detector) -> bool:
    """Only a trial tells whether a detector returns descriptors or regions."""
    if not detector.stage or detector.stage.source_hash == "":
        return detector.is_given
    sample = benchmark.samples.items[0]
    with plugin_code(f"The detector {detector.name}"):
        return isinstance(detect(prepare(sample, recipe.extraction), detector), Descriptors)
