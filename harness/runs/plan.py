"""What a command asks for, checked and resolved into runs before any of them starts."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harness._utils.errors import HarnessError
from harness._utils.hashing import digest
from harness.data.loading import Benchmark, as_benchmark
from harness.features.files import FoldData
from harness.methods.live import Methods, with_classes
from harness.methods.recipe import Recipe
from harness.methods.recipes import make_recipe
from harness.methods.registry import Plugins, Registry, as_registry
from harness.runs.resources import Resources
from harness.runs.selection import find_methods, refuse_if_lacking
from harness.runs.settings import Settings, parse_settings
from harness.runs.specs import protocol_descriptors, run_spec
from harness.runs.sweeps import Sweeper
from harness.runs.task import Job, Task
from harness.runs.unused import refuse_unused_descriptors, refuse_unused_stages
from harness.store.records import RunSpec
from harness.store.results import Store


@dataclass(frozen=True)
class Plan:
    """`recipes` has, by its id, each run's one recipe, or those that `--tune` chooses among."""

    benchmark: Benchmark
    registry: Registry
    runs: list[RunSpec]
    recipes: Mapping[str, list[Recipe]]
    folds: set[int]
    resources: Resources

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

    def task(self, job: Job, run: RunSpec, data: FoldData, **more: Any) -> Task:
        more |= {"seed": run.seed, "device": self.resources.device}
        return Task.of(job, self.recipes[run.id], data, self.registry, **more)


def make_plan(
    method: Methods,
    dataset: str | Path | Benchmark,
    *,
    folds: Iterable[int] | None = None,
    settings: Settings = (),
    seed: int | Iterable[int] = 0,
    tune: bool = False,
    plugins: Plugins = (),
    resources: Resources | None = None,
    **loading: Any,
) -> Plan:
    """`loading` has the options of `load_benchmark`. The settings are checked before it is read."""
    seeds = sorted(set(map(int, seed if isinstance(seed, Iterable) else [seed])))
    if not seeds or not 0 <= seeds[0] <= seeds[-1] < 2**32:
        raise HarnessError(f"--seed must be from 0 to {2**32 - 1}.")
    names, registry = with_classes(method, as_registry(plugins))
    resources = resources or Resources()
    preferred = {} if resources.device == "cpu" else registry.conventions.on_device
    methods = find_methods(names, registry)
    sweeper = Sweeper(parse_settings(settings), registry, preferred)
    swept = {each.name: sweeper.sweep(each.cls) for each in methods}
    sweeper.refuse_unused()

    benchmark = as_benchmark(dataset, registry, resources.jobs, **loading)
    wanted = _wanted_folds(benchmark, folds)
    groups: list[list[Recipe]] = []
    for name, combinations in swept.items():
        recipes = _distinct_recipes(benchmark, registry, name, combinations)
        groups += [recipes] if tune else [[each] for each in recipes]
    family = [member for group in groups for recipe in group for member in recipe.family()]
    refuse_unused_stages(registry, [values for own in swept.values() for values in own], family)
    refuse_unused_descriptors(benchmark, family)
    if tune and all(len(group) == 1 for group in groups):
        raise HarnessError("--tune chooses among values. Give several, as in --set KEY=1,2.")
    planned = [run_spec(benchmark, registry, group, each) for group in groups for each in seeds]
    by_id = {spec.id: recipes for spec, recipes in planned}
    return Plan(benchmark, registry, [spec for spec, _ in planned], by_id, wanted, resources)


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


def _wanted_folds(benchmark: Benchmark, folds: Iterable[int] | None) -> set[int]:
    existing = set(range(len(benchmark.folds)))
    wanted = set(folds or ()) or existing
    if wanted - existing:
        raise HarnessError(
            f"There is no fold {min(wanted - existing)}. This copy of {benchmark.dataset} has "
            f"folds 0 to {max(existing)}."
        )
    return wanted


def _distinct_recipes(
    benchmark: Benchmark, registry: Registry, method: str, combinations: list[dict[str, Any]]
) -> list[Recipe]:
    recipes, descriptors = {}, benchmark.extraction.params
    for values in combinations:
        recipe = make_recipe(
            registry, method, values, descriptors=descriptors, protocol=benchmark.protocol.defaults
        )
        for member in recipe.family():
            refuse_if_lacking(type(member.method))
        recipes[digest(recipe.identity)] = recipe
    return list(recipes.values())
