"""`harness train`: cross-validate a method, calibrate it, fit it on everything and save it."""

import tempfile
import warnings
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np

from harness.arrays import Bytes, Floats
from harness.data.folds import GroupFolds, SpecimenFolds
from harness.data.imaging.scales import scales_of
from harness.data.listing import image_files
from harness.data.loading import Benchmark, as_benchmark
from harness.data.specimen_rules import fitting_rule
from harness.data.taxonomy import dataset_lineages
from harness.errors import HarnessError, HarnessWarning, MethodError
from harness.features.sources import FoldData, fold_data
from harness.methods.building import MODEL_FILE
from harness.methods.registry import Plugins, Registry, as_registry
from harness.methods.samples import Fold
from harness.models.additions import with_additions
from harness.models.calibration import HeldOut
from harness.models.model import FORMAT, Model, check_precision, load_model, out_of_reach, outcome
from harness.models.novelty import USUAL_SHARE, Novelty, check_share
from harness.models.pictures import EXAMPLE_SIDE, clearest, jpeg
from harness.models.short_list import compare as compare_methods
from harness.models.short_list import short_list
from harness.models.trials import compare_with, seen_by
from harness.output import check_output
from harness.parallel import core_count
from harness.runs.evaluation import Observer, carry_out
from harness.runs.plan import Plan, make_plan
from harness.runs.resources import Resources
from harness.runs.settings import Settings
from harness.state.saving import write_state
from harness.store.records import Run, RunSpec
from harness.store.results import Store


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
    examples: int = 3,
    add: Sequence[Path | str] = (),
    compare: Path | str | None = None,
    budget: float | None = None,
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
        examples: how many small pictures of each class the model carries, for `review`.
        add: tables of more specimens, such as the `reviewed.csv` that `report` writes.
        compare: an older model, to set beside this one on specimens that neither has seen.
        budget: the minutes that the short list and the last fit may take.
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
    benchmark = as_benchmark(dataset, registry, jobs, **loading)
    seen = seen_by(old, benchmark, bool(add)) if old else set()
    if add:
        tables = [Path(table).expanduser().absolute() for table in add]
        benchmark = with_additions(benchmark, tables, core_count(jobs))
    lineages = _lineages(benchmark, taxonomy)
    names = short_list(registry) if method is None else method
    plan = make_plan(
        names,
        benchmark,
        settings=settings,
        tune=tune,
        seed=seed,
        plugins=registry,
        resources=resources,
    )
    store = Store(db)
    if method is None:
        run, validation = compare_methods(plan, store, observer, budget)
    else:
        run, validation = _only_run(plan, store, observer), {}
    held_out = HeldOut.of(run, store.fold_scores(run.id))
    if old:
        validation["against"] = compare_with(
            old, seen, benchmark, held_out, registry, resources, observer.training
        )
    header = model_header(benchmark, run, held_out, _vectors(plan, run.spec, observer), examples)
    header["validation"] |= validation
    share = USUAL_SHARE if unknown_share is None else unknown_share
    header |= {"target_precision": target_precision, "unknown_share": share}
    fit_and_save(plan, run.spec, header | {"taxonomy": lineages}, output, observer)
    model = load_model(output, registry=registry)
    if target_precision and np.isinf(model.by_specimen.threshold(target_precision)):
        warnings.warn(out_of_reach(target_precision), HarnessWarning, stacklevel=2)
    return model


def training_side(benchmark: Benchmark, fold: int, *, without: str | None = None) -> Benchmark:
    """Make a dataset of one fold's training images, so that a model can be tried on the rest.

    Args:
        benchmark: the whole dataset.
        fold: the fold's number, from 0.
        without: a class to leave out, to see how a model treats an untrained one.

    Returns:
        Those images, under three folds of their own.
    """
    if not 0 <= fold < len(benchmark.folds):
        raise HarnessError(f"There is no fold {fold}: they are 0 to {len(benchmark.folds) - 1}.")
    items, column = benchmark.samples.items, benchmark.options.get("group-by")
    rows = [row for row in benchmark.folds[fold].train.tolist() if items[row].label != without]
    benchmark = replace(benchmark, derived_options={"train": True, "fold": fold})
    return benchmark.derived(rows, GroupFolds(column) if column else SpecimenFolds(3))


def try_model(
    model: Model,
    benchmark: Benchmark,
    fold: int,
    *,
    registry: Registry | None = None,
    resources: Resources | None = None,
) -> dict[str, Any]:
    """Measure a model on the specimens of a fold's test images.

    Args:
        model: a model that has not seen them, such as one trained on `training_side`.
        benchmark: the whole dataset.
        fold: the fold's number, from 0.
        registry: the plugins. The default is the installed ones.
        resources: the cores and the device. The default is every core.

    Returns:
        For the classes that the model knows: the `count`, the `accuracy`, the share `answered`, the
        `precision` of those and the `mean_confidence`. For the others: their count as `unknown`,
        and the share that gets no answer as `unknown_reviewed`.
    """
    samples, rows = benchmark.samples, benchmark.folds[fold].test
    files = image_files(samples, rows)
    registry, resources = registry or Registry(), resources or Resources()
    scores, vectors = model.scores_and_vectors(files, registry, resources, None)
    _, first, specimens = np.unique(samples.specimens[rows], True, True)
    answers, shares, sure = model.answers(scores, specimens, model.target_precision)
    truth = np.array([samples.items[row].label for row in rows[first]])
    known, answered = np.isin(truth, model.classes), np.array(sure)
    if model.novelty:
        answered &= ~model.novelty.judge(scores, vectors, specimens, model.unknown_share).is_unknown
    correct = np.array(model.classes)[answers] == truth
    return outcome(correct[known].tolist(), answered[known].tolist()) | {
        "mean_confidence": float(shares[np.arange(len(answers)), answers][known].mean()),
        "unknown": int((~known).sum()),
        "unknown_reviewed": None if known.all() else float(np.mean(~answered[~known])),
    }


def _check_options(method: str | None, minutes: float | None, examples: int) -> None:
    if minutes is not None and method is not None:
        raise HarnessError("--budget limits the choice among methods. Leave out --method, or it.")
    if minutes is not None and not minutes > 0:
        raise HarnessError("--budget must be more than 0 minutes.")
    if examples < 0:
        raise HarnessError("--examples must be 0 or more.")


def _lineages(benchmark: Benchmark, file: Path | str | None) -> dict[str, dict[str, str]]:
    """The classes' higher taxa. A bad taxonomy that was not asked for is only a warning."""
    if file:
        return dataset_lineages(benchmark, Path(file).expanduser())
    try:
        return dataset_lineages(benchmark)
    except HarnessError as error:
        warnings.warn(f"The model gets no taxonomy. {error}", HarnessWarning, stacklevel=3)
        return {}


def _only_run(plan: Plan, store: Store, observer: Observer) -> Run:
    plan.only_run("train", "Name one, or add --tune")
    [run] = carry_out(plan, store, observer=observer)
    for error in run.errors.values():
        raise MethodError(error)
    return run


def _vectors(plan: Plan, spec: RunSpec, observer: Observer) -> list[Floats]:
    """None for a dataset that has descriptors in place of images."""
    samples = plan.benchmark.samples
    if not all(samples.long_sides):
        return []
    data = FoldData([], [], [], [], image_files(samples, range(len(samples))), spec.metric)
    return list(
        plan.resources.answer(plan.task("vectors", spec, data), observer.training)["vectors"]
    )


def fit_and_save(
    plan: Plan, spec: RunSpec, header: dict[str, Any], output: Path, observer: Observer
) -> None:
    rows = np.arange(len(plan.benchmark.samples))
    # The one test image only checks that the saved state can score.
    everything = Fold(rows, rows[:1])
    data = fold_data(plan.benchmark, everything)
    with tempfile.TemporaryDirectory() as folder:
        with Path(folder, "header").open("wb") as file:
            write_state(header, file)
        task = plan.task("train", spec, data, file=str(output), header_file=file.name)
        plan.resources.answer(task, observer.training)


_OF_THE_RUN = (
    *("id", "dataset", "copy", "protocol", "n_images", "n_specimens", "n_folds", "deviation"),
    *("accuracy", "balanced_accuracy"),
)


def model_header(
    benchmark: Benchmark, run: Run, held_out: HeldOut, vectors: Sequence[Floats], examples: int
) -> dict[str, Any]:
    """`vectors` has every image's `fixed_vectors`, or none if the dataset has no images."""
    samples, summary = benchmark.samples, run.summary()
    (rows, scores), first = held_out.images, np.unique(samples.specimens, return_index=True)[1]
    novelty = None
    if vectors and np.bincount(samples.labels[first][held_out.specimens]).max() > 1:
        novelty = Novelty.learned(vectors, samples.labels, samples.specimens, held_out.images)
    return {
        "model_format": FORMAT,
        "classes": list(samples.classes),
        "validation": {name: summary[name] for name in _OF_THE_RUN}
        # These pool all the folds, whereas the run's own scores are means over folds.
        | {
            "image_accuracy": float(np.mean(scores.argmax(axis=1) == samples.labels[rows])),
            "specimen_accuracy": float(held_out.by_specimen.correct.mean()),
        },
        "training": {
            "specimen_rule": benchmark.specimen_rule
            or fitting_rule([(s.path, s.label, s.specimen) for s in samples.items]),
            "most_views": int(np.bincount(samples.specimens).max()),
            "masks": any(sample.mask for sample in samples.items),
            "scales": {name: list(own) for name, own in scales_of(samples.contents).items()},
            "mask_pattern": benchmark.options.get("masks"),
            "exclude": benchmark.options.get("exclude", []),
            "specimens": np.bincount(samples.labels[first]).tolist(),
            "digests": sorted(samples.digests),
        },
        "by_specimen": asdict(held_out.by_specimen),
        "by_image": asdict(held_out.by_image),
        "held_out": {
            "labels": held_out.labels,
            "answers": held_out.answers,
            "shares": held_out.shares.astype(np.float32),
        },
        "novelty": novelty and novelty.state(),
        "examples": _examples(benchmark, held_out, examples) if vectors else {},
    }


def _examples(benchmark: Benchmark, held_out: HeldOut, count: int) -> dict[str, list[Bytes]]:
    samples, pictures = benchmark.samples, {}
    first = np.unique(samples.specimens, return_index=True)[1]
    for label, name in enumerate(samples.classes):
        best = held_out.specimens[list(clearest(held_out.shares, held_out.labels, label, count))]
        rows = first[best] if len(best) else first[samples.labels[first] == label][:count]
        paths = [samples.items[row].path for row in rows]
        pictures[name] = [jpeg(p, EXAMPLE_SIDE, samples.contents[p].levels) for p in paths]
    return pictures if count else {}
