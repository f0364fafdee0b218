"""Class scores that were computed elsewhere, on the folds of `harness data folds`."""

import warnings
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path

from harness._utils.errors import HarnessError, HarnessWarning
from harness._utils.hashing import digest
from harness._utils.names import plain_name
from harness.data.loading import Benchmark
from harness.methods.registry import Registry
from harness.runs.score_tables import read_scores
from harness.runs.specs import board_of
from harness.store.records import ClassScores, FoldResult, Run, RunSpec
from harness.store.results import Store


def import_scores(
    file: Path | str | Sequence[Path | str],
    name: str,
    benchmark: Benchmark,
    *,
    pretrained: bool = False,
    db: Path | str | None = None,
    registry: Registry | None = None,
    encoding: str | None = None,
) -> Run:
    """Store a table with the columns path, fold and one per class as a run, marked external.

    Each fold in it must hold exactly that fold's test images. All of it is stored, or none.

    Args:
        file: a CSV, TSV or xlsx file, or several that make one run.
        name: what the leaderboard calls the method.
        benchmark: the samples and folds that the scores are of, from `load_benchmark`.
        pretrained: whether the method has learned from images outside the dataset.
        db: the database. The default is `$HARNESS_HOME/results.db`.
        registry: the plugins whose methods' names are taken. The default is the installed ones.
        encoding: of the files. The default is the one that `benchmark` was loaded with, if any.

    Returns:
        The stored run.
    """
    if not name.strip() or not name.isprintable():
        raise HarnessError("--name must be printable text.")
    installed = (registry or Registry()).methods
    if any(plain_name(name) == plain_name(method.name) for method in installed):
        raise HarnessError(f"{name} is an installed method. Choose a name such as {name}-matlab.")
    scores: dict[int, ClassScores] = {}
    encoding = encoding or benchmark.options.get("encoding")
    for each in [file] if isinstance(file, Path | str) else file:
        own_folds = read_scores(Path(each), benchmark, encoding)
        for fold in scores.keys() & own_folds.keys():
            raise HarnessError(f"{each} repeats fold {fold}. Give each fold once.")
        scores |= own_folds
    if len(scores) < len(benchmark.folds):
        message = (
            f"These are {len(scores)} of {len(benchmark.folds)} folds, so the run is not ranked. "
            "Give the files of all its folds in one command."
        )
        warnings.warn(message, HarnessWarning, stacklevel=2)
    protocol = benchmark.protocol
    content = {fold: own.values.tolist() for fold, own in sorted(scores.items())}
    identity = digest(benchmark.board_id, protocol.name, protocol.metric, name, pretrained, content)
    marks = ["external", "pretrained"] if pretrained else ["external"]
    spec = RunSpec(
        id=identity[:16],
        method=name,
        method_version="external",
        protocol=protocol.name,
        metric=protocol.metric,
        params={},
        changed=[],
        overrides_descriptors=False,
        seed=0,
        published=None,
        marks=[*marks, *benchmark.marks],
        options={**benchmark.options, **({"pretrained": True} if pretrained else {})},
    )
    store, now, folds = Store(db), datetime.now(UTC).isoformat(timespec="seconds"), []
    for fold, own in sorted(scores.items()):
        predicted = own.classes[own.values.argmax(axis=1)]
        folds.append((FoldResult(fold, predicted, 0.0, 0, [], {}, {}, now), own))
    store.add_folds(spec, board_of(benchmark), folds)
    return store.find(spec.id)
