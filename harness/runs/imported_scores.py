"""Class scores that were computed elsewhere, on the folds of `harness data folds`."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from pathlib import Path

import numpy as np

from harness.data.cells import Numbers, file_name_key, is_number, path_parts
from harness.data.loading import Benchmark
from harness.data.manifest import read_fold
from harness.data.rows import Row
from harness.data.tables import (
    LABEL_HEADINGS,
    PATH_HEADINGS,
    SPECIMEN_HEADINGS,
    Table,
    heading_key,
    read_table,
)
from harness.digests import digest
from harness.errors import HarnessError, Problem, reworded
from harness.methods.registry import Registry
from harness.runs.identity import board_of
from harness.spreadsheets import inert, is_workbook
from harness.store.records import ClassScores, FoldResult, Run, RunSpec
from harness.store.results import Store
from harness.text import plain_name, some, visible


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
        Problem("imported scores", message).report()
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


_ORIGIN = "Use the folds that `harness data folds` prints, with the same options."
_ROLES = {"path": PATH_HEADINGS, "fold": ["fold"], "role": ["role"]}


def read_scores(file: Path, benchmark: Benchmark, encoding: str | None) -> dict[int, ClassScores]:
    """The scores of each fold in the file, which must hold exactly that fold's test images."""
    try:
        with reworded(lambda message: message.replace("--encoding", "--scores-encoding")):
            return _read(file, benchmark, encoding)
    except HarnessError as error:
        if encoding is None or is_workbook(file):
            raise
        # `data folds` writes UTF-8, whatever the manifest's encoding is.
        hint = f"It was read as {encoding}. --scores-encoding names another encoding."
        raise HarnessError(f"{error} {hint}") from error


def _read(file: Path, benchmark: Benchmark, encoding: str | None) -> dict[int, ClassScores]:
    samples = benchmark.samples
    table = read_table(file, _ROLES, ["path"], encoding=encoding, reserved=samples.classes)
    columns = _class_columns(table, samples.classes)
    _warn_of_other_scores(table, columns, benchmark)
    images, numbers = _Images(benchmark.paths), Numbers(table, columns)
    tested = [set(fold.test.tolist()) for fold in benchmark.folds]
    trained = [np.unique(samples.labels[fold.train]) for fold in benchmark.folds]
    given: dict[int, dict[int, list[float]]] = defaultdict(dict)
    for row in table.rows:
        is_test = "role" not in table.places or table.cell(row, "role").lower() == "test"
        if not is_test and not any(row.cells[place] for place in columns):
            continue  # a row of `data folds` that was left as it is
        image = images.find(table, row)
        fold = _fold(table, row, [f for f, own in enumerate(tested) if image in own])
        if image in given[fold]:
            raise HarnessError(
                f"{table.where(row)} repeats {benchmark.paths[image]}. Keep one row."
            )
        given[fold][image] = [numbers.read(row, columns[label]) for label in trained[fold]]
    if not given:
        raise HarnessError(f"{file} has no scores. Give a row for each test image.")
    for fold, rows in given.items():
        if missing := sorted(benchmark.paths[image] for image in tested[fold] - rows.keys()):
            raise HarnessError(
                f"{file} lacks test images of fold {fold}: {some(missing, 3)}. {_ORIGIN}"
            )
    return {
        fold: ClassScores(trained[fold], np.array([rows[image] for image in sorted(tested[fold])]))
        for fold, rows in given.items()
    }


class _Images:
    """Finds a path as `data folds` wrote it, or as another machine spells it."""

    def __init__(self, paths: Sequence[str]) -> None:
        self._exact: dict[tuple[str, ...], list[int]] = defaultdict(list)
        self._loose: dict[tuple[str, ...], list[int]] = defaultdict(list)
        for image, path in enumerate(paths):
            for parts in {path_parts(path), path_parts(inert(path))}:
                self._exact[parts].append(image)
                self._loose[tuple(map(file_name_key, parts))].append(image)

    def find(self, table: Table, row: Row) -> int:
        """The path may have more folders in front."""
        cell = table.filled(row, "path")
        parts = path_parts(cell)
        keys = tuple(map(file_name_key, parts))
        for start in range(len(parts)):
            found = self._exact.get(parts[start:]) or self._loose.get(keys[start:], [])
            if len(found) > 1:
                raise HarnessError(
                    f"{table.where(row)}: {cell!r} could be several images, whose names differ "
                    "only by case. Spell it as `harness data folds` does."
                )
            if found:
                return found[0]
        raise HarnessError(
            f"{table.where(row)}: {cell!r} is not an image of this dataset. {_ORIGIN}"
        )


def _fold(table: Table, row: Row, testing: list[int]) -> int:
    """The row need not say it where only one fold tests its image."""
    fold = read_fold(table, row)
    fitting = [each for each in testing if fold in (None, each)]
    if len(fitting) != 1:
        cause = "has no fold" if fold is None else f"is not a test image of fold {fold}"
        raise HarnessError(
            f"{table.where(row)}: {table.cell(row, 'path')} {cause}. The folds that test it, "
            f"counted from 0: {some(list(map(str, testing))) or 'none'}. {_ORIGIN}"
        )
    return fitting[0]


def _class_columns(table: Table, classes: Sequence[str]) -> list[int]:
    """A heading that is spelled as the class is wins over one that is only like it."""
    spellings: list[Callable[[str], str]] = [str, visible, file_name_key, heading_key]
    free = {p: h for p, h in enumerate(table.headings) if p not in table.places.values()}
    keys = [{place: key(heading) for place, heading in free.items()} for key in spellings]
    found: list[int] = []
    for name in classes:
        places: list[int] = []
        for key, own in zip(spellings, keys, strict=True):
            wanted = {key(name), key(inert(name))} - {""}
            places = places or [place for place in own if own[place] in wanted]
        if len(places) != 1 or places[0] in found:
            raise HarnessError(
                f"{table.path} needs one column {name!r}, and has {len(set(places) - set(found))}. "
                f"Head a column of scores with each class: {some(list(classes))}."
            )
        found += places
    return found


def _warn_of_other_scores(table: Table, columns: list[int], benchmark: Benchmark) -> None:
    """Leaving out a class that the classifier could choose would change its answers."""
    label = benchmark.options.get("label-column", "label")
    known = {"", *map(heading_key, [label, *LABEL_HEADINGS, *SPECIMEN_HEADINGS])}
    others = [
        heading
        for place, heading in enumerate(table.headings)
        if place not in (*columns, *table.places.values())
        and heading_key(heading) not in known
        and (cells := [row.exact(place) for row in table.rows if row.cells[place]])
        and all(map(is_number, cells))
    ]
    if others:
        message = (
            f"These columns of {table.path} hold numbers and name no class, so they are not "
            f"used: {some(others)}."
        )
        Problem("imported scores", message).report()
