"""Class scores that were computed elsewhere, on the folds of `harness data folds`."""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from harness.arrays import Floats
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
from harness.features.novelty import novelty_by_scores
from harness.methods.registry import Registry
from harness.runs.identity import board_of
from harness.spreadsheets import inert, is_workbook
from harness.store.board import ClassScores
from harness.store.records import FoldResult, Run, RunSpec
from harness.store.results import Store
from harness.text import plain_name, some, visible


class FoldScores(NamedTuple):
    scores: ClassScores
    novelty: Floats | None

    @property
    def content(self) -> list[Any]:
        rows: list[Any] = self.scores.values.tolist()
        return rows if self.novelty is None else [rows, self.novelty.tolist()]


def import_scores(
    file: Path | str | Sequence[Path | str],
    name: str,
    benchmark: Benchmark,
    *,
    seed: int | None = None,
    pretrained: bool = False,
    db: Path | str | None = None,
    registry: Registry | None = None,
    encoding: str | None = None,
) -> Run:
    """Store a table with the columns path, fold and one per class as a run, marked external.

    Each fold in it must hold exactly that fold's test images. All of it is stored, or none. Under
    the protocol open-set, a column novelty may say how unlike the trained classes each image is.

    Args:
        file: a CSV, TSV or xlsx file, or several that make one run.
        name: what the leaderboard calls the method.
        benchmark: the samples and folds that the scores are of, from `load_benchmark`.
        seed: which repeat of the method this is. The seeds of one name are one row, at their mean,
            and new scores for a seed take the place of its earlier ones. A first import needs none.
        pretrained: whether the method has learned from images outside the dataset.
        db: the database. The default is `$HARNESS_HOME/results.db`.
        registry: the plugins whose methods' names are taken. The default is the installed ones.
        encoding: of the files. The default is the one that `benchmark` was loaded with, if any.

    Returns:
        The stored run.
    """
    if not name.strip() or not name.isprintable():
        raise HarnessError("--name must be printable text.")
    if seed is not None and seed < 0:
        raise HarnessError("--seed must not be negative.")
    installed = (registry or Registry()).methods
    if any(plain_name(name) == plain_name(method.name) for method in installed):
        raise HarnessError(f"{name} is an installed method. Choose a name such as {name}-matlab.")
    if benchmark.samples.items[0].inputs:
        raise HarnessError(
            "The scores are made already, so --input-column cannot act. Leave it out."
        )
    scores: dict[int, FoldScores] = {}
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
    content = {fold: own.content for fold, own in sorted(scores.items())}
    made = benchmark.board_id, protocol.name, protocol.metric, name, pretrained, content
    identity = digest(*made, seed) if seed else digest(*made)
    spec = external_spec(identity[:16], name, benchmark, seed or 0, pretrained)
    store, now, folds = Store(db), datetime.now(UTC).isoformat(timespec="milliseconds"), []
    if seed is None:
        _refuse_second_try(spec, benchmark, store)
    for fold, (own, novelty) in sorted(scores.items()):
        predicted = own.classes[own.values.argmax(axis=1)]
        folds.append((FoldResult(fold, predicted, 0.0, 0, [], {}, {}, now, novelty=novelty), own))
    store.add_folds(spec, board_of(benchmark), folds)
    return store.find(spec.id)


def external_spec(
    run_id: str, name: str, benchmark: Benchmark, seed: int, pretrained: bool
) -> RunSpec:
    protocol = benchmark.protocol
    marks = ["external", "pretrained"] if pretrained else ["external"]
    return RunSpec(
        id=run_id,
        method=name,
        method_version="external",
        protocol=protocol.name,
        metric=benchmark.metric,
        params={},
        changed=[],
        overrides_descriptors=False,
        seed=seed,
        published=None,
        marks=[*marks, *benchmark.marks],
        options={**benchmark.options, **({"pretrained": True} if pretrained else {})},
    )


def _refuse_second_try(spec: RunSpec, benchmark: Benchmark, store: Store) -> None:
    wanted = benchmark.board_id, spec.protocol, spec.method, "complete"
    seeds = {
        run.id: run.spec.seed
        for run in store.runs(benchmark.dataset)
        if (run.board.id, run.spec.protocol, run.spec.method, run.status) == wanted
    }
    if seeds and spec.id not in seeds:
        raise HarnessError(
            f"{spec.method} already has other scores on this board. If these are one more repeat, "
            f"give --seed {max(seeds.values()) + 1}, and the row is the mean of its seeds. If they "
            f"take the place of the earlier ones, give --seed {min(seeds.values())}. If they are "
            "of another setting, give another --name."
        )


_ORIGIN = "Use the folds that `harness data folds` prints, with the same options."
# MATLAB heads its row names Row, and caret its folds Resample.
_ROLES = {"path": [*PATH_HEADINGS, "row"], "fold": ["fold", "resample"], "role": ["role"]}
_INFINITY = re.compile(r"([-+\N{MINUS SIGN}]?)inf(inity)?", re.IGNORECASE)
_BEYOND = 30.0  # as a logarithm, a chance too small to count


def read_scores(file: Path, benchmark: Benchmark, encoding: str | None) -> dict[int, FoldScores]:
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


def _read(file: Path, benchmark: Benchmark, encoding: str | None) -> dict[int, FoldScores]:
    samples = benchmark.samples
    roles = _ROLES | ({"novelty": ["novelty"]} if benchmark.withholds_taxa else {})
    table = read_table(
        file, roles, ["path"], encoding=encoding, reserved=samples.classes, row_names=True
    )
    columns, others = _class_columns(table, samples.classes)
    images, numbers = _Images(benchmark.addresses), Numbers(table, columns)
    tested = [set(fold.test.tolist()) for fold in benchmark.folds]
    trained = [np.unique(samples.labels[fold.train]) for fold in benchmark.folds]
    scored = [  # not the other rows of `data folds`, which were left as they are
        row
        for row in table.rows
        if table.cell(row, "role").lower() in ("test", "") or any(row.cells[p] for p in columns)
    ]
    shown = [images.find(table, row) for row in scored]
    folds = _folds(table, scored, [[f for f, own in enumerate(tested) if i in own] for i in shown])
    given: dict[int, dict[int, Floats]] = defaultdict(dict)
    for row, image, fold in zip(scored, shown, folds, strict=True):
        if image in given[fold]:
            raise HarnessError(
                f"{table.where(row)} repeats {benchmark.addresses[image]}. Keep one row."
            )
        given[fold][image] = _scores(numbers, row, [columns[label] for label in trained[fold]])
    if not given:
        raise HarnessError(f"{file} has no scores. Give a row for each test image.")
    values = [given[fold][image] for fold, image in zip(folds, shown, strict=True)]
    _refuse_other_classes(table, others, scored, values, benchmark)
    for fold, rows in given.items():
        if missing := sorted(benchmark.addresses[image] for image in tested[fold] - rows.keys()):
            raise HarnessError(
                f"{file} lacks test images of fold {fold}: {some(missing, 3)}. {_ORIGIN}"
            )
    row_of = {(fold, image): row for row, image, fold in zip(scored, shown, folds, strict=True)}

    def of_fold(fold: int) -> FoldScores:
        in_order = sorted(tested[fold])
        own = ClassScores(trained[fold], np.array([given[fold][image] for image in in_order]))
        if (place := table.places.get("novelty")) is not None:
            stated = Numbers(table, [place], "novelty")
            return FoldScores(
                own, np.array([stated.read(row_of[fold, i], place) for i in in_order])
            )
        if not benchmark.withholds_taxa:
            return FoldScores(own, None)
        return FoldScores(own, novelty_by_scores(own.values, samples.specimens[in_order]))

    return {fold: of_fold(fold) for fold in given}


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


def _folds(table: Table, rows: list[Row], testing: list[list[int]]) -> list[int]:
    """Each row's fold, which it need not give where only one fold tests its image.

    R and MATLAB count from 1, which shows in that every row then fits.
    """
    stated = [read_fold(table, row) for row in rows]
    numbered = [(fold, own) for fold, own in zip(stated, testing, strict=True) if fold is not None]
    fits = [sum(fold - first in own for fold, own in numbered) for first in (0, 1)]
    first, folds = int(fits[1] > fits[0]), []
    for row, fold, own in zip(rows, stated, testing, strict=True):
        fitting = [each for each in own if fold in (None, each + first)]
        if len(fitting) != 1:
            cause = "has no fold" if fold is None else f"is not a test image of fold {fold}"
            right = some([str(each + first) for each in own]) or "none"
            raise HarnessError(
                f"{table.where(row)}: {table.cell(row, 'path')} {cause}. The folds that test it, "
                f"counted from {first}: {right}. {_ORIGIN}"
            )
        folds += fitting
    return folds


def _scores(numbers: Numbers, row: Row, places: list[int]) -> Floats:
    """An infinity, such as the logarithm of 0, is put beyond the row's other scores."""
    infinite = [_INFINITY.fullmatch(row.cells[place]) for place in places]
    values = np.array(
        [
            (np.inf if match[1] in "+" else -np.inf) if match else numbers.read(row, place)
            for place, match in zip(places, infinite, strict=True)
        ]
    )
    finite = values[np.isfinite(values)].tolist() or [0.0]
    return values.clip(min(finite) - _BEYOND, max(finite) + _BEYOND)


def _letters(name: str) -> str:
    """What is left of a name once R or MATLAB has made a variable of it."""
    return re.sub(r"^x(?=\d)", "", re.sub(r"[\W_]", "", visible(name).casefold()))


def _class_columns(table: Table, classes: Sequence[str]) -> tuple[list[int], list[int]]:
    """Each class's column, and the other columns that are headed in the same way.

    All the headings may have the same words around the class, as in `.pred_Baetis`.
    """
    free = {p: h for p, h in enumerate(table.headings) if p not in table.places.values()}
    named = _named_columns(free, classes)
    if not all(named):
        letters, longest = (
            {p: _letters(free[p]) for p in free},
            max(map(_letters, classes), key=len),
        )
        around = {own.partition(longest)[::2] for own in letters.values() if longest in own}
        readings = []
        for before, after in sorted(around - {("", "")}):
            pattern = re.compile(f"{before}(.+){after}")
            inside = {p: match[1] for p in free if (match := pattern.fullmatch(letters[p]))}
            if all(own := _named_columns(inside, classes)):
                readings.append((inside, own))
        if readings[1:]:
            kinds = " and ".join(free[own[0][0]] for _, own in readings)
            raise HarnessError(
                f"{table.path} has several sets of scores, such as {kinds}. Keep one set."
            )
        free, named = readings[0] if readings else (free, named)
    found: list[int] = []
    for name, places in zip(classes, named, strict=True):
        if len(places) != 1 or places[0] in found:
            raise HarnessError(
                f"{table.path} needs one column {name!r}, and has {len(set(places) - set(found))}. "
                f"Head a column of scores with each class: {some(list(classes))}."
            )
        found += places
    return found, [place for place in free if place not in found]


def _named_columns(headings: dict[int, str], classes: Sequence[str]) -> list[list[int]]:
    """For each class, its columns. One that is spelled as it is wins over one that is like it."""
    spellings: list[Callable[[str], str]] = [str, visible, file_name_key, heading_key, _letters]
    named: list[list[int]] = [[] for _ in classes]
    for key in spellings:
        keys = {place: key(heading) for place, heading in headings.items()}
        for name, places in zip(classes, named, strict=True):
            wanted = set() if places else {key(name), key(inert(name))} - {""}
            places += [place for place in keys if keys[place] in wanted]
    return named


def _refuse_other_classes(
    table: Table, others: list[int], rows: list[Row], scores: list[Floats], benchmark: Benchmark
) -> None:
    """Leaving out a class that the classifier chose, such as debris, would change its answers."""
    label = benchmark.options.get("label-column", "label")
    known = {"", *map(heading_key, [label, *LABEL_HEADINGS, *SPECIMEN_HEADINGS])}
    best = np.array([own.max() for own in scores])
    for place in others:
        heading, numbers = table.headings[place], Numbers(table, [place])
        if heading_key(heading) in known or not all(is_number(row.exact(place)) for row in rows):
            continue
        values = np.array([numbers.read(row, place) for row in rows])
        # Whole numbers are a count or an index, unless the scores are votes.
        is_index = len(set(values)) == len(values) or any(np.any(own % 1) for own in scores)
        wins = (values > best) & ~np.isclose(values, best, rtol=0.01)  # it may be the best, rounded
        if wins.any() and not (is_index and not np.any(values % 1)):
            raise HarnessError(
                f"{table.where(rows[wins.argmax()])}: {heading} has the highest number, and is no "
                "class of this dataset. If it is a class, score the images again without it. If "
                "it holds no scores, delete the column."
            )
