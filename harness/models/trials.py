"""A new model beside an old one, on specimens that neither has learned from."""

from typing import Any

import numpy as np
from scipy import special

from harness.arrays import Bools
from harness.data.listing import image_files
from harness.data.loading import Benchmark
from harness.errors import HarnessError
from harness.methods.registry import Registry
from harness.methods.workspace import Progress
from harness.models.calibration import HeldOut
from harness.models.model import Model
from harness.runs.resources import Resources


def seen_by(old: Model, before_additions: Benchmark, has_additions: bool) -> set[str]:
    """The digests of its training images. A model that lacks them may have seen all the dataset."""
    if "digests" in old.training:
        return set(old.training["digests"])
    if not has_additions:
        raise HarnessError(
            f"{old.path.name} does not record its training images, so it can be compared only on "
            "specimens that --add brings. Give some, or leave out --compare."
        )
    return set(before_additions.samples.digests)


def compare_with(
    old: Model,
    seen: set[str],
    benchmark: Benchmark,
    held_out: HeldOut,
    registry: Registry,
    resources: Resources,
    report: Progress | None,
) -> dict[str, Any]:
    """The new model's answers are those of its cross-validation, which never saw the specimen."""
    samples = benchmark.samples
    was_seen = [digest in seen for digest in samples.digests]
    is_fresh = ~np.isin(held_out.specimens, samples.specimens[was_seen])
    rows = np.flatnonzero(np.isin(samples.specimens, held_out.specimens[is_fresh]))
    if not len(rows):
        return {"model": old.path.name, "groups": []}
    scores = old.scores(image_files(samples, rows), registry, resources, report)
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
