"""All that a model file holds beside its fitted method."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import numpy as np

from harness.arrays import Bytes, Floats
from harness.data.imaging.scales import scales_of
from harness.data.loading import Benchmark
from harness.data.specimen_rules import fitting_rule
from harness.models.held_out import HeldOut
from harness.models.model import FORMAT
from harness.models.novelty import Novelty
from harness.models.pictures import EXAMPLE_SIDE, clearest, jpeg
from harness.store.records import Run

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
