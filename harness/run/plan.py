"""Resolving a request into runs, each with its identity."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np

from harness._utils.errors import HarnessError
from harness._utils.hashing import digest
from harness.contracts.detection import choose_detectors
from harness.contracts.extraction import Extraction
from harness.contracts.method import Method
from harness.contracts.parameters import parameters_of
from harness.data.loading import Benchmark
from harness.discovery.recipes import Recipe, descriptor_params, make_recipe
from harness.discovery.registry import Registered, Registry, run_version
from harness.run.settings import Setting, sweep
from harness.store.records import Board, RunSpec


@dataclass(frozen=True)
class Planned:
    """A run. If it is tuned, each training fold chooses among the params in `candidates`."""

    spec: RunSpec
    candidates: list[dict[str, Any]] = field(default_factory=list)


def plan_runs(
    benchmark: Benchmark,
    methods: Sequence[Registered[Method]],
    settings: Sequence[Setting],
    registry: Registry,
    *,
    seed: int = 0,
    tune: bool = False,
    device: str = "cpu",
) -> list[Planned]:
    planned, asked, used = list[Planned](), set[str](), set[str]()
    for method in methods:
        planner, recipes = _Planner(benchmark, method, registry, seed), {}
        for values in sweep(settings, method.cls, registry):
            # A GPU searches exactly. As a parameter, that gives the CPU's run with the same id.
            recipe = planner.recipe({"effort": "exact"} if device != "cpu" else {}, values)
            recipes[digest(recipe.identity)] = recipe
            asked |= values.keys()
            used |= recipe.params.keys()
        groups = [list(recipes.values())] if tune else [[each] for each in recipes.values()]
        planned += map(planner.plan, groups)
    for name in asked - used:
        raise HarnessError(f"{name} is for a detector that is not used. Add it to `detectors`.")
    if tune and not any(each.candidates for each in planned):
        raise HarnessError("--tune chooses among values. Give several, as in --set words=256,1024.")
    return planned


def board_of(benchmark: Benchmark) -> Board:
    samples = benchmark.samples
    first_views = np.unique(samples.specimens, return_index=True)[1]
    return Board(
        id=benchmark.board_id,
        dataset=benchmark.dataset,
        copy=benchmark.copy,
        classes=list(samples.classes),
        labels=samples.labels,
        specimens=samples.specimens,
        specimen_names=[benchmark.specimen_names[row] for row in first_views],
        paths=benchmark.paths,
        folds=[
            {role: rows.astype(np.int32) for role, rows in fold.roles().items()}
            for fold in benchmark.folds
        ],
    )


@dataclass(frozen=True)
class _Planner:
    benchmark: Benchmark
    method: Registered[Method]
    registry: Registry
    seed: int

    def recipe(self, preferred: Mapping[str, Any], values: Mapping[str, Any]) -> Recipe:
        """A `preferred` value counts where the method can take it and none is given."""
        declared = parameters_of(self.method.cls)
        own = {n: p.default for n, p in declared.items() if n in parameters_of(Extraction)}
        taken = {n: v for n, v in preferred.items() if n in declared and declared[n].accepts(v)}
        defaults = {**self.benchmark.extraction.params, **own, **self.benchmark.protocol.defaults}
        return make_recipe(self.registry, self.method.name, {**defaults, **taken, **values})

    def plan(self, recipes: list[Recipe]) -> Planned:
        """One run: of a recipe, or of the choice among several."""
        benchmark, protocol, name = self.benchmark, self.benchmark.protocol, self.method.name
        recipes, tuned = sorted(recipes, key=_in_order), len(recipes) > 1
        params = _merged([recipe.params for recipe in recipes])
        version = run_version(self.registry, self.method, params)
        usual = self._usual(recipes)
        detectors = choose_detectors(benchmark.extraction.detectors, {}, self.registry)
        given = descriptor_params(benchmark.extraction, detectors)
        overrides = any(descriptor_params(r.extraction, r.detectors) != given for r in recipes)
        figures = [asdict(figure) for figure in protocol.published if figure.method == name]
        encoding = self.method.cls.slots.keys() - {"classifier"}  # another one is another method
        same_method = all(params[kind] == usual[kind] for kind in encoding)
        comparable = benchmark.copy == "full" and not overrides and same_method
        identity = (benchmark.board_id, protocol.name, protocol.metric, name, version, self.seed)
        values = [[recipe.identity for recipe in recipes]] if tuned else recipes[0].identity
        marks = {"pretrained": any(r.method.pretrained for r in recipes), "tuned": tuned}
        loose = [p for p in self.registry.plugins if p.origin.endswith(".py")]
        files = [p.origin for p in loose if p.source_hash in version or p.datasets]
        options = {"tune": tuned, "plugin": files}
        spec = RunSpec(
            id=digest(*identity, *values)[:16],
            method=name,
            method_version=version,
            protocol=protocol.name,
            metric=protocol.metric,
            params=params,
            changed=[name for name in params if params[name] != usual[name]],
            overrides_descriptors=overrides,
            seed=self.seed,
            published=figures[0] if figures and comparable else None,
            marks=[mark for mark, holds in marks.items() if holds] + list(benchmark.marks),
            options={
                **benchmark.options,
                **{name: value for name, value in options.items() if value},
            },
        )
        return Planned(spec, [recipe.params for recipe in recipes] if tuned else [])

    def _usual(self, recipes: list[Recipe]) -> dict[str, Any]:
        """The defaults on this protocol, with those of the stages that the recipes bring in."""
        usual: dict[str, Any] = {}
        for recipe in recipes:
            chosen = {name: recipe.params[name] for name in (*self.method.cls.slots, "detectors")}
            cls = self.method.cls.with_stages(chosen, self.registry)
            own = {n: p.as_json(p.validate(p.default)) for n, p in parameters_of(cls).items()}
            protocol = {n: v for n, v in self.benchmark.protocol.defaults.items() if n in own}
            detectors = choose_detectors(chosen["detectors"], {}, self.registry)
            usual |= own | protocol | descriptor_params(self.benchmark.extraction, detectors)
        return usual | self.recipe({}, {}).params


def _merged(candidates: list[dict[str, Any]]) -> dict[str, Any]:
    """Each parameter's value, or `{"tune": values}` where the candidates differ in it."""
    merged = {}
    for name in dict.fromkeys(name for params in candidates for name in params):
        values = list({json.dumps(p[name]): p[name] for p in candidates if name in p}.values())
        merged[name] = values[0] if len(values) == 1 else {"tune": values}
    return merged


def _in_order(recipe: Recipe) -> list[tuple[str, float, str]]:
    """Smaller values first: ties go to them, whatever the order in which they were given."""
    return [
        (name, value if isinstance(value, int | float) else 0, json.dumps(value))
        for name, value in sorted(recipe.params.items())
    ]
