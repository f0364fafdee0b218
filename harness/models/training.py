"""`harness train`: cross-validate a method, calibrate it, fit it on everything and save it."""

import tempfile
import warnings
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, replace
from pathlib import Path
from typing import IO, Any

import numpy as np

from harness import locations
from harness.arrays import Floats, Ints
from harness.data.folds import SpecimenFolds
from harness.data.imaging.scales import scales_of
from harness.data.inputs import input_kinds
from harness.data.loading import Benchmark, as_benchmark
from harness.data.specimen_rules import fitting_rule
from harness.data.taxonomy import Taxonomy
from harness.data.taxonomy_tables import are_taxa, dataset_entries
from harness.errors import HarnessError, HarnessWarning, MethodError
from harness.features.appearance import fixed_vectors
from harness.features.measuring import usual_fill
from harness.features.novelty import USUAL_SHARE, Novelty, check_share
from harness.features.preparing import cutting_out
from harness.features.sources import images_of
from harness.methods.building import MODEL_FILE
from harness.methods.recipe import Recipe
from harness.methods.registry import Plugins, as_registry
from harness.methods.samples import Fold
from harness.methods.workspace import Workspace
from harness.models.additions import with_additions
from harness.models.calibration import HeldOut, held_out_scores
from harness.models.examples import SHOWN, USUAL_EXAMPLES, example_pictures, example_rows
from harness.models.fitted import in_this_process
from harness.models.labels import corrected_labels, relabelled, without_rivals
from harness.models.model import FORMAT, Model, check_precision, load_model, out_of_reach
from harness.models.short_list import compare as compare_methods
from harness.models.short_list import short_list
from harness.models.trials import compare_with, seen_by, training_side, try_model
from harness.output import check_output, output_file
from harness.parallel import core_count
from harness.runs.evaluation import Observer, carry_out
from harness.runs.plan import Plan, make_plan
from harness.runs.resources import Resources, refuse_idle_device
from harness.runs.room import settle_budget
from harness.runs.settings import Settings
from harness.state.saving import read_state, write_state
from harness.stats.dealing import OutOfFold, gather_scores
from harness.stats.specimens import specimen_scores
from harness.store.board import Board
from harness.store.records import Run, RunSpec
from harness.store.results import Store

_OF_THE_RUN = (
    *("id", "dataset", "copy", "protocol", "n_images", "n_specimens", "n_folds", "deviation"),
    *("accuracy", "balanced_accuracy"),
)


def train(
    method: str | None,
    dataset: str | Path | Benchmark,
    output: Path | str,
    *,
    settings: Settings = (),
    tune: bool = False,
    seed: int = 0,
    target_precision: float | None = None,
    unknown_share: float | None = None,
    taxonomy: Path | str | None = None,
    examples: int | None = None,
    add: Sequence[Path | str] = (),
    corrections: Sequence[Path | str] = (),
    compare: Path | str | None = None,
    budget: float | None = None,
    fold: int | None = None,
    jobs: int | None = None,
    timeout: float | None = None,
    device: str = "cpu",
    plugins: Plugins = (),
    db: Path | str | None = None,
    observer: Observer | None = None,
    **loading: Any,
) -> Model:
    """Cross-validate a method, calibrate it, fit it on all the images and save it.

    Args:
        method: its name, or None to compare a short list and save the best.
        dataset, settings, tune, seed, jobs, timeout, device, plugins, db, observer: as for
            `evaluate`.
        output: the model file to write.
        target_precision: the share of answers that must be right. The rest go for review.
        unknown_share: the most of the trained taxa's specimens that may be called unknown.
            The default is 0.1.
        taxonomy: a table of each class's genus, family and so on. The default is the dataset's.
        examples: the most small pictures of each class that the model carries. `review` shows
            those that are most like a specimen. The default is 100.
        add: tables of more specimens, such as the `reviewed.csv` that `report` writes.
        corrections: tables of new labels for specimens, as the page of suspects saves them.
        compare: an older model, to set beside this one on specimens that neither has seen.
        budget: the minutes that the short list and the last fit may take.
        fold: train on this fold's training images alone, and try the model on its test images.
        loading: the options of `load_benchmark`.

    Returns:
        The model that was written.

    Examples:
        >>> model = harness.train("llc", larvae, "larvae.model", settings={"words": 32})
        >>> list(model.classes)
        ['syn01', 'syn02', 'syn03']
        >>> len(harness.predict(model.path, larvae))  # a row for each specimen
        18

    Raises:
        HarnessError: if the input is bad.
        MethodError: if the method fails, or every method of the short list does.
    """
    output, observer = Path(output).expanduser().absolute(), observer or Observer()
    check_precision(target_precision)
    check_share(unknown_share)
    check_output(output, MODEL_FILE)
    _check_options(method, budget, examples)
    resources, registry = Resources(jobs, timeout, device=device), as_registry(plugins)
    old = load_model(compare, registry=registry) if compare else None
    shared = ["label_column", "encoding"] if taxonomy else ["encoding"] * bool(add or corrections)
    whole = as_benchmark(dataset, registry, jobs, for_other_tables=shared, **loading)
    whole.refuse_special_folds("training a model")
    whole = replace(whole, taxonomy=Path(taxonomy).expanduser()) if taxonomy else whole
    benchmark = whole if fold is None else training_side(whole, fold)
    if benchmark.crossing_copies:  # they would flatter the accuracy and the confidences
        told = replace(whole, derived_options={"train": True})
        benchmark = told.derived(range(len(whole.samples)), SpecimenFolds(3))
    seen = seen_by(old, benchmark, bool(add)) if old else set()
    if add:
        tables = [Path(table).expanduser().absolute() for table in add]
        benchmark = with_additions(benchmark, tables, core_count(jobs))
    if examples and not all(benchmark.samples.long_sides):
        raise HarnessError(
            f"--examples needs pictures, and {whole.dataset} has none. Leave it out."
        )
    entries = dataset_entries(benchmark, benchmark.taxonomy)
    taxa = Taxonomy(entries, benchmark.samples.classes)
    files = [corrections] if isinstance(corrections, Path | str) else corrections
    # What a run on other labels needs in its command, which the board shows.
    asked = {"train": True, "taxonomy": taxonomy and "TABLE", "corrections": ["TABLE"] * len(files)}
    benchmark = replace(benchmark, derived_options={k: v for k, v in asked.items() if v})
    if files:
        labels = corrected_labels([Path(f).expanduser() for f in files], [whole, benchmark], taxa)
        whole, benchmark = relabelled(whole, labels), relabelled(benchmark, labels)
    names, store = short_list(registry) if method is None else method, Store(db)

    def planned(own: Benchmark) -> Plan:
        options: dict[str, Any] = {"settings": settings, "tune": tune, "seed": seed}
        plan = make_plan(
            names, own, plugins=registry, resources=resources, for_model=True, **options
        )
        refuse_idle_device(device, plan.recipes.values(), registry)
        return plan

    def validated(own: Benchmark) -> HeldOut:
        plan = planned(own)
        run = _only_run(plan if method else replace(plan, runs=plan.runs[:1]), store, observer)
        return HeldOut.of(run, store.fold_scores(run.id))

    if are_taxa(whole, entries):
        benchmark = without_rivals(benchmark, taxa, validated)
    plan = planned(benchmark)
    if method is None:
        run, validation = compare_methods(plan, store, observer, budget)
    else:
        run, validation = _only_run(plan, store, observer), {}
    held_out = HeldOut.of(run, store.fold_scores(run.id))
    validation |= _baselines(plan, run.board, store, observer)
    workspace = resources.workspace(report=observer.training)
    with workspace.cache.in_use():
        if old:
            validation["against"] = compare_with(old, seen, benchmark, held_out, workspace)
        header = _header(benchmark, run, held_out, plan.recipes[run.id][0], examples, workspace)
    header["validation"] |= validation
    if unknown_share and not header["novelty"]:
        raise HarnessError(
            "--unknown-share cannot act: answering unknown takes pictures, and several tested "
            "specimens of a taxon. Leave it out, or add those."
        )
    share = USUAL_SHARE if unknown_share is None else unknown_share
    header |= {"target_precision": target_precision, "unknown_share": share, "taxonomy": entries}
    with fitted_on_all(plan, run.spec, observer) as fitted, output_file(output, MODEL_FILE) as file:
        write_state(header | read_state(fitted), file)
    model = load_model(output, registry=registry)
    if target_precision and np.isinf(model.by_specimen.threshold(target_precision)):
        out_of_reach(target_precision).report()
    if fold is not None:
        model = replace(model, test=try_model(model, whole, fold, jobs=jobs, device=device))
    return model


@contextmanager
def fitted_on_all(plan: Plan, spec: RunSpec, observer: Observer) -> Iterator[IO[bytes]]:
    """Fit the run's method on every sample, in a worker. Gives the state that it saved."""
    samples = plan.benchmark.samples
    rows = np.arange(len(samples))
    budget = settle_budget(plan.recipes[spec.id], samples.items, plan.registry)
    # The one test image only checks that the saved state can score.
    task = replace(plan.task(spec, Fold(rows, rows[:1])), kind="fit", memory_budget=budget)
    # Not in the system's temporary folder, which may be too small for a model.
    with tempfile.TemporaryDirectory(dir=locations.make_folder(locations.home())) as folder:
        state = Path(folder, "fitted")
        plan.resources.answer(replace(task, file=str(state)), observer.training)
        with state.open("rb") as file:
            yield file


def _check_options(method: str | None, minutes: float | None, examples: int | None) -> None:
    if minutes is not None and method is not None:
        raise HarnessError("--budget limits the choice among methods. Leave out --method, or it.")
    if minutes is not None and not minutes > 0:
        raise HarnessError("--budget must be more than 0 minutes.")
    if examples and examples < 0:
        raise HarnessError("--examples must be 0 or more.")


def _only_run(plan: Plan, store: Store, observer: Observer) -> Run:
    plan.only_run("train", "Name one, or add --tune")
    [run] = carry_out(plan, store, observer=observer)
    for error in run.errors.values():
        raise MethodError(error)
    return run


def _baselines(plan: Plan, board: Board, store: Store, observer: Observer) -> dict[str, Any]:
    """What the same folds give to the commonest class, and to a control that sees no animal."""

    # Of all the specimens: the commonest in a fold's training side is the rarer in its test side.
    labels = board.labels[np.unique(board.specimens, return_index=True)[1]]
    counts = np.bincount(labels, minlength=len(board.classes)).astype(np.float64)

    def commonest(_fold: int, rows: Ints) -> Floats:
        return np.tile(counts, (len(rows), 1))

    tests = enumerate(fold["test"] for fold in board.folds)
    found = {"chance": _accuracies(board, gather_scores(tests, commonest))}
    benchmark, registry = plan.benchmark, plan.registry
    controls = [each.name for each in registry.methods if each.cls.sees_background_only]
    if controls and all(benchmark.samples.long_sides):
        on_cpu = replace(plan.resources, device="cpu")
        own = make_plan(controls[0], benchmark.without_inputs(), plugins=registry, resources=on_cpu)
        # The model's own run has said what is doubtful about these images.
        with warnings.catch_warnings(action="ignore", category=HarnessWarning):
            run = _only_run(own, store, observer)
        scores = held_out_scores(run, store.fold_scores(run.id))
        found["control"] = {"method": controls[0], "id": run.id} | _accuracies(board, scores)
    return found


def _accuracies(board: Board, held_out: OutOfFold) -> dict[str, Any]:
    """These pool all the folds, whereas a run's own scores are means over folds."""
    rows, scores = held_out
    labels, specimens = board.labels[rows], board.specimens[rows]
    answers = specimen_scores(scores, specimens).argmax(axis=1)
    return {
        "image_accuracy": float(np.mean(scores.argmax(axis=1) == labels)),
        "specimen_accuracy": float(np.mean(answers == labels[np.unique(specimens, True)[1]])),
    }


def _vectors(benchmark: Benchmark, recipe: Recipe, workspace: Workspace) -> list[Floats]:
    """None for a dataset that has descriptors in place of images."""
    if not all(benchmark.samples.long_sides):
        return []
    with in_this_process(recipe):
        return fixed_vectors(recipe, images_of(benchmark.samples.items, recipe, workspace))


def _own_novelty(run: Run) -> Floats | None:
    """Of the held-out images, if the method has one."""
    by_fold: dict[int, Any] = {fold.fold: fold.novelty for fold in run.folds}
    if any(own is None for own in by_fold.values()):
        return None
    tests = ((fold, run.board.folds[fold]["test"]) for fold in by_fold)
    return gather_scores(tests, lambda fold, _: by_fold[fold]).scores


def _header(
    benchmark: Benchmark,
    run: Run,
    held_out: HeldOut,
    recipe: Recipe,
    examples: int | None,
    workspace: Workspace,
) -> dict[str, Any]:
    """What a model file holds beside its fitted method."""
    samples, summary = benchmark.samples, run.summary()
    vectors, cutting = _vectors(benchmark, recipe, workspace), cutting_out(recipe.family())
    count = USUAL_EXAMPLES if examples is None else examples
    first = np.unique(samples.specimens, return_index=True)[1]
    # New photographs are laid out as these were, before any copies were joined.
    names = benchmark.listed_specimens
    listed = [(s.path, s.label, names.get(s.path, s.specimen)) for s in samples.items]
    right, novelty = held_out.labels[held_out.answers == held_out.labels], None
    if vectors and np.bincount(samples.labels[first][held_out.specimens]).max() > 1:
        apart = samples.kept_apart(np.arange(len(samples)))
        novelty = Novelty.learned(
            vectors, samples.labels, samples.specimens, held_out.images, apart, _own_novelty(run)
        )
    # Without a gallery, nothing tells which are like a specimen, and only the first are shown.
    rows = example_rows(samples, held_out, count if novelty else min(count, SHOWN) * bool(vectors))
    points = {
        n: novelty.galleries[-1].placed(vectors[-1][own]) for n, own in rows.items() if novelty
    }
    return {
        "model_format": FORMAT,
        "classes": list(samples.classes),
        "validation": {name: summary[name] for name in _OF_THE_RUN}
        | _accuracies(run.board, held_out.images)
        | ({"image_accuracy": None} if run.joins_views else {})
        | {"never_right": [name for n, name in enumerate(samples.classes) if n not in right]},
        "training": {
            "specimen_rule": benchmark.specimen_rule or fitting_rule(listed),
            "most_views": max(Counter(name for *_, name in listed if name).values(), default=1),
            "masks": any(sample.mask for sample in samples.items),
            "scales": {name: list(own) for name, own in scales_of(samples.contents).items()},
            "mask_pattern": benchmark.options.get("masks"),
            "exclude": benchmark.options.get("exclude", []),
            "specimens": np.bincount(samples.labels[first]).tolist(),
            "digests": sorted(
                {sample.fingerprints[sample.path].digest for sample in samples.items}
            ),
            "finder": benchmark.finder,
            "inputs": input_kinds(samples.items),
            "fill": usual_fill(samples.items, next(iter(cutting), None), workspace),
        },
        "by_specimen": asdict(held_out.by_specimen),
        "by_image": asdict(held_out.by_image),
        "held_out": {
            "labels": held_out.labels,
            "answers": held_out.answers,
            "shares": held_out.shares.astype(np.float32),
        },
        "novelty": novelty and novelty.state(),
        "examples": example_pictures(samples, rows, workspace),
        "example_points": {name: own.astype(np.float16) for name, own in points.items()},
    }
