"""Between records and table rows."""

from dataclasses import asdict, fields
from typing import Any

from sqlalchemy import delete, select
from sqlalchemy.orm import Session

from harness.state.saving import StateError
from harness.store.packing import is_intact, pack, unpack
from harness.store.records import Board, FoldResult, Phase, Run, RunSpec
from harness.store.tables import BoardRow, FailureRow, FoldRow, RunRow, StageRow

_BOARD_COLUMNS = ("id", "dataset", "copy")
_PLAIN_FOLD_FIELDS = ("fold", "seconds", "peak_bytes", "choices", "provenance", "finished")
DAMAGED = "Its stored result is damaged. The same `harness run` command computes it again."


def board_row(board: Board) -> BoardRow:
    samples = dict(vars(board))
    return BoardRow(**{name: samples.pop(name) for name in _BOARD_COLUMNS}, samples=pack(samples))


def fold_row(run_id: str, result: FoldResult, scores: bytes) -> FoldRow:
    return FoldRow(
        run_id=run_id,
        **{name: getattr(result, name) for name in _PLAIN_FOLD_FIELDS},
        predicted=pack(result.predicted),
        scores=scores,
        stages=[StageRow(position=i, **asdict(stage)) for i, stage in enumerate(result.stages)],
    )


def ensure_run(session: Session, spec: RunSpec, board: Board) -> None:
    samples = session.scalar(select(BoardRow.samples).filter_by(id=board.id))
    if samples is None or not is_intact(samples):
        session.merge(board_row(board))
        session.flush()
    if session.scalar(select(RunRow.id).filter_by(id=spec.id)) is None:
        session.add(RunRow(board_id=board.id, **asdict(spec)))
        session.flush()


def read_board(row: BoardRow) -> Board:
    return Board(row.id, row.dataset, row.copy, **unpack(row.samples))


def read_run(row: RunRow, board: Board) -> Run:
    """A fold whose predictions are damaged counts as failed."""
    folds, errors = [], {failure.fold: failure.error for failure in row.failures}
    for fold in row.folds:
        try:
            predicted = unpack(fold.predicted)
        except StateError:
            errors[fold.fold] = DAMAGED
            continue
        plain = {name: getattr(fold, name) for name in _PLAIN_FOLD_FIELDS}
        stages = [Phase(**_columns(Phase, stage)) for stage in fold.stages]
        folds.append(FoldResult(**plain, predicted=predicted, stages=stages))
    return Run(RunSpec(**_columns(RunSpec, row)), board, folds, errors)


def _columns(record: type[Phase | RunSpec], row: object) -> dict[str, Any]:
    return {field.name: getattr(row, field.name) for field in fields(record)}


def intact_fold(session: Session, run_id: str, fold: int) -> FoldRow | None:
    row = session.get(FoldRow, (run_id, fold))
    return row if row and is_intact(row.predicted) and is_intact(row.scores) else None


def replace_fold(session: Session, row: FoldRow) -> None:
    """In place of any earlier result or failure of it."""
    for table in (StageRow, FoldRow, FailureRow):
        session.execute(delete(table).filter_by(run_id=row.run_id, fold=row.fold))
    session.add(row)
