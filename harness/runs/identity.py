"""How a run is described in the store: its identity, its marks and its board."""

import json
import math
from collections.abc import Iterable, Sequence
from dataclasses import asdict
from typing import Any

import numpy as np

from harness.arrays import Ints
from harness.data.loading import Benchmark
from harness.data.spellings import id_key
from harness.data.tables import SAMPLE_HEADINGS, find_column
from harness.data.taxonomy_tables import class_lineages
from harness.digests import digest
from harness.errors import HarnessError, Problem
from harness.methods.building import describe_by
from harness.methods.extraction import descriptor_params
from harness.methods.memory import MEMORY_GB, limit_for
from harness.methods.recipe import Recipe
from harness.methods.registry import Registry, stored_version
from harness.methods.samples import Samples
from harness.store.board import Board
from harness.store.records import BACKGROUND_ONLY, JOINS_VIEWS, RunSpec


def run_spec(
    benchmark: Benchmark, registry: Registry, recipes: Sequence[Recipe], seed: int, budget: float
) -> RunSpec:
    """One run: of a recipe, or of the choice among several, which must be `in_order`.

    Its id holds all that decides its scores: the board, the protocol, the code, the values with the
    content of any file that they name, the seed, the memory `budget` unless that is infinite, any
    copies that only the inner folds join, and what it is `told` besides the pictures.
    """
    protocol, tuned, is_limited = benchmark.protocol, len(recipes) > 1, math.isfinite(budget)
    method = registry.method(recipes[0].name)
    params = _merged([recipe.params for recipe in recipes])
    defaults = {name: value for recipe in recipes for name, value in recipe.defaults.items()}
    is_weighed = bool(benchmark.samples.items[0].inputs) and not recipes[0].reads_inputs
    added = ["weighing"] * is_weighed + ["appearance", "novelty"] * benchmark.withholds_taxa
    version = stored_version(registry, method, params, added)
    family = [member for recipe in recipes for member in recipe.family()]
    given = protocol_descriptors(benchmark, registry)
    overrides = any(member.descriptor_params != given for member in family)

    figures = [asdict(figure) for figure in protocol.published if figure.method == method.name]
    encoding = method.cls.slots.keys() - {"classifier"}  # with other stages it is another method
    same_method = all(params[kind] == defaults[kind] for kind in encoding)
    comparable = benchmark.copy == "full" and not overrides and same_method

    identity = (benchmark.board_id, protocol.name, protocol.metric, method.name, version, seed)
    values = [recipe.identity for recipe in recipes]
    memory = {MEMORY_GB: limit_for(budget) / 1e9} if is_limited else {}
    copies = [benchmark.unjoined_copies] if benchmark.unjoined_copies else []
    joins_views, known = any(recipe.joins_views for recipe in recipes), told(benchmark, recipes)
    marks = {
        "pretrained": any(member.is_pretrained for member in family),
        "tuned": tuned,
        "depends on memory": is_limited,
        BACKGROUND_ONLY: method.cls.sees_background_only,
        JOINS_VIEWS: joins_views,
        **dict.fromkeys(known, True),
    }
    loose = [p for p in registry.plugins if p.origin.endswith(".py")]
    files = [p.origin for p in loose if p.source_hash in version or p.datasets]
    options = {"tune": tuned, "plugin": files}
    return RunSpec(
        id=digest(*identity, values, memory, *copies, *known.values())[:16],
        method=method.name,
        method_version=version,
        protocol=protocol.name,
        metric="specimen_accuracy"
        if joins_views and not benchmark.withholds_taxa
        else benchmark.metric,
        params=params | memory,
        changed=[name for name in params if name not in defaults or params[name] != defaults[name]],
        overrides_descriptors=overrides,
        seed=seed,
        published=figures[0] if figures and comparable else None,
        marks=list(dict.fromkeys([*filter(marks.get, marks), *benchmark.marks])),
        options={**benchmark.options, **{name: value for name, value in options.items() if value}},
    )


def told(benchmark: Benchmark, recipes: Sequence[Recipe]) -> dict[str, str]:
    """By its mark, a digest of each thing that a run is given besides the pictures."""
    known, items = {}, benchmark.samples.items
    if items[0].inputs:
        known["input columns"] = digest([repr(sample.inputs) for sample in items])
    if any(recipe.reads_taxonomy for recipe in recipes):
        lineages = class_lineages(benchmark)
        known |= {"taxonomy": digest(lineages)} if any(lineages.values()) else {}
    return known


def protocol_descriptors(benchmark: Benchmark, registry: Registry) -> dict[str, Any]:
    return descriptor_params(*describe_by(registry, benchmark.extraction.params))


def board_of(benchmark: Benchmark) -> Board:
    samples = benchmark.samples
    first_views = np.unique(samples.specimens, return_index=True)[1]
    regions = np.array([sample.region or (0, 0, 0, 0) for sample in samples.items], np.int32)
    return Board(
        id=benchmark.board_id,
        dataset=benchmark.dataset,
        copy=benchmark.copy,
        classes=list(samples.classes),
        labels=samples.labels,
        specimens=samples.specimens,
        specimen_names=[benchmark.specimen_names[row] for row in first_views],
        paths=benchmark.paths_from_own_roots,
        folds=[
            {role: rows.astype(np.int32) for role, rows in fold.roles().items()}
            for fold in benchmark.folds
        ],
        crossing_copies=benchmark.crossing_copies,
        regions=regions if regions.any() else None,
        withholds_taxa=benchmark.withholds_taxa,
        lineages=_known_lineages(benchmark),
        lots=_lots(samples),
        tested_on=benchmark.tested_on[0] if benchmark.tested_on else None,
        remarks=list(benchmark.remarks) or None,
    )


def _known_lineages(benchmark: Benchmark) -> list[dict[str, str]] | None:
    """Only some metrics need them, so a faulty taxonomy stops no run."""
    try:
        lineages = list(class_lineages(benchmark).values())
    except HarnessError as error:
        Problem("taxonomy", f"The board has no metrics of taxonomy. {error}").report()
        return None
    return lineages if any(lineages) else None


def _lots(samples: Samples) -> Ints | None:
    """From a manifest's column of samples. One that is new for every specimen only numbers them."""
    headings = sorted({heading for sample in samples.items for heading in sample.columns})
    if (place := find_column(headings, SAMPLE_HEADINGS)) is None:
        return None
    names = [id_key(sample.columns.get(headings[place], "")) for sample in samples.items]
    numbers = {name: number for number, name in enumerate(dict.fromkeys(names))}
    lots = np.array([numbers[name] for name in names], np.int32)
    return lots if 0 < lots.max() < samples.n_specimens - 1 else None


def _merged(candidates: list[dict[str, Any]]) -> dict[str, Any]:
    """Each parameter's value, or `{"tune": values}` where the candidates differ in it."""
    merged = {}
    for name in dict.fromkeys(name for params in candidates for name in params):
        values = list({json.dumps(p[name]): p[name] for p in candidates if name in p}.values())
        merged[name] = values[0] if len(values) == 1 else {"tune": values}
    return merged


def in_order(recipes: Iterable[Recipe]) -> list[Recipe]:
    """Smaller values first: ties go to them, whatever the order in which they were given."""

    def values(recipe: Recipe) -> list[tuple[str, float, str]]:
        return [
            (name, value if isinstance(value, int | float) else 0, json.dumps(value))
            for name, value in sorted(recipe.params.items())
        ]

    return sorted(recipes, key=values)
