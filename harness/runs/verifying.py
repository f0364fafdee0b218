"""Checking exported runs against their benchmark, before they join a shared board."""

import json
import math
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path

import numpy as np

from harness import locations
from harness.data.loading import Benchmark, load_benchmark
from harness.errors import Conflicts, HarnessError, reworded
from harness.methods.memory import MEMORY_GB, budget_for
from harness.methods.parameters import format_value, tuned_values
from harness.methods.registry import Plugins, Registry, as_registry
from harness.runs.identity import board_of, run_spec
from harness.runs.imported_scores import external_spec
from harness.runs.plan import make_plan
from harness.runs.run_file import LOADING, read_entry
from harness.runs.settings import Setting
from harness.store.board import Board
from harness.store.records import Run, RunSpec
from harness.store.transfer import ExportedRun, read_export
from harness.text import plain_name

_SAID = {
    "marks": "its marks are",
    "metric": "its metric is",
    "overrides_descriptors": "its mark of other descriptors is",
    "changed": "the settings that it admits to changing are",
    "params": "its parameters are",
    "published": "its published figure is",
    "id": "its id is",
}


def verify_export(
    path: Path | str,
    *,
    data: Path | str | None = None,
    dataset: str | None = None,
    runs: Sequence[str] = (),
    plugins: Plugins = (),
) -> list[Run]:
    """Do what `harness results verify` does. No method is run, and nothing is stored.

    Args:
        path: a file that `export_runs` wrote.
        data: the folder or manifest of its dataset. The default is `$HARNESS_DATA/NAME`.
        dataset: only the runs on this dataset.
        runs: only those whose ids start so.
        plugins: loose plugin files, or a `Registry`.

    Returns:
        The runs, whose samples, folds, scores and marks all agree with their benchmark.

    Raises:
        HarnessError: with every fault that was found.
    """
    registry, exported = as_registry(plugins), _chosen(Path(path), dataset, runs)
    names = sorted({each.run.board.dataset for each in exported})
    if data is not None and len(names) > 1:
        raise HarnessError(
            f"--data is one dataset's folder, and {path} has runs on {', '.join(names)}. "
            "Say which with --dataset."
        )

    load = cache(lambda name, options: _load(name, options, data, registry))
    faults = Conflicts()
    for each in exported:
        run, lead = each.run, f"{each.run.id[:8]} ({each.run.label}): "
        with faults.noting():
            benchmark = load(
                run.board.dataset, json.dumps(run.spec.options | {"protocol": run.spec.protocol})
            )
            with reworded(lead.__add__):
                faults += [f"{lead}{fault}." for fault in _faults(each, benchmark, registry)]
    faults.stop_if_any()
    return [each.run for each in exported]


def _chosen(path: Path, dataset: str | None, starts: Sequence[str]) -> list[ExportedRun]:
    chosen = [
        each
        for each in read_export(path)
        if dataset is None or plain_name(each.run.board.dataset) == plain_name(dataset)
    ]
    for start in starts:
        if not any(each.run.id.startswith(start) for each in chosen):
            raise HarnessError(f"{path} has no run {start!r}. Check --run and --dataset.")
    if not chosen:
        raise HarnessError(f"{path} has no run{f' on {dataset}' * bool(dataset)} to verify.")
    ids = [each.run.id for each in chosen]
    if len(set(ids)) < len(ids):
        raise HarnessError(f"{path} has two runs with one id. Export it again.")
    return [each for each in chosen if not starts or each.run.id.startswith(tuple(starts))]


def _load(name: str, options_json: str, data: Path | str | None, registry: Registry) -> Benchmark:
    """The options that a run stores are checked as the same keys of a run file are."""
    stored = {
        key: v for key, v in json.loads(options_json).items() if key.replace("-", "_") in LOADING
    }
    with reworded(lambda message: f"A run on {name} has damaged options. {message}"):
        entry = read_entry(stored | {"method": [], "dataset": []})
    options = {key: getattr(entry, key) for key in LOADING}
    if options["test_on"] not in (None, *(each.name for each in registry.datasets)):
        raise HarnessError(
            f"A run on {name} was tested on its owner's photos, so it cannot be verified. Name the "
            "other runs with --run."
        )
    if any(each.name == name and not each.cls.takes_any_path for each in registry.datasets):
        return load_benchmark(name, data=data, registry=registry, jobs=None, **options)
    # A name in someone else's file must not lead to any other folder.
    usual = [locations.data_folder() / name, Path(name)] if Path(name).name == name != ".." else []
    if (folder := data or next(filter(Path.exists, usual), None)) is None:
        raise HarnessError(
            f"The images of {name} are not here. Give their folder or manifest with --data, or "
            "the dataset's plugin with --plugin."
        )
    return load_benchmark(Path(folder).absolute(), registry=registry, jobs=None, **options)


def _faults(exported: ExportedRun, benchmark: Benchmark, registry: Registry) -> list[str]:
    run = exported.run
    if unlike := list(_board_faults(run.board, board_of(benchmark))):
        return unlike[:1]  # the others follow from it
    return [*_score_faults(exported), *_spec_faults(run, benchmark, registry)]


def _board_faults(claimed: Board, true: Board) -> Iterator[str]:
    """Files may have other names on another machine, so paths are not compared."""
    if (len(claimed.labels), claimed.copy) != (len(true.labels), true.copy):
        yield (
            f"its samples are {len(claimed.labels)} images ({claimed.copy}), and those here are "
            f"{len(true.labels)} ({true.copy}). Give --data the copy that it ran on"
        )
    if claimed.classes != true.classes or not np.array_equal(claimed.labels, true.labels):
        yield "its samples have other labels than those here"
    if not np.array_equal(claimed.specimens, true.specimens):
        yield "its samples are of other specimens than those here"
    folds = [
        [{role: rows.tolist() for role, rows in fold.items()} for fold in board.folds]
        for board in (claimed, true)
    ]
    if folds[0] != folds[1]:
        yield "its folds are not the protocol's"
    if claimed.withholds_taxa != true.withholds_taxa:
        yield "its board is not the protocol's"
    if claimed.lineages not in (None, true.lineages):
        yield "its taxonomy is not the one here"
    if claimed.lots is not None and not np.array_equal(claimed.lots, true.lots):  # type: ignore[arg-type]
        yield "its specimens are of other samples than those here"
    if claimed.id != true.id:
        yield "its samples have other content than those here. Give --data the copy that it ran on"
    if claimed.crossing_copies != true.crossing_copies:
        yield f"its board does not count the {true.crossing_copies} copies that cross its folds"


def _score_faults(exported: ExportedRun) -> Iterator[str]:
    run, board = exported.run, exported.run.board
    if sorted(fold.fold for fold in run.folds) != list(range(len(board.folds))) or run.errors:
        yield f"it does not have each of the {len(board.folds)} folds once. Finish the run"
    for fold, scores in zip(run.folds, exported.scores(), strict=True):
        trained = np.unique(board.labels[board.folds[fold.fold]["train"]])
        if not np.array_equal(scores.classes, trained):
            yield f"the scores of fold {fold.fold} are not for its training classes"
        elif wrong := np.count_nonzero(trained[scores.values.argmax(axis=1)] != fold.predicted):
            yield f"{wrong} answers of fold {fold.fold} are not the class with the best score"
        spent = [fold.seconds, fold.cpu_seconds or 0, fold.peak_bytes]
        spent += [stage.uncached_seconds(cpu) for stage in fold.stages for cpu in (False, True)]
        if min(spent) < 0:
            yield f"fold {fold.fold} has an impossible time or memory"
        for name, value in fold.choices.items():
            if value not in (tuned_values(run.spec.params.get(name)) or [value]):
                yield f"fold {fold.fold} chose {name}={format_value(value)}, which was not offered"


def _spec_faults(run: Run, benchmark: Benchmark, registry: Registry) -> Iterator[str]:
    claimed = run.spec
    if claimed.method_version == "external":
        is_pretrained = "pretrained" in claimed.marks or "pretrained" in claimed.options
        # The id is of the scores before they were packed, so it cannot be worked out again.
        true = external_spec(claimed.id, claimed.method, benchmark, claimed.seed, is_pretrained)
        if any(plain_name(claimed.method) == plain_name(each.name) for each in registry.methods):
            yield f"its scores were computed elsewhere, yet it has the name of {claimed.method}"
    else:
        true = _planned(claimed, benchmark, registry)
    if true.method_version != claimed.method_version:
        yield (
            f"it was made by version {claimed.method_version} of {claimed.method}, and the one "
            f"here is {true.method_version}. Run it again"
        )
        return
    for name, said in _SAID.items():
        if (own := getattr(claimed, name)) != (right := getattr(true, name)):
            if name == "params":
                differing = [n for n in own | right if own.get(n) != right.get(n)]
                own, right = ({n: each.get(n) for n in differing} for each in (own, right))
            yield f"{said} {format_value(own)}, and should be {format_value(right)}"
            return


def _planned(claimed: RunSpec, benchmark: Benchmark, registry: Registry) -> RunSpec:
    """How the run would be described if its command were given here."""
    if not any(each.name == claimed.method for each in registry.methods):
        raise HarnessError(
            f"its marks cannot be checked without the method {claimed.method}. Install its "
            "plugin, or give the file with --plugin."
        )
    values = {name: claimed.params[name] for name in claimed.changed if name != MEMORY_GB}
    settings = [Setting(None, name, tuned_values(v) or [v]) for name, v in values.items()]
    tune = any(map(tuned_values, values.values()))
    plan = make_plan(claimed.method, benchmark, settings=settings, tune=tune, plugins=registry)
    # The memory that decided it was that of the machine that it ran on.
    limit = claimed.params.get(MEMORY_GB)
    budget = budget_for(limit * 1e9) if isinstance(limit, int | float) else math.inf
    return run_spec(benchmark, registry, plan.recipes[plan.runs[0].id], claimed.seed, budget)
