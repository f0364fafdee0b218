"""Class scores that were computed elsewhere, on the folds of `harness data folds`."""

import math
import re
import unicodedata
import warnings
from collections import defaultdict
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path

import numpy as np

from harness._utils.errors import HarnessError, HarnessWarning, some
from harness._utils.hashing import digest
from harness._utils.names import plain_name
from harness.data.loading import Benchmark
from harness.data.manifest import ALIASES, read_fold
from harness.data.tables import Table, read_table
from harness.discovery.registry import Registry
from harness.run.plan import board_of
from harness.store.records import ClassScores, FoldResult, Run, RunSpec
from harness.store.results import Store

_ORIGIN = "Use the folds that `harness data folds` prints, with the same options."


def import_scores(
    file: Path | str | Sequence[Path | str],
    name: str,
    benchmark: Benchmark,
    *,
    pretrained: bool = False,
    db: Path | str | None = None,
    registry: Registry | None = None,
) -> Run:
    """Store a table with the columns path, fold and one per class as a run, marked external.

    Each fold in it must hold exactly that fold's test images. All of it is stored, or none.
    Several files make one run.
    """
    if not name.strip() or not name.isprintable():
        raise HarnessError("--name must be printable text.")
    installed = (registry or Registry()).methods
    if any(plain_name(name) == plain_name(method.name) for method in installed):
        raise HarnessError(f"{name} is an installed method. Choose a name such as {name}-matlab.")
    scores: dict[int, ClassScores] = {}
    for each in [file] if isinstance(file, Path | str) else file:
        own_folds = _read(read_table(Path(each), ("path",), {"path": ALIASES["path"]}), benchmark)
        for fold in scores.keys() & own_folds.keys():
            raise HarnessError(f"{each} repeats fold {fold}. Give each fold once.")
        scores |= own_folds
    if len(scores) < len(benchmark.folds):
        message = (
            f"These are {len(scores)} of {len(benchmark.folds)} folds, so the run is not ranked. "
            "Give the files of all its folds in one command."
        )
        warnings.warn(message, HarnessWarning, stacklevel=2)
    protocol, content = (
        benchmark.protocol,
        {f: s.values.tolist() for f, s in sorted(scores.items())},
    )
    spec = RunSpec(
        id=digest(benchmark.board_id, protocol.name, protocol.metric, name, pretrained, content)[
            :16
        ],
        method=name,
        method_version="external",
        protocol=protocol.name,
        metric=protocol.metric,
        params={},
        changed=[],
        overrides_descriptors=False,
        seed=0,
        published=None,
        marks=["external", *["pretrained"] * pretrained, *benchmark.marks],
        options={**benchmark.options, **({"pretrained": True} if pretrained else {})},
    )
    store, board, now = (
        Store(db),
        board_of(benchmark),
        datetime.now(UTC).isoformat(timespec="seconds"),
    )
    for fold, own in sorted(scores.items()):
        predicted = own.classes[own.values.argmax(axis=1)]
        store.add_fold(spec, board, FoldResult(fold, predicted, 0.0, 0, [], {}, {}, now), own)
    return store.find(spec.id)


def _read(table: Table, benchmark: Benchmark) -> dict[int, ClassScores]:
    samples, columns = benchmark.samples, _class_columns(table, benchmark.samples.classes)
    row_of = {path: row for row, path in enumerate(benchmark.paths)}
    tested = [set(fold.test.tolist()) for fold in benchmark.folds]
    trained = [np.unique(samples.labels[fold.train]) for fold in benchmark.folds]
    given: dict[int, dict[int, list[float]]] = defaultdict(dict)
    for where, cells in table.cells():
        named = {
            n: c
            for i, (n, c) in enumerate(zip(table.columns, cells, strict=True))
            if i not in columns
        }
        if named.get("role", "test").lower() != "test" and not any(cells[i] for i in columns):
            continue  # a row of `data folds` that was left as it is
        row = _image(named.get("path", ""), row_of, where)
        fold, possible = read_fold(named.get("fold", ""), where), range(len(tested))
        folds = [f for f in possible if row in tested[f] and fold in (None, f)]
        if len(folds) != 1:
            testing = some([str(f) for f in possible if row in tested[f]]) or "none"
            cause = "has no fold" if fold is None else f"is not a test image of fold {fold}"
            raise HarnessError(
                f"{where}: {benchmark.paths[row]} {cause}. The folds that test it, counted from 0: "
                f"{testing}. {_ORIGIN}"
            )
        if row in given[folds[0]]:
            raise HarnessError(f"{where} repeats {benchmark.paths[row]}. Keep one row.")
        given[folds[0]][row] = [
            _number(cells[columns[label]], where) for label in trained[folds[0]]
        ]
    if not given:
        raise HarnessError(f"{table.path} has no scores. Give a row for each test image.")
    for fold, rows in given.items():
        if missing := sorted(benchmark.paths[row] for row in tested[fold] - rows.keys()):
            raise HarnessError(
                f"{table.path} lacks test images of fold {fold}: {some(missing, 3)}. {_ORIGIN}"
            )
    return {
        fold: ClassScores(trained[fold], np.array([rows[row] for row in sorted(tested[fold])]))
        for fold, rows in given.items()
    }


def _class_columns(table: Table, classes: tuple[str, ...]) -> list[int]:
    """A heading in the class's own case wins over one in another."""
    found = []
    for name in classes:
        exact = [i for i, heading in enumerate(table.headings) if heading == name]
        loose = [
            i for i, heading in enumerate(table.headings) if heading.casefold() == name.casefold()
        ]
        if len(places := exact or loose) != 1 or places[0] in found:
            raise HarnessError(
                f"{table.path} needs one column {name!r}, and has {len(exact)}. Head a column of "
                f"scores with each class: {some(list(classes))}."
            )
        found += places
    return found


def _image(cell: str, row_of: dict[str, int], where: str) -> int:
    """The path may have more folders in front, as it had on the other machine."""
    parts = unicodedata.normalize("NFC", cell).replace("\\", "/").split("/")
    for start in range(len(parts)):
        if (row := row_of.get("/".join(parts[start:]))) is not None:
            return row
    raise HarnessError(f"{where}: {cell!r} is not an image of this dataset. {_ORIGIN}")


def _number(cell: str, where: str) -> float:
    text = cell.replace("\N{MINUS SIGN}", "-")
    if re.fullmatch(r"[-+]?[1-9]\d{0,2},\d{3}", text):
        raise HarnessError(
            f"{where}: the comma in {cell} may mark thousands or decimals. Write 1.5, not 1,5."
        )
    try:
        if math.isfinite(value := float(text.replace(",", "."))):
            return value
    except ValueError:
        pass
    raise HarnessError(f"{where} has the score {cell!r}. Each score must be a finite number.")
