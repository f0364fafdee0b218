"""Moving runs between databases, as one JSON file. Its arrays are the store's blobs in base64."""

import base64
import io
import json
import zlib
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import IO, Any

import numpy as np
from pydantic import TypeAdapter, ValidationError
from sqlalchemy.orm import Session

from harness import limits
from harness.arrays import Array
from harness.errors import HarnessError, Problem
from harness.output import OutputKind, output_file
from harness.spreadsheets import check_suffix
from harness.state.saving import StateError
from harness.stats.usual_metrics import USUAL_METRICS
from harness.store.board import Board, ClassScores
from harness.store.database import BoardRow, FailureRow, FoldRow
from harness.store.packing import check_size, is_intact, pack_answers, unpack_answers, unpack_scores
from harness.store.records import FoldResult, Phase, Run, RunSpec
from harness.store.results import (
    DAMAGED,
    Store,
    board_row,
    damage_message,
    ensure_run,
    fold_row,
    intact_fold,
    read_board,
    replace_fold,
)

FORMAT = 3
_KIND = "harness results"


@dataclass(frozen=True)
class Imported:
    """Counts of folds. One that is `different` was there with other predictions, and was kept."""

    added: int
    already_there: int
    different: int


@dataclass(frozen=True)
class ExportedRun:
    """A run in an export, with the packed scores of each of its folds."""

    run: Run
    blobs: list[bytes]

    def scores(self) -> list[ClassScores]:
        """For each of `run.folds`."""
        return [unpack_scores(blob) for blob in self.blobs]


@dataclass(frozen=True)
class _FoldEntry:
    fold: int
    seconds: float
    peak_bytes: int
    stages: list[Phase]
    choices: dict[str, Any]
    provenance: dict[str, Any]
    finished: str
    predicted: str
    scores: str


@dataclass(frozen=True)
class _RunEntry:
    board: str
    spec: RunSpec
    folds: list[_FoldEntry]
    errors: dict[int, str]


@dataclass(frozen=True)
class _BoardEntry:
    id: str
    dataset: str
    copy: str
    samples: str


@dataclass(frozen=True)
class _Export:
    kind: str
    format: int
    boards: list[_BoardEntry]
    runs: list[_RunEntry]


def export_runs(
    store: Store, runs: Sequence[Run | str] | None, path: Path | str, *, dataset: str | None = None
) -> list[Run]:
    """Write runs as JSON, with all their scores.

    A damaged fold is written as a failed one, with a warning.

    Args:
        store: the database that holds them.
        runs: the runs to write, or the starts of their ids. None stands for all.
        path: the file to write.
        dataset: only the runs on this dataset.

    Returns:
        The runs that were written, in the order of their ids.
    """
    check_suffix(Path(path), [".json"])
    wanted = {store.find(run).id if isinstance(run, str) else run.id for run in runs or ()}
    chosen = [run for run in store.runs(dataset) if runs is None or run.id in wanted]
    if not chosen:
        held = ", ".join(store.datasets()) or "no dataset"
        raise HarnessError(f"There is nothing to export. {store.path} has runs on {held}.")
    for other in sorted(wanted - {run.id for run in chosen}):
        raise HarnessError(f"--run {other[:8]} is not on --dataset {dataset}. Leave out one.")
    with store.session() as session:
        entries = [_run_entry(store, session, run) for run in chosen]
    rows = [board_row(board) for board in {run.board.id: run.board for run in chosen}.values()]
    boards = [_BoardEntry(row.id, row.dataset, row.copy, _text(row.samples)) for row in rows]
    content = json.dumps(asdict(_Export(_KIND, FORMAT, boards, entries)), indent=1) + "\n"
    limits.EXPORT_BYTES.check(len(content), "The export")
    with output_file(Path(path), OutputKind("an export", _is_export)) as file:
        file.write(content.encode())
    return chosen


def import_runs(store: Store, path: Path | str) -> Imported:
    """Add the folds that a database lacks or holds damaged: all of them, or none.

    Args:
        store: the database to add to.
        path: a file that `export_runs` wrote.

    Returns:
        How much was added.
    """
    exported = read_export(path)
    added = same = different = 0
    # Before the transaction, which keeps every run waiting.
    rows = [
        [
            fold_row(each.run.id, each.run.board, *own)
            for own in zip(each.run.folds, each.blobs, strict=True)
        ]
        for each in exported
    ]
    with store.session(write=True) as session:
        for entry, own_rows in zip(exported, rows, strict=True):
            run = entry.run
            ensure_run(session, run.spec, run.board)
            for result, row in zip(run.folds, own_rows, strict=True):
                if held := intact_fold(session, run.id, result.fold):
                    agrees = np.array_equal(
                        unpack_answers(held.predicted)["predicted"], result.predicted
                    )
                    same, different = same + agrees, different + (not agrees)
                    continue
                replace_fold(session, row)
                added += 1
            for fold, error in run.errors.items():
                if not any(session.get(table, (run.id, fold)) for table in (FoldRow, FailureRow)):
                    session.add(FailureRow(run_id=run.id, fold=fold, error=error))
    if different:
        message = (
            f"{different} folds of {path} are already stored with other predictions. "
            "The stored ones were kept."
        )
        Problem("other predictions", message).report()
    return Imported(added, same, different)


def _run_entry(store: Store, session: Session, run: Run) -> _RunEntry:
    folds, errors = [], dict(run.errors)
    for result in run.folds:
        scores = session.get_one(FoldRow, (run.id, result.fold)).scores
        if not is_intact(scores):
            errors[result.fold] = DAMAGED
            continue
        fields: dict[str, Any] = vars(result) | {
            "predicted": _text(pack_answers(result)),
            "scores": _text(scores),
        }
        del fields["novelty"]  # it is packed with the predictions
        del fields["measures"]  # whoever reads the file trusts only its scores
        folds.append(_FoldEntry(**fields))
    for fold in (fold for fold, error in errors.items() if error == DAMAGED):
        message = f"{damage_message(store, run.id, fold)} It is exported as a failed fold."
        Problem("damaged results", message).report()
    return _RunEntry(run.board.id, run.spec, folds, errors)


def read_export(path: Path | str) -> list[ExportedRun]:
    """Read and check an export, without adding it to any database.

    Args:
        path: a file that `export_runs` wrote.

    Returns:
        Its runs, with their scores.
    """
    path = Path(path)
    if not path.is_file():
        raise HarnessError(f"{path} is not a file. Give one that `harness results export` wrote.")
    data = limits.EXPORT_BYTES.read(path)
    if data and not _is_export(io.BytesIO(data)):
        raise HarnessError(f"{path} is not a file that `harness results export` wrote.")
    try:
        document = limits.NESTING.nested(lambda: json.loads(data), path)
        if document["format"] > FORMAT:
            raise HarnessError(f"A newer harness wrote {path}. Upgrade to open it.")
        export = TypeAdapter(_Export).validate_python(document)
        folds = [fold for entry in export.runs for fold in entry.folds]
        texts = [text for fold in folds for text in (fold.predicted, fold.scores)]
        for text in (*texts, *(entry.samples for entry in export.boards)):
            check_size(_blob(text), f"A part of {path}")
        boards = {entry.id: _checked_board(entry) for entry in export.boards}
        return [_checked_run(entry, boards[entry.board]) for entry in export.runs]
    except (ValueError, TypeError, LookupError, AttributeError, StateError, zlib.error) as error:
        raise HarnessError(f"{path} is damaged ({_cause(error)}). Export it again.") from error


def _cause(error: Exception) -> str:
    if isinstance(error, ValidationError):
        first = error.errors()[0]
        return f"{'.'.join(map(str, first['loc']))}: {first['msg'].lower()}"
    if isinstance(error, KeyError):
        return f"it lacks {error}"
    return str(error).split("\n")[0]


def _checked_board(entry: _BoardEntry) -> Board:
    board = read_board(BoardRow(**vars(entry) | {"samples": _blob(entry.samples)}))
    for names in (board.classes, board.specimen_names, board.paths):
        TypeAdapter(list[str]).validate_python(names, strict=True)
    facts = board.crossing_copies, board.withholds_taxa, board.lineages, board.tested_on
    kinds = tuple[int, bool, list[dict[str, str]] | None, str | None, list[str] | None]
    TypeAdapter(kinds).validate_python((*facts, board.remarks), strict=True)
    roles = [rows for fold in board.folds for rows in (fold["train"], fold["test"], *fold.values())]
    if not (
        len(board.labels) == len(board.specimens) == len(board.paths)
        and _are_below(len(board.classes), board.labels)
        and _are_below(len(board.specimen_names), board.specimens)
        and _are_below(len(board.paths), *roles)
        and (board.lineages is None or len(board.lineages) == len(board.classes))
        and (board.lots is None or board.lots.shape == board.labels.shape)
        and (board.lots is None or _are_below(len(board.paths), board.lots))
        and (board.regions is None or board.regions.shape == (len(board.paths), 4))
        and (board.regions is None or _are_below(1 << 31, board.regions.ravel()))
    ):
        raise ValueError(f"the board {board.id} does not fit its images")
    return board


def _are_below(count: int, *arrays: Array) -> bool:
    """Whether each is a list of places in something of that length."""
    return all(
        a.ndim == 1 and a.dtype.kind in "iu" and np.all((a >= 0) & (a < count)) for a in arrays
    )


def _checked_run(entry: _RunEntry, board: Board) -> ExportedRun:
    results, blobs = [], [_blob(fold.scores) for fold in entry.folds]
    for fold, blob in zip(entry.folds, blobs, strict=True):
        fields = {name: value for name, value in vars(fold).items() if name != "scores"}
        results.append(result := FoldResult(**fields | unpack_answers(_blob(fold.predicted))))
        predicted, novelty, scores = result.predicted, result.novelty, unpack_scores(blob)
        where = f"fold {fold.fold} of {entry.spec.id}"
        if not 0 <= fold.fold < len(board.folds):
            raise ValueError(f"{where} is not one of its board's")
        sizes = {len(board.truth(fold.fold)), len(predicted), len(scores.values)}
        are_classes = _are_below(len(board.classes), predicted, scores.classes)
        has_novelty = novelty is not None and novelty.shape == predicted.shape
        if len(sizes) > 1 or not are_classes or (novelty is not None and not has_novelty):
            raise ValueError(f"{where} does not fit its board")
        times = [
            seconds
            for cpu in (False, True)
            for seconds in (result.uncached_seconds(cpu), *result.cacheable_seconds(cpu).values())
        ]
        if board.withholds_taxa and not has_novelty:
            raise ValueError(f"{where} has no novelty, which its board ranks by")
        numbers = scores.values, times, () if novelty is None else novelty
        if not all(np.isfinite(own).all() for own in numbers):
            raise ValueError(f"{where} has a score or a time that is not finite")
    run = Run(entry.spec, board, results, entry.errors)
    # A run that the leaderboard could not show is refused before it is stored.
    if run.spec.metric not in USUAL_METRICS:
        raise ValueError(f"{run.id} has the unknown metric {run.spec.metric}")
    if len(run.fold_scores()) != len(run.folds):
        raise ValueError(f"the metric {run.spec.metric} does not apply to {run.id}")
    run.details()
    run.changes()
    return ExportedRun(run, blobs)


def _is_export(file: IO[bytes]) -> bool:
    return f'"{_KIND}"'.encode() in file.read(128)


def _text(blob: bytes) -> str:
    return base64.b64encode(blob).decode()


def _blob(text: str) -> bytes:
    return base64.b64decode(text, validate=True)
