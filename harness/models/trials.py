"""Trying a model on specimens that it has not learned from, alone or beside an older one."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy import special

from harness.arrays import Bools
from harness.data.folds import GroupFolds, SpecimenFolds
from harness.data.inputs import with_inputs
from harness.data.loading import Benchmark
from harness.errors import HarnessError
from harness.methods.samples import Sample
from harness.methods.workspace import Workspace
from harness.models.calibration import HeldOut
from harness.models.model import Model, outcome
from harness.runs.resources import Resources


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
    jobs: int | None = None,
    device: str = "cpu",
) -> dict[str, Any]:
    """Measure a model on the specimens of a fold's test images.

    Args:
        model: a model that has not seen them, such as one trained on `training_side`.
        benchmark: the whole dataset.
        fold: the fold's number, from 0.
        jobs, device: as for `evaluate`.

    Returns:
        For the classes that the model knows: the `count`, the `accuracy`, the share `answered`, the
        `precision` of those and the `mean_confidence`. For the others: their count as `unknown`,
        and the share that gets no answer as `unknown_reviewed`.
    """
    samples, rows = benchmark.samples, benchmark.folds[fold].test
    workspace = Resources(jobs, device=device).workspace()
    scored = model.fitted.score(
        _as_given_to(model, samples.at(rows)), len(model.classes), workspace
    )
    scores, vectors = scored.scores, scored.vectors
    _, first, specimens = np.unique(samples.specimens[rows], True, True)
    answers, shares, sure = model.answers(scores, specimens, model.target_precision)
    truth = np.array([samples.items[row].label for row in rows[first]])
    known, answered = np.isin(truth, model.classes), np.array(sure)
    if model.novelty:
        share = model.unknown_share
        answered &= ~model.novelty.judge(
            scores, vectors, specimens, share, scored.novelty
        ).is_unknown
    correct = np.array(model.classes)[answers] == truth
    return outcome(correct[known].tolist(), answered[known].tolist()) | {
        "mean_confidence": float(shares[np.arange(len(answers)), answers][known].mean()),
        "unknown": int((~known).sum()),
        "unknown_reviewed": None if known.all() else float(np.mean(~answered[~known])),
    }


def _as_given_to(model: Model, samples: list[Sample]) -> list[Sample]:
    return [with_inputs(sample, model.inputs) for sample in samples]


def seen_by(old: Model, before_additions: Benchmark, has_additions: bool) -> set[str]:
    """The digests of its training images. A model that lacks them may have seen all the dataset."""
    if "digests" in old.training:
        return old.trained_on
    if not has_additions:
        raise HarnessError(
            f"{old.path.name} does not record its training images, so it can be compared only on "
            "specimens that --add brings. Give some, or leave out --compare."
        )
    return {sample.file_digest for sample in before_additions.samples.items}


def compare_with(
    old: Model,
    seen: set[str],
    benchmark: Benchmark,
    held_out: HeldOut,
    workspace: Workspace,
) -> dict[str, Any]:
    """The new model's answers are those of its cross-validation, which never saw the specimen."""
    samples = benchmark.samples
    was_seen = [sample.file_digest in seen for sample in samples.items]
    is_fresh = ~np.isin(held_out.specimens, samples.specimens[was_seen])
    rows = np.flatnonzero(np.isin(samples.specimens, held_out.specimens[is_fresh]))
    if not len(rows):
        raise HarnessError(
            f"{old.path.name} was trained on all these specimens, so the two models cannot be "
            "compared. Bring others with --add, or leave out --compare."
        )
    scores = old.fitted.score(
        _as_given_to(old, samples.at(rows)), len(old.classes), workspace
    ).scores
    answers = old.by_specimen.answers(scores, samples.specimens[rows])[0]
    truth = np.array(samples.classes)[held_out.labels[is_fresh]]
    old_right = np.array(old.classes)[answers] == truth
    new_right = (held_out.answers == held_out.labels)[is_fresh]
    is_known = np.isin(truth, old.classes)
    groups = [
        {"taxa": name} | _paired(old_right[own], new_right[own])
        for name, own in (("known to both", is_known), ("new", ~is_known))
        if own.any()
    ]
    return {"model": old.path.name, "groups": groups}


def _paired(old_right: Bools, new_right: Bools) -> dict[str, Any]:
    """With the exact, two-sided sign test."""
    lost, gained = int(np.sum(old_right & ~new_right)), int(np.sum(new_right & ~old_right))
    return {
        "specimens": len(old_right),
        "old_accuracy": float(old_right.mean()),
        "new_accuracy": float(new_right.mean()),
        "p_value": min(1.0, 2 * float(special.bdtr(min(lost, gained), lost + gained, 0.5))),
    }
