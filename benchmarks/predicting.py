"""A model's answers: many small images beside an earlier release, and one beside the backbone."""

import csv
import sys
import time
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import harness
from benchmarks import many_images
from benchmarks.common import Comparison, Inputs, timed
from benchmarks.processes import measured
from harness.networks import frozen_backbone

_SHARE = 40
_TRAINING_SHARE = 200
_TAXA, _SPECIMENS, _PHOTOGRAPHS = 4, 9, 30


def run(inputs: Inputs) -> Iterator[Comparison]:
    yield _one_photograph(inputs.home)
    yield from _many_images(inputs.release, inputs.home, inputs.threads)


def _many_images(release: Path, folder: Path, jobs: int) -> Iterator[Comparison]:
    """Both releases answer with the earlier one's model, each time from an empty cache."""
    few, many = (many_images.generated(folder, n, jobs) for n in (_TRAINING_SHARE, _SHARE))
    model = folder / "small.model"

    def predict(python: Path | str, name: str, cores: int) -> tuple[float, list[str]]:
        table = folder / f"{name}.csv"
        options = "--specimen", "folder", "--output", table, "--jobs", cores
        cost = measured("predict", model, many, *options, home=folder / name, python=python)
        with table.open(encoding="utf-8-sig") as file:
            return cost.seconds, [row["label"] for row in csv.DictReader(file)]

    training = "train", "--method", "llc", "--dataset", few, "--output", model
    measured(*training, *many_images.SETTINGS, home=folder / "training", python=release)
    one_specimen = min(few.glob("*/*"))
    measured("predict", model, one_specimen, "--specimen", "image", home=folder / "compiling")
    ours, labels = predict(sys.executable, "ours", jobs)
    stage = f"`predict` on {many_images.IMAGES // _SHARE:,} small images"
    peers = {
        "The earlier release": (release, jobs),
        "Itself on one core": (Path(sys.executable), 1),
    }
    for number, (peer, (python, cores)) in enumerate(peers.items()):
        seconds, theirs = predict(python, f"peer-{number}", cores)
        same = sum(a == b for a, b in zip(labels, theirs, strict=True)) / len(labels)
        yield Comparison(stage, peer, ours, seconds, f"{same:.1%} the same names")


def _one_photograph(folder: Path) -> Comparison:
    """On one thread. The peer is the part of the same calls that the backbone takes."""
    samples = harness.load_benchmark("finbenthic29").samples.items
    by_taxon: dict[str, list[harness.Sample]] = {}
    for sample in samples:
        by_taxon.setdefault(sample.label, []).append(sample)
    few = [each for own in list(by_taxon.values())[:_TAXA] for each in own[: 2 * _SPECIMENS]]
    with (table := folder / "few.csv").open("w", encoding="utf-8", newline="") as file:
        rows = [(each.path, each.label, each.specimen) for each in few]
        csv.writer(file).writerows([("path", "label", "specimen"), *rows])
    photographs = [each.path for each in samples[:: len(samples) // _PHOTOGRAPHS]]
    with warnings.catch_warnings(action="ignore"):
        model = harness.train("probe", table, folder / "probe.model")
        model.predict(photographs[:1], jobs=1)
        passes = _watch(frozen_backbone(model.params["backbone"], "cpu"))
        seconds, _ = timed(lambda: [model.predict([path], jobs=1) for path in photographs])
    count = len(photographs)
    stage, quality = "A loaded `probe`'s answer for one photograph", "the same pictures"
    return Comparison(stage, "Its backbone alone", seconds / count, sum(passes) / count, quality)


def _watch(backbone: Any) -> list[float]:
    """A list whose sum is the time in the backbone from now on."""
    marks: list[float] = []
    backbone.register_forward_pre_hook(lambda *_: marks.append(-time.perf_counter()))
    backbone.register_forward_hook(lambda *_: marks.append(time.perf_counter()))
    return marks
