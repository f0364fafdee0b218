"""`harness train`: cross-validate a method, calibrate it, fit it on everything and save it."""

import warnings
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from harness._utils.errors import HarnessError, HarnessWarning, MethodError
from harness._utils.files import check_output
from harness.data.folds import Fold, GroupFolds, SpecimenFolds
from harness.data.imaging.scales import scales_of
from harness.data.loading import Benchmark
from harness.data.specimen_rules import fitting_rule
from harness.discovery.fitted import MODEL_FILE
from harness.discovery.registry import Plugins, Registry, as_registry
from harness.features.files import fold_data, image_files
from harness.identify.calibration import calibrate
from harness.identify.held_out import held_out_scores
from harness.identify.model import FORMAT, Model, check_precision, load_model, out_of_reach, outcome
from harness.identify.short_list import compare, short_list
from harness.run.evaluation import carry_out
from harness.run.observer import Observer
from harness.run.plan import make_plan
from harness.run.settings import Settings
from harness.store.records import Run
from harness.store.results import Store
from harness.workers.resources import Resources


def train(
    method: str | None,
    dataset: str | Path | Benchmark,
    output: Path | str,
    *,
    settings: Settings = (),
    tune: bool = False,
    seed: int = 0,
    target_precision: float | None = None,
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
        budget: the minutes that the short list and the last fit may take.
        loading: the options of `load_benchmark`.

    Raises:
        HarnessError: if the input is bad.
        MethodError: if the method fails, or every method of the short list does.
    """
    output, observer, store = (
        Path(output).expanduser().absolute(),
        observer or Observer(),
        Store(db),
    )
    check_precision(target_precision)
    check_output(output, MODEL_FILE)
    _check_budget(budget, method)
    resources, plugins = Resources(jobs, timeout, device=device), as_registry(plugins)
    plan = make_plan(
        short_list(plugins) if method is None else method,
        dataset,
        settings=settings,
        tune=tune,
        seed=seed,
        plugins=plugins,
        resources=resources,
        **loading,
    )
    if method is None:
        run, allowing_for_choice = compare(plan, store, observer, budget)
    else:
        plan.only_run("train", "Name one, or add --tune")
        [run], allowing_for_choice = carry_out(plan, store, observer=observer), {}
    for error in run.errors.values():
        raise MethodError(error)
    spec, benchmark = run.spec, plan.benchmark
    header = _header(benchmark, run, store)
    header["target_precision"] = target_precision
    header["validation"] |= allowing_for_choice
    rows = np.arange(len(benchmark.samples))
    everything = Fold(rows, rows[:1])  # that one image only shows that the saved state can score
    data = fold_data(benchmark, everything)
    task = plan.task("train", spec, data, file=str(output), header=header)
    resources.answer(task, observer.training)
    model = load_model(output, registry=plan.registry)
    if target_precision and np.isinf(model.by_specimen.threshold(target_precision)):
        warnings.warn(out_of_reach(target_precision), HarnessWarning, stacklevel=2)
    return model


def training_side(benchmark: Benchmark, fold: int, *, without: str | None = None) -> Benchmark:
    """One fold's training images under three folds of their own, less the class `without`."""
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
    """How a model does on the specimens of a fold's test images, which it must not have seen.

    `unknown_reviewed` is the share sent for review among those of classes that it lacks.
    """
    samples, rows = benchmark.samples, benchmark.folds[fold].test
    files = image_files(samples, rows)
    scores = model.scores(files, registry or Registry(), resources or Resources(), None)
    _, first, specimens = np.unique(samples.specimens[rows], True, True)
    answers, shares, sure = model.answers(scores, specimens, model.target_precision)
    truth = np.array([samples.items[row].label for row in rows[first]])
    known, answered = np.isin(truth, model.classes), np.array(sure)
    correct = np.array(model.classes)[answers] == truth
    return outcome(correct[known].tolist(), answered[known].tolist()) | {
        "mean_confidence": float(shares[np.arange(len(answers)), answers][known].mean()),
        "unknown": int((~known).sum()),
        "unknown_reviewed": None if known.all() else float(np.mean(~answered[~known])),
    }


def _check_budget(minutes: float | None, method: str | None) -> None:
    if minutes is not None and method is not None:
        raise HarnessError("--budget limits the choice among methods. Leave out --method, or it.")
    if minutes is not None and not minutes > 0:
        raise HarnessError("--budget must be more than 0 minutes.")


def _header(benchmark: Benchmark, run: Run, store: Store) -> dict[str, Any]:
    samples, (rows, scores) = benchmark.samples, held_out_scores(run, store)
    specimens, labels = samples.specimens[rows], samples.labels[rows]
    by_specimen = calibrate(scores, specimens, labels)
    first = np.unique(specimens, return_index=True)[1]  # views are alike, and must not count twice
    by_image = calibrate(scores[first], specimens[first], labels[first])
    kept = ("id", "dataset", "copy", "protocol", "n_images", "n_specimens", "n_folds", "deviation")
    summary = run.summary()
    return {
        "model_format": FORMAT,
        "classes": list(samples.classes),
        "validation": {name: summary[name] for name in (*kept, "accuracy", "balanced_accuracy")}
        | {  # pooled, where the two above are means over folds
            "image_accuracy": float(np.mean(scores.argmax(axis=1) == labels)),
            "specimen_accuracy": float(by_specimen.correct.mean()),
        },
        "training": {
            "specimen_rule": benchmark.specimen_rule
            or fitting_rule([(s.path, s.label, s.specimen) for s in samples.items]),
            "most_views": int(np.bincount(samples.specimens).max()),
            "masks": any(sample.mask for sample in samples.items),
            "scales": scales_of(samples.contents),
            "mask_pattern": benchmark.options.get("masks"),
            "exclude": benchmark.options.get("exclude", []),
        },
        **{
            name: {field: array.tolist() for field, array in vars(calibration).items()}
            for name, calibration in (("by_specimen", by_specimen), ("by_image", by_image))
        },
    }
